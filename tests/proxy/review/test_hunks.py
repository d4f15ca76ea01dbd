"""`approve --hunks` on a change to several files takes the numbers that `show` gives."""

import re

import pytest

from proxy.change.patches.write import unified
from proxy.change.text.diff import Diff
from tests.support.terminal import Terminal
from tests.support.world import numbered, snapshot

OLD, NEW = numbered(40), numbered(40, l2="two", l30="thirty")
HUNKS = unified(Diff(OLD.encode(), NEW.encode())).decode()
PATCH = (
    f"diff --git a/z b/z\n--- a/z\n+++ b/z\n{HUNKS}"
    "diff --git a/run b/run\nold mode 100644\nnew mode 100755\n"
    f"diff --git a/old b/new\nrename from old\nrename to new\n--- a/old\n+++ b/new\n{HUNKS}"
    "diff --git a/d/a b/d/a\nnew file mode 100644\n--- /dev/null\n+++ b/d/a\n@@ -0,0 +1 @@\n+a\n"
    "diff --git a/here b/there\nsimilarity index 100%\nrename from here\nrename to there\n"
)


@pytest.fixture
def before(world):
    world.write({"z": OLD, "old": OLD, "run": "go\n", "here": "x\n"})
    world.cli("propose", "-", input=PATCH, cwd=world.root)
    return snapshot(world.root)


def numbers(world):
    """By file, as a script would count them in the piped patch."""
    shown = world.cli("show", 1)
    found, name = [], ""
    for line in shown.stdout.splitlines():
        name = line.removeprefix("+++ b/") if line.startswith("+++") else name
        found += [name] * line.startswith("@@")
    for number, name in re.findall(r"hunk (\d) is all that happens to (\w+)", shown.stderr):
        assert int(number) == len(found) + 1
        found.append(name)
    return {name: [n for n, other in enumerate(found, 1) if other == name] for name in found}


def test_only_what_is_numbered_is_written(world, before):
    of = numbers(world)
    assert sorted(of) == ["d/a", "new", "run", "there", "z"]
    world.cli("approve", 1, "--hunks", f"{of['z'][1]},{of['new'][0]},{of['run'][0]}")
    assert snapshot(world.root) == {
        "z": ("0o100644", numbered(40, l30="thirty").encode()),
        "new": ("0o100644", numbered(40, l2="two").encode()),
        "run": ("0o100755", b"go\n"),
        "here": before["here"],
    }
    world.cli("undo", 1)
    assert snapshot(world.root) == before


def test_a_move_stays_out_with_all_the_hunks_of_its_file(world, before):
    assert "the change has 7" in world.cli("approve", 1, "--hunks", 8, status=1).stderr
    world.cli("approve", 1, "--hunks", *numbers(world)["there"])
    before["there"] = before.pop("here")
    assert snapshot(world.root) == before


@pytest.mark.usefixtures("before")
def test_a_terminal_shows_the_same_numbers(world):
    with Terminal("show", 1, env=world.env) as terminal:
        assert terminal.finish() == 0
    assert re.findall(r"hunk (\d)", terminal.output) == list("1234567")
