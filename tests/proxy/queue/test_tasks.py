"""Work that outlives a process."""

import subprocess
import time

import pytest

from proxy.change.deciders import Decider
from proxy.change.records import Change
from proxy.change.states import IllegalTransition, with_state
from proxy.gate import access
from proxy.util.units import parse_moment
from tests.faults.scenarios import propose, write
from tests.support.world import edit, numbered, snapshot


def stage(agent, *names):
    for name in names:
        assert agent.call("write_file", path=name, content=name).ok
    return agent


def tasks(world):
    return {task["id"]: task for task in world.json("tasks")}


def test_a_client_takes_up_its_task_and_hears_once_what_was_decided(world):
    killed = stage(world.serve("--stage"), "a", "b", "c", "d", "e")
    killed.process.kill()
    killed.close()
    world.cli("reject", 1, 2, "--reason", "Not these.")
    world.cli("approve", 3)
    again = world.serve("--stage")
    content, messages = again.call("read_text_file", path="d").texts
    assert content == "d"
    assert "unfinished task 1. 2 changes" in messages
    assert "Changes 1 (" in messages and ", 2 (" in messages and messages.count("Not these.") == 1
    assert "Change 3 (" in messages and "is on disk" in messages
    assert again.call("read_text_file", path="e").texts == ["e"]
    assert again.call("list_changes").ok.count("Not these.") == 1
    assert again.call("edit_file", path="d", edits=edit("d", "more")).ok
    assert [(e["task"], e["agent_gone"]) for e in world.json("pending")] == [(1, False)] * 3
    assert "builds on change 4" in world.cli("approve", 6).stdout
    assert world.read("d") == b"more"


def test_a_task_is_finished_once_nothing_is_left_to_tell(world):
    agent = stage(world.serve("--stage"), "a")
    assert (tasks(world)[1]["connected"], tasks(world)[1]["finished"]) == (True, False)
    agent.close()
    world.cli("reject", "--task", 1, "--reason", "No.")
    assert not tasks(world)[1]["finished"]
    again = world.serve("--stage")
    assert "Reason: No." in again.call("list_directory", path=".").ok
    again.close()
    assert tasks(world)[1]["finished"] and tasks(world)[1]["changes"]["rejected"] == 1
    assert "task" not in stage(world.serve("--stage"), "b").call("list_directory", path=".").ok
    assert world.json("pending")[0]["task"] == 2


def test_only_the_same_client_with_the_same_roots_takes_it_up_and_never_two(world):
    first = stage(world.serve("--stage"), "a")
    assert world.serve("--stage").call("read_text_file", path="a").failed
    first.close()
    others = [
        world.serve("--stage", name="other"),
        world.serve("--stage", roots=[world.root, world.outside]),
        world.serve(),
    ]
    assert all(other.call("read_text_file", path="a").failed for other in others)
    racing = [world.serve("--stage") for _ in range(3)]
    reads = [agent.start("read_text_file", path="a") for agent in racing]
    assert sorted(read.reply().failed for read in reads) == [False, True, True]


def test_a_grant_ends_with_the_connection(world):
    agent = stage(world.serve("--stage"), "a")
    access.grant(world.gate, world.queue()[0].agent_id, str(world.root))
    stage(agent, "b").close()
    stage(world.serve("--stage"), "c")
    assert [path.name for path in world.root.iterdir()] == ["b"]
    assert [entry.task for entry in world.queue()] == [1, 1]


def test_a_read_counts_as_activity(world):
    agent = world.serve()
    before = tasks(world)[1]
    assert (before["agent"], before["roots"]) == ("tester", [str(world.root)])
    assert agent.call("list_allowed_directories").ok
    agent.close()
    assert tasks(world)[1]["active"] > before["active"] >= before["started"]


@pytest.fixture
def two_projects(world):
    stage(world.serve("--stage"), "a", "b")
    stage(world.serve("--stage", roots=[world.outside]), "c")


@pytest.mark.parametrize("by", ["task", "root"])
def test_commands_are_narrowed(world, two_projects, git, by):
    first, second = (
        [f"--{by}", n if by == "task" else root]
        for n, root in enumerate((world.root, world.outside), 1)
    )
    everything = ["--all"] * (by == "root")
    assert [entry["id"] for entry in world.json("pending", *first)] == [1, 2]
    assert "Change 3 is not" in world.cli("approve", 3, *first, status=1).stderr
    (copy := world.base / "copy").mkdir()
    subprocess.run([git, "apply"], input=world.cli("export", *first, text=False).stdout, cwd=copy)
    world.cli("approve", *first, *everything)
    assert snapshot(world.root) == snapshot(copy) != {}
    assert [entry.id for entry in world.queue()] == [3]
    assert "Nothing is waiting" in world.cli("reject", *first, *everything).stdout
    world.cli("reject", *second, *everything)
    assert [entry["state"] for entry in world.json("log", *second)] == ["rejected"]


def test_a_choice_that_names_nothing_is_refused(world, two_projects):
    assert "There is no task 9" in world.cli("approve", "--task", 9, status=1).stderr
    world.cli("approve", "--root", world.root, status=2)
    world.cli("undo", status=2)
    assert "add --root DIR or --task N" in world.cli("export").stderr
    assert len(world.queue()) == 3


def test_a_task_is_undone_whole_or_not_at_all(world, agent):
    world.write({"a": numbered(9)})
    before = snapshot(world.root)
    assert world.approved(agent, "edit_file", path="a", edits=edit("line 5", "five")).ok
    assert world.approved(agent, "write_file", path="b", content="new").ok
    world.approve(*propose(world, [write("other", "task")]))
    world.write({"b": "mine"})
    assert "would be lost" in world.cli("undo", "--task", 1, status=1).stderr
    assert b"five" in world.read("a")
    world.write({"b": "new"})
    world.cli("undo", "--task", 1)
    assert snapshot(world.root) == before | {"other": ("0o100644", b"task")}
    assert "nothing that could be taken back" in world.cli("undo", "--task", 1, status=1).stderr


def test_the_log_since_a_time(world):
    propose(world, [write("a", "old")])
    between = world.json("log")[0]["created"].replace("+", "999+")
    propose(world, [write("b", "new")])
    assert [entry["id"] for entry in world.json("log", "--since", between)] == [2]
    assert len(world.json("log", "--since", "1h")) == 2
    assert "neither a span" in world.cli("log", "--since", "01/02/2026", status=2).stderr


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("1h30m", 5400), ("2 hours ago", 7200), ("1.5D", 129_600), ("1w 1d", 691_200)],
)
def test_spans(text, seconds):
    before = time.time()
    assert before - 0.001 <= parse_moment(text) + seconds <= time.time() + 0.001


def test_a_time_of_day_is_in_the_past():
    for hour in range(24):
        assert 0 <= time.time() - (moment := parse_moment(f"{hour}:05")) <= 25 * 3600
        assert time.localtime(moment).tm_min == 5


def test_a_change_that_has_ended_cannot_be_applied(world):
    world.cli("reject", *propose(world, [write("a", "x")]))
    rejected: Change = world.gate.changes.get(1)
    with pytest.raises(IllegalTransition), world.gate.exclusive():
        world.gate.committer.commit(rejected, Decider("test"))
    assert not snapshot(world.root)
    with pytest.raises(IllegalTransition):
        with_state(rejected, "approved")
