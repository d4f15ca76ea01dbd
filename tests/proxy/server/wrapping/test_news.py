"""A person's comments reach an agent through a wrapped server too."""

import pytest

from tests.support.wire import until

COMMENT = "a.txt:1\n> hello\nSay goodbye."


@pytest.mark.parametrize("decision", ["approve", "reject", "request-changes"])
@pytest.mark.slow_cases
def test_comments_come_with_the_reply_to_a_held_call(world, wrapped, decision):
    _, sent = world.held(wrapped, "write_file", path="a.txt", content="hello\n")
    world.cli("comment", 1, "a.txt:1", "Say goodbye.")
    world.cli(decision, "--task", 1)
    reply = sent.reply()
    assert COMMENT in reply.text and reply.failed == (decision != "approve")
    assert COMMENT not in wrapped.call("peek").text


def test_they_come_with_the_next_read_once_the_hold_has_run_out(world, toy):
    world.write({"b.txt": "b"})
    agent = world.serve("--hold", "0", *toy.command)
    assert "waits for review" in agent.call("write_file", path="a.txt", content="hello\n").refusal
    world.cli("comment", 1, "a.txt:1", "Say goodbye.")
    world.cli("reject", 1)
    first, second = (agent.call("read_file", path=world.root / "b.txt").text for _ in range(2))
    assert COMMENT in first and first.startswith(second) and COMMENT not in second


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_a_plain_method_carries_them_as_well(world, toy, decision):
    agent = world.launch(world.root, *toy.command)
    sent = agent.request("files/write", {"arguments": {"path": "a.txt", "content": "hello\n"}})
    world.waiting()
    world.cli("comment", 1, "a.txt:1", "Say goodbye.")
    world.cli(decision, 1)
    reply = sent.reply()
    assert COMMENT in (reply.result["note"] if decision == "approve" else reply.refusal)


def test_a_read_counts_as_activity(world, wrapped):
    began = until(world.gate.tasks.all)[0].active
    assert wrapped.call("peek").ok
    wrapped.close()
    assert world.gate.tasks.get(1).active > began
