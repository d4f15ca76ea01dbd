"""Ids, line endings, notices and messages, as git and diff write them."""

import pytest

from proxy.util.errors import Refusal
from tests.proxy.change.patches.test_formats import NAMES, NEW, OLD, envelope
from tests.support.world import numbered, write_tree

BLOCK = "p\np\np\nold\nq\nq\nq\n"
REPEATABLE = {
    "append": (OLD, OLD + "ten\n"),
    "prepend": (OLD, "zero\n" + OLD),
    "append with no last newline": (OLD, OLD + "ten"),
    "append to an unended line": (OLD.rstrip(), OLD + "ten\n"),
    "insert and append": (numbered(20), "zero\n" + numbered(20) + "last\n"),
    "fill an empty file": ("", OLD),
    "edit the first of two like blocks": (BLOCK * 2, BLOCK.replace("old", "new") + BLOCK),
}


@pytest.fixture
def repository(world, shell):
    """Run a script in a repository whose first commit has the project's files."""

    def repository(script, options=""):
        return shell(f"cp -r {world.root} r; cd r; git init -q {options}; commit old; {script}")

    return repository


@pytest.mark.parametrize("case", REPEATABLE)
def test_a_patch_that_has_been_applied_is_refused(world, repository, outcome, case):
    old, new = REPEATABLE[case]
    world.write({"f": old})
    write_tree(world.outside, {"new": new})
    script = "mv f f.orig; cp ../new f; "
    script += "for u in -U3 -U0; do git diff $u; echo =; diff $u f.orig f; echo =; done"
    patches = repository(script).split("=\n")[:-1]
    for patch in patches:
        assert outcome(patch) == ({"f": new.encode()}, ())
    for now in (new, new.replace("line 5", "later") if old else new):
        world.write({"f": now})
        for patch in patches:
            with pytest.raises(Refusal, match=r"applied .*already|fits nowhere"):
                outcome(patch)


@pytest.mark.parametrize(
    "text",
    [
        f"{NAMES}@@\n line 9\n+ten\n",
        envelope("*** Update File: f\n@@\n line 9\n+ten\n"),
        envelope("*** Update File: f\n@@\n+ten\n"),
    ],
)
def test_so_is_a_typed_one(world, outcome, text):
    world.write({"f": OLD + "ten\n"})
    with pytest.raises(Refusal, match="applied already"):
        outcome(text)


def test_a_line_can_still_be_added_twice(world, outcome):
    world.write({"f": "x\nx\n"})
    assert outcome(f"{NAMES}@@ -1,2 +1,3 @@\n x\n x\n+x\n")[0] == {"f": b"x\nx\nx\n"}


@pytest.mark.parametrize("context", ["-U0", "-U3"])
@pytest.mark.parametrize("case", [name for name in REPEATABLE if "empty" not in name])
def test_under_autocrlf_new_lines_end_as_the_files_do(world, shell, outcome, case, context):
    old, new = (text.replace("\n", "\r\n") for text in REPEATABLE[case])
    world.write({"f": old})
    write_tree(world.outside, {"r/f": old, "new": new})
    patch = shell(
        "cd r; git init -q; git config core.autocrlf true; git config core.safecrlf false; "
        f"commit old; cp ../new f; git diff {context}"
    )
    assert "\r" not in patch and outcome(patch) == ({"f": new.encode()}, ())
    with pytest.raises(Refusal, match="Git made this patch"):
        outcome(patch + "+extra\n")


def test_git_can_still_mix_line_endings(world, repository, outcome):
    world.write({"f": "a\r\nb\r\n"})
    patch = repository(r"printf 'a\r\nlf\nb\r\n' > f; git diff -U0")
    assert outcome(patch) == ({"f": b"a\r\nlf\nb\r\n"}, ())


@pytest.mark.parametrize("ids", ["sha1", "sha256"])
@pytest.mark.parametrize(
    "series",
    ["format-patch --stdout -3", "log -p -3 --reverse", "log -p -3 --reverse --abbrev-commit"],
)
def test_the_commits_of_a_series_stay_apart(world, repository, outcome, ids, series):
    world.write({"f": OLD})
    script = (
        f"sed -i 's/line 5/five/' f; commit 1; mv f g; commit 2; mv g h; commit 3; git {series}"
    )
    assert outcome(repository(script, f"--object-format={ids}")) == (
        {"f": None, "h": NEW.encode()},
        (),
    )


@pytest.mark.parametrize("ids", ["sha1", "sha256"])
def test_a_binary_patch_fits_only_its_base(world, repository, outcome, ids):
    world.write({"f": b"\0old"})
    patch = repository(r"printf '\0new' > f; git diff --binary", f"--object-format={ids}")
    assert outcome(patch) == ({"f": b"\0new"}, ())
    world.write({"f": b"\0odd"})
    with pytest.raises(Refusal, match="not the file that this binary patch was made from"):
        outcome(patch)


def test_deleting_an_empty_file_spares_one_that_has_been_filled(world, repository, outcome):
    world.write({"f": ""})
    patch = repository("rm f; git diff")
    assert outcome(patch) == ({"f": None}, ())
    world.write({"f": OLD})
    with pytest.raises(Refusal, match="not empty"):
        outcome(patch)


OMITTED = {
    "ln -s x old/$n; ln -s y new/$n; diff -ruN --no-dereference old new": "leaves out a link",
    "echo x > old/$n; mkdir new/$n; diff -ru old new": "type has changed",
    "touch old/$n; mkfifo new/$n; diff -ru old new": "type has changed",
    "echo x > new/$n; diff -ru old new": "diff -N",
    r"printf '\0' > new/$n; diff -ruN old new": "binary file",
    "mkdir old/$n new/$n; diff -u old new": "diff -r",
    "ln -s nowhere old/$n; echo x > new/$n; diff -ru old new 2>&1 || true": "could not read",
}


