"""A patch that was cut short is refused or marked, and a whole one is neither."""

import random
import re

import pytest

from proxy.util.errors import Refusal
from tests.faults.size import FULL
from tests.proxy.change.patches.test_formats import BODY, CLEAN, NAMES, NEW, OLD, SAME_EDIT
from tests.support.world import numbered, write_tree

MARK = "comes from a patch that may have been cut short"
HUNDRED_MORE = OLD + "".join(f"added {n}\n" for n in range(100))
LINES = ["\n", "\n", "}\n", "- \n", "-- a/f\n", "@@\n", "    indented\n"]


def edited(text, chance):
    lines = text.splitlines(True)
    for _ in range(chance.randint(1, 3)):
        at = chance.choice([0, len(lines), chance.randint(0, len(lines))])
        new = [chance.choice([*LINES, "new text\n"]) for _ in range(chance.randint(0, 3))]
        lines[at : at + chance.randint(0, 3)] = new
    return "".join(lines) + chance.choice(["", "", "last"])


def versions(seed):
    chance = random.Random(seed)
    old = {name: f"{name}\n{numbered(20)}" for name in ("a", "m", "z")} | {"gone": "x\ny\n"}
    new = {name: edited(old[name], chance) for name in ("a", "m", "z")}
    new[chance.choice(["b", "zz"])] = edited("one\ntwo\n", chance) or "one\n"
    return old, new


MAKERS = {
    "git": "git diff HEAD~",
    "git with no context": "git diff -U0 HEAD~",
    "git with a rename and a binary file": "git diff --binary -M HEAD~",
    "mail": "git format-patch --stdout -1",
    "diff": "cd ..; diff -ruN -x .git old new",
}


def check_every_cut(world, shell, outcome, maker, seed):
    old, new = versions(seed)
    if "rename" in maker:
        new["moved on"], new["picture"] = new.pop("m"), "\0\1\2" * 9
    write_tree(world.root, old)
    write_tree(world.outside / "old", old)
    write_tree(world.outside / "next", new)
    patch = shell(
        f"cp -r old new; cd new; git init -q --object-format={('sha1', 'sha256')[seed % 2]}; "
        f"commit old; rm *; cp ../next/* .; commit new; {MAKERS[maker]}"
    )
    whole = {
        n: new[n].encode() if n in new else None for n in old | new if old.get(n) != new.get(n)
    }
    assert outcome(patch) == (whole, ())
    for size in range(len(patch)):
        try:
            changed, marks = outcome(patch[:size])
        except Refusal:
            continue
        # Diff has no ids, so what is left after a whole hunk is just what it writes for less.
        is_patch_of_diff = maker == "diff" and re.match(r"[^\n]*\n[@\\]|[@\\]", patch[size:])
        if not (marks or (is_patch_of_diff and ends_whole_hunk(patch, size))):
            assert changed.items() <= whole.items(), patch[:size]


def ends_whole_hunk(patch, size):
    """Return whether the cut takes no more of its hunk than a line break or a closing remark."""
    rest, line = patch[size:], patch[:size].rpartition("\n")[2]
    if line.startswith("\\"):
        return True
    return rest.startswith(("@@", "\\")) if not line else line[0] != "+" and rest[0] == "\n"


@pytest.mark.proof
@pytest.mark.parametrize("maker", ["git", "diff"])
def test_a_cut_at_any_byte_leaves_no_file_half_changed(world, shell, outcome, maker):
    check_every_cut(world, shell, outcome, maker, seed=0)


@pytest.mark.parametrize("maker", MAKERS)
@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=pytest.mark.proof) for n in range(1, 30 if FULL else 3)]
)
def test_nor_does_it_in_many_kinds_of_patch(world, shell, outcome, maker, seed):
    check_every_cut(world, shell, outcome, maker, seed)


@pytest.fixture
def git_diff(world, shell):
    def git_diff(old, new):
        world.write({"f": old})
        write_tree(world.outside, {"old": old, "new": new})
        return shell("git init -q r; cd r; cp ../old f; commit old; cp ../new f; git diff")

    return git_diff


def head(patch, count):
    return "".join(patch.splitlines(True)[:count])


