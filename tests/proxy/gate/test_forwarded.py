"""What is recorded of a change that another program writes."""

import os
from dataclasses import replace

import pytest

from proxy.change.intents import Delete, Edit, Move, Write
from proxy.change.nodes import File
from proxy.change.records import Agent
from proxy.change.text.replacement import Replacement
from proxy.gate import forwarded
from proxy.gate.session import Session
from tests.support.stepped_run import stepped
from tests.support.world import edit, numbered

ALLOW_ALL = '[[rule]]\naction = "allow"\npaths = ["**"]\n'


def session_in(world, root):
    return Session(world.gate, Agent(name="other", roots=(str(root),)), {})


@pytest.fixture
def session(world):
    world.write({"a": "old", "d/x": "x", "d/y": "y"})
    return session_in(world, world.root)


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


@pytest.mark.parametrize("flags", [(), ("--stage",)], ids=["held", "staged"])
def test_no_rule_and_no_undo_writes_during_a_write_under_way(world, session, flags):
    world.write({"a": "one\n"})
    world.approve(session.propose("tool", Write("a", File.of(b"one\ntwo\n"))).id)
    first = begun(world, session, capitalise("one"))
    world.configure(ALLOW_ALL)
    agent = world.serve(*flags)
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


@pytest.mark.parametrize(
    "written_so_far", ["", "one\ntwo\nthree\n"], ids=["truncated", "not begun"]
)
def test_a_rejection_during_a_write_under_way_reaches_what_the_agent_reads(
    world, session, written_so_far
):
    world.write({"a": "one\ntwo\nthree\n"})
    agent = world.serve("--stage")
    agent.call("edit_file", path="a", edits=edit("two", "rejected"))
    agent.call("edit_file", path="a", edits=edit("three", "THREE"))
    write = begun(world, session, capitalise("one"))
    world.write({"a": written_so_far})
    world.cli("reject", 1)
    world.write({"a": "one\ntwo\nthree\n"})
    forwarded.give_up(world.gate, write.id, "It wrote nothing.")
    assert "one\ntwo\nTHREE\n" in agent.call("read_text_file", path="a").text


def test_a_half_written_file_does_not_pass_for_a_staged_edit(world, session):
    world.write({"a": "one\n" + numbered(5) + "last\n"})
    agent = world.serve("--stage")
    agent.call("edit_file", path="a", edits=edit("last\n", ""))
    write = begun(world, session, capitalise("one"))
    world.write({"a": "ONE\n" + numbered(5)})
    world.cli("pending")
    world.write({"a": "ONE\n" + numbered(5) + "last\n"})
    forwarded.finish(world.gate, write.id)
    assert agent.call("read_text_file", path="a").text == "ONE\n" + numbered(5)


def test_an_edit_after_a_staged_move_outlasts_a_write_under_way(world, session):
    world.write({"a": "one\ntwo\nthree\n"})
    agent = world.serve("--stage")
    agent.call("move_file", source="a", destination="b")
    agent.call("edit_file", path="b", edits=edit("two", "TWO"))
    agent.call("edit_file", path="b", edits=edit("three", "rejected"))
    write = begun(world, session, capitalise("one"))
    world.write({"a": ""})
    world.cli("reject", 3)
    world.write({"a": "ONE\ntwo\nthree\n"})
    forwarded.finish(world.gate, write.id)
    world.approve(1, 2)
    assert world.read("b") == b"ONE\nTWO\nthree\n"


def test_forwarded_changes_are_not_exported_during_a_write_under_way(world, session):
    world.write({"a": "one\ntwo\nthree\n"})
    write = begun(world, session, capitalise("one"))
    later = [session.propose("tool", capitalise(w), forwarded=True).id for w in ("two", "three")]
    assert f"still writing change {write.id}" in world.cli("export", *later, status=1).stderr
    forwarded.give_up(world.gate, write.id, "It wrote nothing.")
    assert "+TWO\n+THREE\n" in world.cli("export", *later).stdout


def test_no_branch_is_made_during_a_write_under_way(world, project):
    project.commit({"a": "one\n" + numbered(9)})
    project.run("echo run >> a")
    write = begun(world, session_in(world, world.root), capitalise("one"))
    refusal = world.cli("branch", "--task", 1, "topic", status=1).stderr
    assert f"still writing change {write.id}" in refusal
    assert project.sh("git branch --list topic") == ""


def test_a_workspace_gets_a_write_that_it_first_saw_under_way(world):
    with stepped(world, {"a": "one\n" + numbered(9)}) as run:
        run.command("echo run >> a")
        run.settle()
        write = begun(world, session_in(world, run.root), capitalise("one"))
        run.person("sed -i s/one/ONE/ a")
        run.settle()
        forwarded.finish(world.gate, write.id)
        run.settle()
        assert (run.workspace / "a").read_text() == f"ONE\n{numbered(9)}run\n"


@pytest.mark.parametrize("is_abandoned", [False, True])
def test_the_rules_apply_a_run_only_once_no_write_is_under_way(world, is_abandoned):
    with stepped(world, {"a": "one\n" + numbered(9), "b": "b\n"}) as run:
        write = begun(world, session := session_in(world, run.root), capitalise("one"))
        if is_abandoned:
            session.close()
            world.gate.changes.put(replace(write, decided=write.decided - 3600))
        world.configure(ALLOW_ALL)
        run.command("echo run >> a; echo run >> b")
        result = run.end()
        assert (result.allowed, len(run.pending())) == ((2, 0) if is_abandoned else (0, 2))
        assert any("still writing" in remark for remark in result.remarks) != is_abandoned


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
