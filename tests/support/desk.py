"""An agent and a person in the test's own process, where starting a proxy for each is too slow."""

from proxy.change import intents
from proxy.change.nodes import File
from proxy.change.records import Agent
from proxy.gate.session import Session
from proxy.history import undo_applied
from proxy.util.errors import Refusal
from tests.support.world import snapshot


class Desk:
    def __init__(self, world, *, stage=False):
        self.world, agent = world, Agent(name="tester", roots=(str(world.root),))
        self.session = Session(world.gate, agent, {"stage": stage})

    def propose(self, intent):
        return self.session.propose("test", intent)

    def is_denied(self, intent):
        """By a rule, for what it would read or for what it would change."""
        try:
            return self.propose(intent).state == "rejected"
        except Refusal as refusal:
            assert "denies read access" in str(refusal)
            return True

    def approve_all(self):
        return self.world.approve(*(entry.id for entry in self.world.queue()))

    def apply(self, *asked):
        for intent in asked:
            self.propose(intent)
        return self.approve_all()

    def undo(self, change):
        return undo_applied.undo(self.world.gate, [change.id], "test")

    @property
    def files(self):
        """Each file by the name that its folder lists, with its text."""
        found = snapshot(self.world.root).items()
        return {name: data.decode() for name, (_, data) in found if isinstance(data, bytes)}


def write(path, text="new"):
    return intents.Write(path, File.of(text.encode()))
