"""What is recorded of a change that another program writes."""

import os

import pytest

from proxy.change.intents import Delete, Edit, Move, Write
from proxy.change.nodes import File
from proxy.change.records import Agent
from proxy.change.text.replacement import Replacement
from proxy.gate import forwarded
from proxy.gate.session import Session
from tests.support.world import edit


@pytest.fixture
def session(world):
    world.write({"a": "old", "d/x": "x", "d/y": "y"})
    return Session(world.gate, Agent(name="other", roots=(str(world.root),)), {})


def begun(world, session, intent):
    number = session.propose("tool", intent, forwarded=True).id
    world.approve(number)
    return forwarded.begin(world.gate, number)


def test_changes_to_one_path_take_turns(world, session):
    first = begun(world, session, Write("a", File.of(b"1")))
    second = begun(world, session, Write("a", File.of(b"2")))
    assert (first.state, second.state) == ("running", "approved")
    world.write({"a": "1"})
    assert forwarded.finish(world.gate, first.id).note == ""
    second = forwarded.begin(world.gate, second.id)
    assert (second.state, second.stale) == ("pending", True)


def capitalise(word):
    return Edit("a", (Replacement(word, word.upper()),))


@pytest.mark.parametrize("written_so_far", ["", "ONE\ntwo\n"], ids=["truncated", "whole"])
def test_a_write_under_way_does_not_spoil_the_next_change(world, session, written_so_far):
    world.write({"a": "one\ntwo\n"})
    second = session.propose("tool", capitalise("two"), forwarded=True)
    first = begun(world, session, capitalise("one"))
    world.write({"a": written_so_far})
    world.cli("approve", second.id)
    world.write({"a": "ONE\ntwo\n"})
    forwarded.finish(world.gate, first.id)
    second = forwarded.begin(world.gate, second.id)
    assert (second.state, second.plan.rewrite[1]) == ("running", File.of(b"ONE\nTWO\n"))


@pytest.mark.parametrize("stage", [False, True])
@pytest.mark.parametrize("written_so_far", ["", "one\ntwo\n"], ids=["truncated", "not begun"])
def test_the_gates_own_write_waits_for_a_write_under_way(world, session, stage, written_so_far):
    world.write({"a": "one\ntwo\n"})
    own = Session(world.gate, Agent(name="own", roots=(str(world.root),)), {"stage": stage})
    second = own.propose("tool", capitalise("two"))
    first = begun(world, session, capitalise("one"))
    world.write({"a": written_so_far})
    cause = f"Another program is still writing change {first.id}"
    assert f"still pending. {cause}" in world.cli("approve", second.id, status=1).stderr
    assert cause in world.cli("export", second.id, status=1).stderr
    assert world.read("a") == written_so_far.encode()
    world.write({"a": "ONE\ntwo\n"})
    forwarded.finish(world.gate, first.id)
    world.cli("approve", second.id)
    assert world.read("a") == b"ONE\nTWO\n"


def test_no_rule_and_no_undo_writes_during_a_write_under_way(world, session, agent):
    world.approved(agent, "write_file", path="a", content="one\ntwo\n")
    first = begun(world, session, capitalise("one"))
    world.configure('[[rule]]\naction = "allow"\npaths = ["**"]\n')
    cause = f"Another program is still writing change {first.id}"
    assert cause in agent.call("edit_file", path="a", edits=edit("two", "TWO")).refusal
    assert cause in world.cli("undo", 1, status=1).stderr
    assert world.read("a") == b"one\ntwo\n"
    assert agent.call("write_file", path="elsewhere", content="x").ok
    # A hook ends before its client writes, and the client may never report the write.
    session.close()
    world.write({"a": "ONE\ntwo\n"})
    assert agent.call("edit_file", path="a", edits=edit("two", "TWO")).ok
    assert world.read("a") == b"ONE\nTWO\n"


def test_a_delete_that_stopped_half_way_is_told_and_can_be_undone(world, session):
    change = begun(world, session, Delete("d", recursive=True))
    (world.root / "d/x").unlink()
    change = forwarded.finish(world.gate, change.id, "disk error")
    assert (change.state, change.reason) == ("applied", "disk error")
    assert "differs from what was shown" in change.note
    world.cli("undo", change.id)
    assert (world.read("d/x"), world.read("d/y")) == (b"x", b"y")


def test_a_move_that_did_not_happen_has_failed(world, session):
    change = begun(world, session, Move("a", "b"))
    assert forwarded.finish(world.gate, change.id).state == "failed"


def test_a_result_that_cannot_be_looked_at_still_ends_the_change(world, session):
    change = begun(world, session, Write("d/x", File.of(b"1")))
    os.rename(world.root / "d", world.root / "e")
    os.symlink("d", world.root / "d")  # a loop
    change = forwarded.finish(world.gate, change.id)
    assert change.state == "applied"
    assert "could not be compared" in change.note


def test_what_was_written_for_an_owner_that_has_ended_is_recorded(world, session):
    change = begun(world, session, Write("a", File.of(b"new")))
    session.close()
    forwarded.settle_abandoned(world.gate)
    assert world.gate.changes.entry(change.id).state == "running"
    world.write({"a": "new"})
    forwarded.settle_abandoned(world.gate)
    assert world.gate.changes.entry(change.id).state == "applied"
