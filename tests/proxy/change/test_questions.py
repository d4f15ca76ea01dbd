"""A new kind of question is one class and its stored names. The rest of the product follows."""

from dataclasses import dataclass

import pytest

from console.diff.document import document
from proxy.change import questions
from proxy.change.kinds import Kind
from proxy.change.questions import Permission, Question, Wording
from proxy.gate import access, bulk, decisions
from proxy.review import agent_messages
from proxy.store import codec
from proxy.util.errors import Refusal
from tests.support.desk import Desk


@dataclass(frozen=True)
class Visit(Question):
    """A question that the product has never heard of. It borrows an existing stored kind."""

    folder: str

    kind = Kind.READ

    def wording(self, agent, tool):
        return Wording(f"{agent} wants to visit", consequence="It would look around.")

    def permission(self, paths):
        return Permission(revealed=paths)

    def resolved_paths(self, scope):
        return (scope.resolve(self.folder),)


@pytest.fixture(autouse=True)
def _known(monkeypatch):
    monkeypatch.setitem(questions._TYPES, Visit.kind, Visit)
    monkeypatch.setitem(codec.CLASSES, "Visit", Visit)
    monkeypatch.setitem(codec._NAMES, Visit, "Visit")


def test_a_new_question_is_queued_worded_and_approved(world):
    desk = Desk(world, stage=True)
    asked = world.gate.changes.get(desk.propose(Visit("docs")).id)
    assert (asked.intent, asked.state, asked.staged) == (Visit("docs"), "pending", False)
    path = str(world.root / "docs")
    shown = [note.text for note in document(asked)]
    assert shown == ["tester wants to visit", f"  {path}", "It would look around."]

    approved = world.approve(asked.id)
    assert world.gate.agents.get(asked.agent_id).revealed == (path,)
    assert agent_messages.outcome_message(approved) == f"Change 1 (read {path}) was approved."


def test_no_grant_answers_a_new_question(world):
    desk = Desk(world)
    first = desk.propose(Visit("docs"))
    access.grant(world.gate, first.agent_id, str(world.root))
    assert desk.propose(Visit("src")).state == "pending"


def test_a_new_question_fails_once_its_agent_has_gone(world):
    desk = Desk(world)
    number = desk.propose(Visit("docs")).id
    desk.session.close()
    with pytest.raises(Refusal, match="The agent that asked has gone"):
        decisions.approve(world.gate, {number: 1}, "test")


@pytest.mark.parametrize("policy", bulk.BulkPolicy)
def test_no_bulk_approval_answers_a_new_question(world, policy):
    Desk(world).propose(Visit("docs"))
    (entry,) = world.queue()
    batch = bulk.split_by_policy([[entry]], policy)
    assert (batch.ready, batch.obstacles) == ([], {entry: bulk.Obstacle.QUESTION})
