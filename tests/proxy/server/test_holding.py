"""A call waits for the person, but never longer than clients do."""

import os
import signal

import pytest

from tests.support.wire import until
from tests.support.world import edit


def test_a_write_waits_for_approval_and_then_succeeds(world, agent):
    number, sent = world.held(agent, "write_file", path="a.txt", content="hello\n")
    assert not (world.root / "a.txt").exists()
    assert not sent.future.done()
    world.cli("approve", number)
    assert sent.reply().ok == "Successfully wrote to a.txt"
    assert world.read("a.txt") == b"hello\n"


def test_a_rejection_carries_the_reason(world, agent):
    number, sent = world.held(agent, "write_file", path="a.txt", content="x")
    world.cli("reject", number, "--reason", "use b.txt")
    assert "Nothing was written. Reason: use b.txt" in sent.reply().refusal
    assert not list(world.root.iterdir())


def test_reads_pings_and_other_changes_pass_a_held_call(world, agent):
    world.write({"b.txt": "there"})
    _, held = world.held(agent, "write_file", path="a.txt", content="x")
    assert agent.call("read_text_file", path="b.txt").ok == "there"
    assert not agent.request("ping").reply().failed
    assert world.approved(agent, "create_directory", path="c").ok
    assert not held.future.done()


def test_when_the_hold_runs_out_the_change_stays_and_can_be_waited_for(world):
    agent = world.serve("--hold", "0.05")
    text = agent.call("write_file", path="a.txt", content="x").refusal
    assert "Not written yet: change 1 still waits" in text
    assert "wait_for_change" in text
    assert "run `writegate`" in text
    world.gate.presence.enter_as_console()
    assert "run `writegate`" not in agent.call("wait_for_change", id=1).refusal
    world.cli("approve", 1)
    assert agent.call("wait_for_change", id=1).ok == "Successfully wrote to a.txt"


def test_progress_is_sent_only_on_request(world, agent):
    call = {"name": "create_directory", "arguments": {"path": "a"}}
    agent.request("tools/call", call)
    agent.request("tools/call", call | {"_meta": {"progressToken": "mine"}})
    until(lambda: len(agent.others) >= 2)
    sent = [message["params"] for message in agent.others[:2]]
    assert [params["progressToken"] for params in sent] == ["mine", "mine"]
    assert sent[0]["progress"] < sent[1]["progress"]


def test_a_retry_joins_its_change_and_never_appends_twice(world):
    agent = world.serve("--hold", "0")

    def append():
        return agent.call("append_text_file", path="log", content="once\n")

    assert "change 1 " in append().refusal
    assert "change 1 " in append().refusal
    world.approve(1)
    assert append().ok
    assert world.read("log") == b"once\n"
    assert "change 2 " in append().refusal, "the agent has heard, so this is a new wish"


def test_a_retry_joins_whatever_the_order_of_its_keys(world):
    world.write({"a.txt": "a"})
    agent = world.serve("--hold", "0")
    for edits in ({"oldText": "a", "newText": "aa"}, {"newText": "aa", "oldText": "a"}):
        assert "change 1 still waits" in agent.call("edit_file", path="a.txt", edits=edits).refusal


def test_a_retry_hears_of_a_rejection(world):
    agent = world.serve("--hold", "0")
    agent.call("write_file", path="a", content="x")
    world.cli("reject", 1, "--reason", "no")
    assert "Reason: no" in agent.call("write_file", content="x", path="a").refusal
    assert not world.queue()


def test_a_retry_does_not_join_once_the_path_was_changed_again(world):
    agent = world.serve("--hold", "0")
    agent.call("write_file", path="a", content="one")
    world.approve(1)
    agent.call("write_file", path="a", content="two")
    world.approve(2)
    assert "change 3 " in agent.call("write_file", path="a", content="one").refusal


def test_identical_calls_in_flight_are_separate_changes(world, agent):
    calls = [agent.start("append_text_file", path="log", content="x\n") for _ in range(2)]
    world.waiting(2)
    world.cli("approve", "--all")
    assert all(sent.reply().ok for sent in calls)
    assert world.read("log") == b"x\nx\n"


def test_a_reconnect_does_not_inherit_a_retry(world):
    for expected in (1, 2):
        agent = world.serve("--hold", "0")
        assert f"change {expected} " in agent.call("write_file", path="a", content="x").refusal
        agent.close()


def test_cancelling_the_call_withdraws_the_change(world, agent):
    number, sent = world.held(agent, "write_file", path="a", content="x")
    agent.cancel(sent)
    until(lambda: world.gate.changes.entry(number).state == "withdrawn")
    assert "already withdrawn" in world.cli("approve", number, status=1).stderr


def test_a_call_cancelled_at_once_leaves_nothing_pending(world, agent):
    for number in range(10):
        agent.cancel(agent.start("write_file", path=f"{number}", content="x"))
    assert agent.close() == 0
    assert not world.queue()


def test_cancelling_a_wait_only_ends_the_wait(world):
    first = world.serve("--hold", "0")
    first.call("write_file", path="a", content="x")
    second = world.serve()
    second.cancel(second.start("wait_for_change", id=1))
    assert second.close() == 0
    assert [entry.id for entry in world.queue()] == [1]


def test_an_agent_cannot_ask_about_a_strangers_change(world):
    world.serve("--hold", "0", name="one").call("write_file", path="secret-name", content="x")
    text = world.serve(name="two").call("wait_for_change", id=1).refusal
    assert text == "Change 1 is not one of yours."


@pytest.mark.parametrize(
    "leave",
    [
        lambda a: a.close(),
        lambda a: a.process.kill(),
        lambda a: os.kill(a.process.pid, signal.SIGINT),
    ],
)
def test_a_change_outlives_its_agent(world, agent, leave):
    number, _ = world.held(agent, "write_file", path="a", content="x")
    leave(agent)
    until(lambda: "agent gone" in world.cli("pending").stdout)
    world.cli("approve", number)
    assert world.read("a") == b"x"


def test_an_edit_that_is_approved_late_still_returns_its_diff(world):
    world.write({"a": "one\n"})
    agent = world.serve("--hold", "0")
    agent.call("edit_file", path="a", edits=edit("one", "two"))
    world.approve(1)
    assert "-one\n+two\n" in agent.call("wait_for_change", id=1).ok
