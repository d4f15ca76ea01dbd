"""Hunks, the person's own edits, and conflicts."""

import pytest

from proxy.gate import edit_proposal
from proxy.plan.summary import MARKERS, OUTDATED
from proxy.util.errors import Refusal
from tests.support.world import edit, numbered

THREE_HUNKS = numbered(40, l2="first", l20="second", l38="third")


@pytest.fixture
def proposed(world, agent):
    world.write({"a.txt": numbered(40)})
    return world.held(agent, "write_file", path="a.txt", content=THREE_HUNKS)[1]


def test_chosen_hunks_are_written_and_the_agent_sees_what_was_left_out(world, proposed):
    assert world.cli("show", 1).stdout.count("\n@@ ") == 3
    world.cli("approve", 1, "--hunks", "3,1")
    assert world.read("a.txt").decode() == numbered(40, l2="first", l38="third")
    reply = proposed.reply().text
    assert "2 of 3 hunks" in reply
    assert "+second" in reply
    assert "+first" not in reply
    (entry,) = world.json("log")
    assert (entry["added"], "second" in entry["diff"]) == (2, False)


@pytest.mark.parametrize(("hunks", "status"), [("4", 1), ("0", 1), ("", 1), ("x", 2)])
def test_a_bad_choice_of_hunks_leaves_the_change_waiting(world, proposed, hunks, status):
    world.cli("approve", 1, "--hunks", hunks, status=status)
    assert world.read("a.txt").decode() == numbered(40)
    assert len(world.queue()) == 1


def test_an_edited_proposal_needs_its_own_approval_and_the_agent_is_told(world, proposed):
    mine = THREE_HUNKS.replace("second", "mine")
    edit_proposal.revise(world.gate, world.gate.changes.get(1), mine.encode())
    assert "was edited" in world.cli("approve", 1, status=1).stderr
    assert "+mine" in world.cli("show", 1).stdout
    assert world.read("a.txt").decode() == numbered(40)
    world.cli("approve", 1, "--revision", 2)
    assert world.read("a.txt").decode() == mine
    assert "The person edited it" in proposed.reply().text
    assert "-second\n+mine" in proposed.reply().text


def test_editing_everything_away_is_refused(world, proposed):
    with pytest.raises(Refusal, match="Reject the change instead"):
        edit_proposal.revise(world.gate, world.gate.changes.get(1), numbered(40).encode())


def test_a_stale_write_is_offered_merged(world, proposed):
    world.write({"a.txt": numbered(40, l10="mine")})
    assert "mine" not in world.cli("show", 1).stdout
    world.cli("approve", 1, "--revision", 2)
    assert world.read("a.txt").decode() == THREE_HUNKS.replace("line 10", "mine")
    assert "merged with changes on disk" in proposed.reply().text
    assert "+mine" in proposed.reply().text


def test_a_conflict_shows_both_sides_and_spares_the_persons_other_work(world, proposed):
    world.write({"a.txt": numbered(40, l10="mine", l20="also mine")})
    shown = world.cli("show", 1)
    assert "conflict" in shown.stderr
    assert "-also mine\n+second\n" in shown.stdout
    assert "-mine" not in shown.stdout
    both = "<<<<<<< on disk\nalso mine\n=======\nsecond\n>>>>>>> proposed"
    draft = edit_proposal.text_to_edit(change := world.gate.changes.get(1))
    assert draft.decode() == numbered(40, l2="first", l10="mine", l20=both, l38="third")
    assert MARKERS in edit_proposal.revise(world.gate, change, draft).warnings
    settled = draft.replace(both.encode(), b"settled")
    change = edit_proposal.revise(world.gate, world.gate.changes.get(1), settled)
    assert not (change.conflict or change.warnings)
    world.approve(1)
    assert world.read("a.txt") == settled


def test_a_change_on_disk_while_the_person_edits_is_not_lost(world, proposed):
    shown = world.gate.changes.get(1)
    world.write({"a.txt": numbered(40, l10="meanwhile")})
    edit_proposal.revise(world.gate, shown, numbered(40, l2="edited").encode())
    world.cli("approve", 1, "--revision", 2, status=1)
    world.approve(1)
    assert world.read("a.txt").decode() == numbered(40, l2="edited", l10="meanwhile")


def test_a_write_over_what_the_agent_has_not_read_is_marked(world, agent):
    def warnings():
        number, _ = world.held(agent, "write_file", path="a.txt", content=f"v{len(seen)}\n")
        seen.append(world.gate.changes.entry(number).warnings)
        return number

    seen = []
    world.write({"a.txt": "one\n"})
    agent.call("read_text_file", path="a.txt")
    world.cli("reject", warnings())
    world.write({"a.txt": "one, and the person's\n"})
    world.cli("reject", warnings())
    agent.call("read_text_file", path="a.txt")
    assert world.approved(agent, "edit_file", path="a.txt", edits=edit("one", "two")).ok
    warnings()
    assert seen == [(), (OUTDATED,), ()]


def test_hunks_that_have_grown_together_need_a_new_approval(world, agent):
    world.write({"a.txt": numbered(40)})
    edits = [*edit("line 10\n", "ten\n"), *edit("line 18\n", "eighteen\n")]
    world.held(agent, "edit_file", path="a.txt", edits=edits)
    world.write({"a.txt": numbered(40).replace("line 14\n", "")})
    assert "stale" in world.cli("approve", 1, "--hunks", "1", status=1).stderr


def test_the_agent_is_told_of_an_edit_that_the_disk_already_holds(world, proposed):
    mine = THREE_HUNKS.replace("second", "mine")
    edit_proposal.revise(world.gate, world.gate.changes.get(1), mine.encode())
    world.write({"a.txt": mine})
    world.approve(1)
    assert "-second\n+mine" in proposed.reply().text


def test_a_patch_names_only_the_folders_that_git_would_not_make(world, agent):
    world.held(agent, "write_file", path="x/y/new.txt", content="new\n")
    world.held(agent, "create_directory", path="p/q")
    assert "#" not in world.cli("show", 1).stdout
    assert world.cli("show", 2).stdout.count("# Not in this patch") == 1
