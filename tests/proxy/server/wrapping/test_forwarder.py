"""A held request reaches the server once, and only after approval."""

from pathlib import Path

from tests.support.wire import until


def state(world, number):
    return world.gate.changes.entry(number).state


def test_an_unknown_tool_shows_its_arguments_and_waits(world, toy, wrapped):
    number, sent = world.held(wrapped, "act", query="DROP TABLE é", nested={"n": [1]})
    shown = world.cli("show", number).stdout
    assert "DROP TABLE é" in shown
    assert '"nested"' in shown
    assert toy.got() == []
    world.cli("approve", number)
    assert sent.reply().ok == "did act"
    assert toy.got() == [
        {"name": "act", "arguments": {"query": "DROP TABLE é", "nested": {"n": [1]}}}
    ]
    assert state(world, number) == "applied"


def test_a_script_among_the_arguments_is_shown_line_by_line(world, wrapped):
    number, _ = world.held(wrapped, "act", script='cd C:\\new\necho "hi"')
    lines = world.cli("show", number).stdout.splitlines()
    assert lines == ["{", r'  "script": "cd C:\\new\n', r'    echo \"hi\""', "}"]


def test_a_rejected_or_cancelled_call_never_reaches_the_server(world, toy, wrapped):
    number, sent = world.held(wrapped, "act")
    world.cli("reject", number, "--reason", "not today")
    assert "not today" in sent.reply().refusal
    number, sent = world.held(wrapped, "act")
    wrapped.cancel(sent)
    until(lambda: state(world, number) == "withdrawn")
    assert wrapped.close() == 0
    assert toy.got() == []


def test_approval_after_the_hold_ran_out_forwards_once(world, toy):
    agent = world.serve("--hold", "0", *toy.command)
    for _ in range(2):
        assert "change 1 still waits" in agent.call("act").refusal
    world.approve(1)
    until(lambda: state(world, 1) == "applied")  # with no call open
    assert agent.call("act").ok == "did act"
    assert "change 2 still waits" in agent.call("act", again=True).refusal
    world.approve(2)
    assert agent.call("wait_for_change", id=2).ok == "did act"
    assert "approved and carried out" in agent.call("wait_for_change", id=2).ok
    assert len(toy.got()) == 2


def test_the_servers_own_error_comes_back_whole(world, wrapped):
    assert world.approved(wrapped, "fail").error == {"code": 42, "message": "no luck", "data": [1]}
    assert world.json("log")[0]["reason"] == "no luck"
    assert state(world, 1) == "failed"


def test_cancelling_a_running_call_cancels_it_there_and_frees_the_queue(world, toy, wrapped):
    number, sent = world.held(wrapped, "stall_held")
    world.approve(number)
    until(toy.got)
    wrapped.cancel(sent)
    until(lambda: toy.got("notifications/cancelled"))
    assert world.approved(wrapped, "act").ok
    assert "cancelled the call while it ran" in world.gate.changes.entry(number).reason


def test_other_bytes_than_were_shown_are_told_and_can_be_undone(world, wrapped):
    world.write({"a": "old\n"})
    text = world.approved(wrapped, "write_file", path="a", content="garble\n").ok
    assert text.startswith("did write_file\nWritegate: What was written")
    assert "-garble\n+garbled\n" in text
    assert "differs from what was shown" in world.cli("log").stdout
    world.cli("undo", 1)
    assert world.read("a") == b"old\n"


def test_success_is_not_passed_on_when_nothing_was_written(world, wrapped):
    reply = world.approved(wrapped, "write_file", path="a", content="nothing")
    assert "reported success, but change 1 is not on disk" in reply.refusal


def test_what_a_dying_server_wrote_is_recorded(world, wrapped):
    world.write({"a": "old"})
    reply = world.approved(wrapped, "write_file", path="a", content="fatal")
    assert "exited with status 4" in reply.refusal
    assert "is on disk" in reply.refusal
    world.cli("undo", 1)
    assert world.read("a") == b"old"


def test_a_change_with_nothing_to_do_is_answered_and_not_sent(world, toy, wrapped):
    world.write({"a": "same"})
    assert "Successfully wrote" in wrapped.call("write_file", path="a", content="same").ok
    number, sent = world.held(wrapped, "write_file", path="a", content="new")
    world.write({"a": "new"})
    world.approve(number)
    assert "Successfully wrote" in sent.reply().ok
    assert toy.got() == []


def test_a_change_that_goes_stale_while_it_waits_its_turn_needs_a_new_approval(world, toy, wrapped):
    world.write({"b": "old"})
    first, slow = world.held(wrapped, "write_file", path="a", content="slow")
    second, sent = world.held(wrapped, "write_file", path="b", content="new")
    world.approve(first)
    until(toy.got)
    world.approve(second)
    world.write({"b": "the person's"})
    Path(f"{toy.log}.go").touch()
    assert slow.reply().ok
    assert world.waiting()[0].stale
    assert world.read("b") == b"the person's"
    world.approve(second)
    assert sent.reply().ok
    assert len(toy.got()) == 2


def test_hunks_cannot_be_chosen(world, wrapped):
    number, _ = world.held(wrapped, "write_file", path="a", content="x")
    assert "whole or not at all" in world.cli("approve", number, "--hunks", 1, status=1).stderr


def test_a_change_is_withdrawn_when_its_proxy_ends(world, toy, wrapped):
    number, sent = world.held(wrapped, "act")
    assert wrapped.close() == 0
    assert "was withdrawn" in sent.reply().refusal
    killed = world.serve(*toy.command)
    number, _ = world.held(killed, "act")
    killed.process.kill()
    killed.close()
    assert "withdrawn" in world.cli("approve", number, status=1).stderr
    assert toy.got() == []


def test_rules_decide_for_the_tools_that_we_know(world, toy):
    world.configure(
        '[[rule]]\naction = "allow"\npaths = ["**"]\n'
        '[[rule]]\naction = "deny"\nkinds = ["write"]\npaths = ["b"]\n'
    )
    agent = world.serve(*toy.command)
    assert agent.call("write_file", path="a", content="x").ok
    assert "rejected by rule 2" in agent.call("write_file", path="b", content="x").refusal
    world.held(agent, "act")
    assert len(toy.got()) == 1
