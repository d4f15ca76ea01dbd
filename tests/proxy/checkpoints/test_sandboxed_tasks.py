"""A sandboxed run cannot write outside the gate, so its restore takes back only its own changes."""

import random
from dataclasses import replace

import pytest

from tests.faults.scenarios import command
from tests.support.project import Project
from tests.support.stepped_run import stepped
from tests.support.world import numbered, snapshot

FILES = {"a": numbered(20), "b": "b\n", "d/x": "x\n", "d/y": "y\n"}


def files(root):
    return {name: data.decode() for name, (_, data) in snapshot(root).items() if data is not None}


def test_the_persons_later_edits_and_new_files_stay(world, sh, bubblewrap):
    world.write(FILES)
    Project(world).run("sed -i s/line.2$/theirs/ a; echo new > new; rm -r d")
    world.cli("approve", "--all")
    sh("sed -i s/line.18/mine/ a; echo more >> b; echo notes > notes")
    said = world.cli("restore", "--task", 1, "--yes").stderr
    mine = {"a": numbered(20, l18="mine"), "b": "b\nmore\n", "notes": "notes\n"}
    assert files(world.root) == FILES | mine
    assert "ran in a sandbox" in said and "a, b, notes" in said and "by you" not in said


@pytest.mark.parametrize("order", [1, -1], ids=["sandboxed first", "sandboxed last"])
def test_one_run_with_no_sandbox_may_have_made_any_change(world, sh, bubblewrap, order):
    first, second = (Project(world), Project(world, "--no-sandbox"))[::order]
    first.run("echo one > one")
    second.run("echo two > two", "--resume", 1)
    world.cli("approve", "--all")
    sh("echo stray > stray")
    assert "perhaps by you:\n  stray" in world.cli("restore", "--task", 1, "--yes").stderr
    assert files(world.root) == {}


@pytest.mark.parametrize(
    ("theirs", "mine", "differs"),
    [
        ("echo n > n", "echo mine >> n", {"n": "n\nmine\n"}),
        ("echo n > n", "rm b", {"b": None}),
        ("echo B > b", "echo mine > b", {"b": "mine\n"}),
        ("echo B > b", "rm b", {"b": None}),
        ("rm b", "echo mine > b", {"b": "mine\n"}),
        ("mkdir n; echo n > n/n", "echo mine > n/mine", {"n/mine": "mine\n"}),
        ("rm -r d", "mkdir d; echo mine > d/x", {"d/x": "mine\n"}),
        ("rm d/x", "rm -r d; echo mine > d", {"d": "mine\n", "d/x": None, "d/y": None}),
        ("mv b c", "echo mine >> c", {"b": "b\nmine\n"}),
        ("mv b c", "echo mine > b", {"b": "mine\n", "c": "b\n"}),
        ("mv d e", "echo mine > e/mine", {"d/mine": "mine\n"}),
        ("mv a c; sed -i 2s/.*/T/ c", "sed -i 18s/.*/M/ c", {"a": numbered(20, l18="M")}),
        ("mv a c; sed -i 2s/.*/T/ c", "sed -i 2s/.*/M/ c", {"a": numbered(20, l2="M")}),
        ("chmod +x b; chmod 700 d", "echo mine >> b", {"b": "b\nmine\n"}),
    ],
)
def test_only_what_the_run_did_is_taken_back(world, theirs, mine, differs):
    with stepped(world, FILES) as run:
        modes = {name: mode for name, (mode, _) in snapshot(run.root).items()}
        world.gate.tasks.update(run.task, lambda task: replace(task, sandboxed=True))
        run.command(theirs)
        run.end()
        run.approve_all()
        run.person(mine)
        before = snapshot(run.root)
        assert command("restore", "--task", "1", "--yes").exit_code == 0
        after = snapshot(run.root)
        assert files(run.root) == {name: text for name, text in (FILES | differs).items() if text}
        if "chmod" in theirs:
            assert {name: mode for name, (mode, _) in after.items()} == modes
        assert "Nothing to restore" in command("restore", "--task", "1", "--yes").stdout
        if after != before:
            command("undo", str(next(world.gate.changes.newest_first()).id))
            assert snapshot(run.root) == before


def any_script(chance, author):
    """Each line that it writes is unlike any other."""
    for number in range(6):
        path, other = chance.choices(["a", "b", "d", "d/x", "d/y", "e", "e/x", "n"], k=2)
        line = f"{author}-{number}"
        command = chance.choice(
            [
                f"echo {line} >> {path}",
                f"sed -i '1i {line}' {path}",
                f"rm -r {path}",
                f"mv -T {path} {other}",
                f"mkdir {path}",
            ]
        )
        yield f"({command}) 2>/dev/null || true"


@pytest.mark.proof
@pytest.mark.parametrize("seed", range(25))
def test_no_line_that_the_person_wrote_is_ever_taken_back(world, seed):
    def own_lines():
        return {
            line for text in files(run.root).values() for line in text.split() if "mine" in line
        }

    chance = random.Random(seed)
    with stepped(world, FILES) as run:
        start = snapshot(run.root)
        world.gate.tasks.update(run.task, lambda task: replace(task, sandboxed=True))
        run.command("echo first > first")
        for script in any_script(chance, "theirs"):
            run.command(script)
            if chance.random() < 0.5:
                run.settle()
                run.approve_all()
        run.end()
        run.approve_all()
        if person_works := seed % 4:
            run.person("\n".join(any_script(chance, "mine")))
        written = own_lines()
        restored = command("restore", "--task", "1", "--yes")
        assert restored.exit_code == 0, restored.output
        assert own_lines() == written
        assert person_works or snapshot(run.root) == start