@pytest.mark.parametrize("name", ["a", "z"], ids=["first", "last"])
@pytest.mark.parametrize("script", OMITTED, ids=OMITTED.values())
def test_no_notice_of_diff_is_dropped(world, shell, outcome, script, name):
    world.write({"f": OLD})
    write_tree(world.outside, {"old/f": OLD, "new/f": NEW})
    with pytest.raises(Refusal, match=OMITTED[script]):
        outcome(shell(f"n={name}; {script}"))


@pytest.mark.parametrize(
    "notice",
    [
        "Nur in new: z.",
        "Seulement dans old/sub : z",
        "new のみに存在: z",
        "Binärdateien old/z und new/z sind verschieden.",
    ],
)
@pytest.mark.parametrize("layout", ["{notice}\n{patch}", "{patch}{notice}\n"])
@pytest.mark.parametrize("flags", ["-ru", "-u"])
def test_nor_is_a_translated_one(world, shell, outcome, flags, layout, notice):
    world.write({"f": OLD})
    write_tree(world.outside, {"old/f": OLD, "new/f": NEW})
    with pytest.raises(Refusal, match="may leave something out"):
        outcome(layout.format(notice=notice, patch=shell(f"diff {flags} old new")))


@pytest.mark.parametrize(
    "layout",
    [
        "Here is the new patch:\n{}",
        "$ diff -ru old/ new/\n{}",
        "```diff\n{}```\n(This changes 2 lines.)\n",
        "```diff\n{}```\n\nOnly in production: restart it.\nI compared old/ with new/.\n",
    ],
)
def test_prose_is_not_taken_for_a_notice(world, shell, outcome, layout):
    world.write({"f": OLD})
    write_tree(world.outside, {"old/f": OLD, "new/f": NEW})
    assert outcome(layout.format(shell("diff -ru old new"))) == ({"f": NEW.encode()}, ())


@pytest.mark.parametrize(
    "rest", ["(output truncated)\n", "[skipped 20 lines]\n", "```\nOnly in new: z\n```\n"]
)
def test_a_notice_counts_after_a_code_block_too(world, outcome, rest):
    world.write({"f": OLD})
    with pytest.raises(Refusal, match=r"cut short|leaves out"):
        outcome(f"```\n{NAMES}@@ -5 +5 @@\n-line 5\n+five\n```\n{rest}")


@pytest.mark.parametrize("name", ["a", "z"], ids=["first", "last"])
def test_no_notice_of_a_submodule_is_dropped(world, repository, outcome, name):
    world.write({"f": OLD})
    commands = ["show --submodule=log", "show --submodule=diff", "diff --submodule=log HEAD~2"]
    commands += [
        "format-patch --stdout -1 --submodule=log",
        "format-patch --stdout -p -1 --submodule=log",
    ]
    patches = repository(
        f"git init -q {name}; "
        f"next() {{ (cd {name}; echo x >> x; commit x); commit x 2>/dev/null; }}; "
        "next; sed -i 's/line 5/five/' f; next; " + "; ".join(f"git {c}; echo =" for c in commands)
    )
    for patch in patches.split("=\n")[:-1]:
        with pytest.raises(Refusal, match="submodule"):
            outcome(patch)


MESSAGE = "Fix\n\nOnly in production: it fails.\nBinary files x and y differ\n(output truncated)\n"
QUOTED_DIFF = "\nNot this:\n\n--- a/other\n+++ b/other\n@@ -5 +5 @@\n-line 5\n+five\n"


@pytest.mark.parametrize(
    ("series", "message"),
    [
        ("format-patch --stdout -2", MESSAGE + QUOTED_DIFF),
        ("format-patch --stdout -2 --cover-letter", MESSAGE),
        ("format-patch --stdout -2 --no-stat", MESSAGE),
        ("log -p -2 --reverse --stat", MESSAGE + QUOTED_DIFF),
    ],
)
def test_a_commit_message_may_say_anything(world, repository, outcome, series, message):
    world.write({"f": OLD, "other": OLD})
    patch = repository(
        f"sed -i 's/line 5/five/' f; commit '{message}'; echo ten >> f; commit '{message}'; "
        f"git -c user.name=Test -c user.email=test@example.com {series}"
    )
    assert outcome(patch) == ({"f": f"{NEW}ten\n".encode()}, ())


@pytest.mark.parametrize("header", ["", "diff --git a/{0} b/{0}\n"], ids=["plain", "git"])
def test_a_space_may_follow_dev_null(world, outcome, header):
    world.write({"f": "x\n"})
    created = header.format("g") + "--- /dev/null \n+++ b/g\n@@ -0,0 +1 @@\n+y\n"
    deleted = header.format("f") + "--- a/f\n+++ /dev/null \n@@ -1 +0,0 @@\n-x\n"
    assert outcome(created + deleted) == ({"f": None, "g": b"y\n"}, ())


@pytest.mark.parametrize("closing", [" ", "    ", "  \n", "\t\n", "\n    \n"])
def test_a_line_of_spaces_may_close_gits_patch(world, repository, outcome, closing):
    world.write({"f": OLD})
    patch = repository("echo ten >> f; git diff")
    assert outcome(patch + closing) == ({"f": f"{OLD}ten\n".encode()}, ())


def test_codex_may_name_its_environment(world, outcome):
    world.write({"f": OLD})
    body = "*** Environment ID: local\n*** Update File: f\n@@\n-line 5\n+five\n"
    assert outcome(f"*** Begin Patch\n{body}*** End Patch\n") == ({"f": NEW.encode()}, ())
