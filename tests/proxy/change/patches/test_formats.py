"""Patches as models and people really write them."""

import codecs

import pytest

from proxy.util.errors import Refusal
from tests.support.world import Symlink, numbered, snapshot

OLD, NEW = numbered(9), numbered(9, l5="five")
NAMES, BODY = "--- a/f\n+++ b/f\n", " line 4\n-line 5\n+five\n line 6\n"
CLEAN = f"{NAMES}@@ -4,3 +4,3 @@\n{BODY}"


def envelope(body):
    return f"*** Begin Patch\n{body}*** End Patch\n"


SAME_EDIT = {
    "clean": CLEAN,
    "counts too low": f"{NAMES}@@ -4,1 +4,1 @@\n{BODY}",
    "counts too high": f"{NAMES}@@ -4,30 +4,31 @@\n{BODY}\n\n",
    "wrong line": f"{NAMES}@@ -77,3 +77,3 @@\n{BODY}",
    "no numbers": f"{NAMES}@@ ... @@\n{BODY}",
    "no context": f"{NAMES}@@ -5 +5 @@\n-line 5\n+five\n",
    "fenced amid prose": f"Here it is:\n\n```diff\n{CLEAN}```\n\n- I changed five.\n+ Enjoy!\n",
    "indented": "".join(f"   {line}" for line in f"```\n{CLEAN}```\n".splitlines(True)),
    "saved with CRLF": CLEAN.replace("\n", "\r\n"),
    "byte order mark": f"\ufeff{CLEAN}",
    "no last newline": CLEAN.rstrip(),
    "trailing spaces": CLEAN.replace("line 4", "line 4  "),
    "closing spaces": f"{CLEAN}    ",
    "closing spaces after wrong counts": f"{NAMES}@@ -4,9 +4,9 @@\n{BODY}    \n",
    "spaces after the names": CLEAN.replace("/f\n", "/f \n"),
    "git header alone": f"diff --git a/f b/f\n@@ -4,3 +4,3 @@\n{BODY}",
    "no prefix": CLEAN.replace("a/f", "f").replace("b/f", "f"),
    "backup's name": CLEAN.replace("a/f", "f.orig\t2026-01-01").replace("b/f", "f\t2026-01-02"),
    "two folders": CLEAN.replace("a/f", "old/f").replace("b/f", "new/f"),
    "mail": f"Subject: x\n\n---\n f | 2 +-\n\ndiff --git a/f b/f\n{CLEAN}-- \n2.39.5\n\n",
    "date after spaces": CLEAN.replace("/f", "/f    2026-01-01 10:00:00.000000000 +0000"),
    "bullets after prose": f"{CLEAN}\nNotes:\n- I changed five.\n---\n",
    "envelope's end": f"{NAMES}@@\n line 4\n-line 5\n+five\n*** End Patch\n",
    "envelope with names": envelope(f"*** Update File: f\n{CLEAN}"),
    "envelope with more stars": f"*** Begin Patch ***\n*** Update File: f\n{BODY}*** End Patch ***",
    "envelope": envelope(f"*** Update File: f\n@@\n{BODY}"),
    "envelope with an anchor": envelope("*** Update File: f\n@@ line 3\n-line 5\n+five\n"),
    "envelope in a shell": f"apply_patch <<'E'\n{envelope(f'*** Update File: f{chr(10)}{BODY}')}E",
}


@pytest.mark.parametrize("name", SAME_EDIT)
def test_each_spelling_gives_the_same_edit(world, apply, name):
    world.write({"f": OLD})
    mode, _ = snapshot(world.root)["f"]
    apply(SAME_EDIT[name])
    assert snapshot(world.root) == {"f": (mode, NEW.encode())}


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.rstrip().encode(),
        lambda text: text.replace("line 7", "caf\xe9").encode("latin-1"),
    ],
    ids=["crlf", "bom", "utf-16", "no-final-newline", "latin-1"],
)
def test_a_file_stays_as_it_was_saved(world, apply, saved):
    world.write({"f": saved(OLD)})
    apply(f"{NAMES}@@ -1,2 +1,2 @@\n-line 1\n+one\n line 2\n@@ -9 +9,2 @@\n line 9\n+ten\n")
    assert world.read("f") == saved(numbered(9, l1="one") + "ten\n")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("text", "result"),
    [
        (f"{NAMES}@@ -1 +1,2 @@\n+top\n a\n", "top\na\nb\n"),
        (f"{NAMES}@@ -0,0 +1 @@\n+top\n", "top\na\nb\n"),
        (f"{NAMES}@@ -1,2 +1 @@\n-a\n b\n", "b\n"),
        (envelope("*** Add File: f\n+new\n"), "new\n"),
        ("--- a/f\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-a\n-b\n", None),
    ],
)
def test_a_byte_order_mark_stays_in_front(world, apply, encoding, text, result):
    world.write({"f": "a\nb\n".encode(encoding)})
    apply(text)
    contents = [content for _, content in snapshot(world.root).values()]
    assert contents == ([result.encode(encoding)] if result else [])


def test_a_blank_line_of_a_new_file_needs_no_sign(world, apply):
    apply("--- /dev/null\n+++ b/f\n@@ -0,0 +1,3 @@\n+one\n\n+two\n")
    assert world.read("f") == b"one\n\ntwo\n"


