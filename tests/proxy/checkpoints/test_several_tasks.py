"""Taking back one task after another. What the person has taken back stays taken back."""

import pytest

from proxy.checkpoints import capture
from proxy.history import undo_applied
from proxy.history.restore import Restoration
from tests.support.world import edit, numbered, snapshot

ALLOW = '[[rule]]\naction = "allow"\npaths = ["**"]\n'


def restore(world, task, *paths):
    restoration = Restoration.of_task(world.gate, task, [str(world.root / p) for p in paths])
    return restoration.restore("test", restoration.preview())


def two_tasks(world):
    """Returns the root as it was before them."""
    world.configure(ALLOW)
    world.write({"shared": numbered(20)} | {f"{n}/{x}": x + n for n in "12" for x in "abc"})
    before = snapshot(world.root)
    for n, line in (("1", "line 2\n"), ("2", "line 19\n")):
        agent = world.serve(name=n)
        assert agent.call("edit_file", path="shared", edits=edit(line, f"by {n}\n")).ok
        for path in (f"new/{n}", f"only{n}/deep/x", f"{n}/a"):
            assert agent.call("write_file", path=path, content=f"by {n}\n").ok
        assert agent.call("move_file", source=f"{n}/b", destination=f"moved{n}").ok
        assert agent.call("delete_path", path=f"{n}/c").ok
    return before


@pytest.mark.parametrize("how", ["restore", "undo"])
@pytest.mark.parametrize(("first", "second"), [(1, 2), (2, 1)])
@pytest.mark.slow_cases
def test_two_tasks_go_back_in_either_order(world, first, second, how):
    before = two_tasks(world)
    if how == "undo":
        undo_applied.undo(world.gate, undo_applied.applied_by(world.gate, first), "test")
    else:
        restore(world, first)
    assert Restoration.of_task(world.gate, second).comparisons[0].left.other_tasks == set()
    restore(world, second)
    left = {"new": ("0o40755", None)} if second == 2 else {}  # task 2 found that folder there
    assert snapshot(world.root) == before | left


def test_tasks_that_changed_the_same_line_go_back_newest_first(world):
    world.configure(ALLOW)
    world.write({"a": "0\n"})
    for name in "123":
        assert world.serve(name=name).call("write_file", path="a", content=f"{name}\n").ok
    for task in (3, 2, 1):
        restore(world, task)
        assert world.read("a") == f"{task - 1}\n".encode()


def test_a_restore_that_was_undone_can_be_done_again(world):
    two_tasks(world)
    done = restore(world, 1)
    without = snapshot(world.root)
    undo_applied.undo(world.gate, [done.id], "test")
    for paths in (["shared", "1/b"], []):
        restore(world, 1, *paths)
    assert snapshot(world.root) == without


def test_a_restore_to_the_middle_of_a_task_does_not_make_its_work_the_persons(world, sh):
    world.configure(ALLOW)
    world.write({"a": "0\n"})
    before, agent = snapshot(world.root), world.serve()
    for path in ("a", "new/b"):
        assert agent.call("write_file", path=path, content="1\n").ok
    middle = capture.take(world.gate, str(world.root))
    assert agent.call("write_file", path="a", content="2\n").ok
    sh("rm -r new")
    world.cli("restore", middle.id, "--yes")
    restore(world, 1)
    assert snapshot(world.root) == before


def test_what_an_undo_recovered_is_not_destroyed_again(world, sh):
    world.configure(ALLOW)
    world.write({"docs/only-copy": "x\n"})
    before = snapshot(world.root)
    assert world.serve(name="1").call("delete_path", path="docs", recursive=True).ok
    assert world.serve(name="2").call("write_file", path="a", content="a\n").ok
    undo_applied.undo(world.gate, [1], "test")
    restore(world, 2)
    assert snapshot(world.root) == before