def test_the_command_and_the_tool_refuse_gits_patch_and_mark_another(world, shell, git_diff):
    by_git, by_diff = head(git_diff(OLD, HUNDRED_MORE), 50), head(shell("diff -u old new"), 50)
    by_diff = re.sub(r"(?m)^(---|\+\+\+) \w+", r"\1 f", by_diff)
    agent = world.serve("--stage")
    assert "cut short" in world.cli("propose", "-", input=by_git, cwd=world.root, status=1).stderr
    assert "cut short" in agent.call("apply_patch", patch=by_git).refusal
    assert not world.queue()
    assert MARK in world.cli("propose", "-", input=by_diff, cwd=world.root).stderr
    assert agent.call("apply_patch", patch=by_diff).ok
    warning = f"{MARK}: its last hunk has fewer lines than its header says"
    assert [entry["warnings"] for entry in world.json("pending")] == [[warning]] * 2
    world.write({"f": numbered(9, l1="mine")})
    assert "stale" in world.cli("approve", 1, status=1).stderr
    assert world.json("pending")[0]["warnings"] == [warning]


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        (f"{NAMES}@@ -4,3 +4,3 @@\n line 4\n-line 5\n", "fewer lines"),
        (f"```\n{NAMES}@@ -4,3 +4,3 @@\n line 4\n-line 5\n+five\n```\n", "fewer lines"),
        (f"{NAMES}@@ -4,2 +4,2 @@\n line 4\n-line 5\n+fi", "within a changed line"),
        ("--- /dev/null\n+++ b/g\n@@ -0,0 +1,9 @@\n+one\n", "fewer lines"),
        ("diff --git a/g b/g\nnew file mode 100644\n", "no hunk"),
    ],
)
def test_a_typed_patch_that_may_be_cut_is_marked(world, outcome, text, doubt):
    world.write({"f": OLD})
    (mark,) = outcome(text)[1]
    assert doubt in str(mark)


@pytest.mark.parametrize("name", SAME_EDIT)
def test_wrong_counts_alone_are_not_marked(world, outcome, name):
    world.write({"f": OLD})
    assert outcome(SAME_EDIT[name]) == ({"f": NEW.encode()}, ())


def test_a_made_up_index_line_proves_nothing(world, outcome):
    world.write({"f": OLD})
    text = f"diff --git a/f b/f\nindex 1234567..89abcde 100644\n{NAMES}@@ -4,7 +4,8 @@\n{BODY}"
    assert outcome(text) == ({"f": NEW.encode()}, ())


@pytest.mark.parametrize(
    "notice",
    [
        "(output truncated)",
        "... [120 lines truncated] ...",
        "[Output truncated at 30000 characters]",
        "…1500 tokens truncated…",
        "<response clipped>",
        "... (38 more lines)",
        "Warning: truncated output",
    ],
)
@pytest.mark.parametrize("kept", [5, 6, 7])
@pytest.mark.parametrize("rest", ["", CLEAN.replace("/f", "/g")], ids=["end", "middle"])
def test_a_notice_of_a_cut_is_refused(world, outcome, notice, kept, rest):
    world.write({"f": OLD, "g": OLD})
    with pytest.raises(Refusal, match=re.escape(notice)):
        outcome(f"{head(CLEAN, kept)}{notice}\n{rest}")


def test_prose_may_speak_of_truncating(world, outcome):
    world.write({"f": OLD})
    assert outcome(f"{CLEAN}\nNames are truncated now.\n") == ({"f": NEW.encode()}, ())


def test_a_patch_whose_beginning_was_cut_is_refused(world, outcome):
    world.write({"f": OLD})
    with pytest.raises(Refusal, match=r"Line 1 .* hunk with no file header"):
        outcome(f"@@ -1 +1 @@\n-x\n+y\n{CLEAN}")


@pytest.mark.parametrize(("counts", "fault"), [("-2,8 +2,8", "fewer"), ("-2,6 +2,6", "more")])
def test_gits_patch_must_count_right(outcome, git_diff, counts, fault):
    with pytest.raises(Refusal, match=f"{fault} lines than its header says"):
        outcome(git_diff(OLD, NEW).replace("-2,7 +2,7", counts))


@pytest.mark.parametrize(
    "new", [OLD + "ten\n\n\n", "\n" + OLD + "\n\n", numbered(9, l9="x") + "\n\n"]
)
def test_gits_patch_may_have_its_end_trimmed(outcome, git_diff, new):
    assert outcome(git_diff(OLD + "\n\n", new).strip()) == ({"f": new.encode()}, ())


def test_a_mail_that_lacks_a_file_of_its_diffstat_is_marked(world, shell, outcome):
    world.write({"f": OLD, "g": OLD})
    mail = shell(
        f"cp -r {world.root} r; cd r; git init -q; commit old; sed -i s/5/five/ f g; commit new; "
        "git format-patch --stdout -1"
    )
    (mark,) = outcome(mail[: mail.index("diff --git a/g")])[1]
    assert "fewer files" in str(mark)