def test_paths_are_spelled_as_in_other_tools_except_by_git(world, apply):
    apply(envelope(f"*** Add File: {world.root.as_uri()}/f\n+x\n"))
    apply("diff --git a/~/g b/~/g\nnew file mode 100644\n")
    assert sorted(snapshot(world.root)) == ["f", "~", "~/g"]


def test_the_headers_line_decides_between_alike_places(world, apply):
    world.write({"f": "x\ny\n" * 3})
    apply(f"{NAMES}@@ -3,2 +3,2 @@\n x\n-y\n+z\n")
    assert world.read("f") == b"x\ny\nx\nz\nx\ny\n"


def test_a_count_that_is_too_high_does_not_swallow_the_next_file(world, apply):
    world.write({"f": OLD, "g": OLD})
    apply(CLEAN.replace(",3", ",4") + CLEAN.replace("/f", "/g"))
    assert world.read("f") == world.read("g") == NEW.encode()


def test_an_envelope_adds_moves_and_deletes(world, apply):
    world.write({"a": "def f():\n  pass\ndef g():\n  pass\n", "d/gone": "x\n", "e": "x\ny\nx\n"})
    apply(
        envelope(
            "*** Add File: n/new\n+one\n\n+two\n*** Delete File: d/gone\n"
            "*** Update File: a\n*** Move to: b\n@@ def g():\n-  pass\n+  return\n"
            "*** Update File: e\n@@\n-x\n+z\n*** End of File\n"
        )
    )
    assert {path: content for path, (_, content) in snapshot(world.root).items()} == {
        "b": b"def f():\n  pass\ndef g():\n  return\n",
        "d": None,
        "e": b"x\ny\nz\n",
        "n": None,
        "n/new": b"one\n\ntwo\n",
    }


FIRST = "--- /dev/null\n+++ b/first\n@@ -0,0 +1 @@\n+fits\n"
REFUSED = {
    f"{NAMES}@@ -4,2 +4,2 @@\n line 4\n-line five\n+5\n": "f. Hunk 1 .* nowhere.*\n4: line 4",
    "--- a/twice\n+++ b/twice\n@@ -9 +9 @@\n-x\n+z\n": r"twice. Hunk 1 .*\(lines 1, 3\)",
    CLEAN + "@@ -5 +5 @@\n-line 5\n+cinq\n": "Hunks 1 and 2 both change line 5",
    f"{NAMES}@@ -4,4 +4,4 @@\n-line 4\n+four\nline 5\n-line 6\n+six\n": "Line 10 .* 'line 5'",
    f"{NAMES}@@ -4 +4 @@\n-line 4\n+four\nline 5\n-line 6\n": "Line 10 of .* 'line 5'",
    f"{NAMES}@@\n-line 4\n+four\n```\n-line 6\n+six\n": "Line 10 .* '```'",
    "--- /dev/null\n+++ b/n\n@@ -0,0 +1,3 @@\n+one\ntwo\nthree\n": "Line 9 .* 'two'",
    CLEAN + "diff -u g.orig g\n@@ -9 +9 @@\n-line 9\n+nine\n": "Line 13 .* no file header",
    CLEAN + "```\nIn g:\n```\n@@ -9 +9 @@\n-line 9\n+nine\n": "Line 15 .* no file header",
    CLEAN + "And:\n  --- a/g\n  +++ b/g\n  @@ -1 +1 @@\n  -x\n": "Line 15 .* '  @@ -1",
    CLEAN + envelope("*** Delete File: twice\n"): "mixes a unified diff",
    "--- /dev/null\n+++ ~/x\n@@ -0,0 +1 @@\n+x\n": "outside allowed directories",
    "--- /dev/null\n+++ b/../outside/x\n@@ -0,0 +1 @@\n+x\n": "outside allowed directories",
    "--- /dev/null\n+++ b/out/x\n@@ -0,0 +1 @@\n+x\n": "outside allowed directories",
    "--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+x\n": "creates f, which exists already",
    "--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-line 1\n": "holds more than the lines",
    CLEAN.replace("/f", "/missing"): "missing, which does not exist",
    CLEAN.replace("/f", "/link"): "It is a link to f",
    CLEAN.replace("/f", "/locked"): "locked is read-only",
    "diff --git a/i b/i\nBinary files a/i and b/i differ\n": "git diff --binary",
    "Only in new: x\n": "diff -N",
    "diff --git a/m b/m\nindex 1111111..2222222 160000\n": "m is a submodule",
}


@pytest.mark.parametrize("text", REFUSED, ids=REFUSED.values())
def test_nothing_is_queued_unless_all_of_it_fits(world, apply, text):
    world.write({"f": OLD, "twice": "x\ny\nx\n", "link": Symlink("f"), "locked": OLD})
    world.write({"out": Symlink(world.outside)})
    (world.root / "locked").chmod(0o444)
    with pytest.raises(Refusal, match=REFUSED[text]):
        apply(FIRST + text)
    assert not world.queue()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("just words", "not a patch"),
        ("*** Begin Patch\n*** Add File: a\n+x\n", "cut short"),
        (envelope("*** Delete File: g\n") + CLEAN, "mixes a unified diff"),
        (envelope("*** Update File: typo\n@@\n+x\n"), "typo, which does not exist"),
        (envelope("*** Update File: f\n*** Move to: g\n"), "creates g, which exists already"),
    ],
)
def test_what_is_no_whole_patch_or_a_wrong_envelope_is_refused(world, apply, text, cause):
    world.write({"f": OLD, "g": "mine\n"})
    with pytest.raises(Refusal, match=cause):
        apply(text)
