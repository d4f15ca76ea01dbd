import pytest

from proxy.change.intents import Patch
from proxy.change.records import Agent
from proxy.gate.session import Session


@pytest.fixture
def apply(world):
    """Propose a patch, and approve it."""
    session = Session(world.gate, Agent(name="tester", roots=(str(world.root),)), {})

    def apply(text, while_pending=lambda: None):
        if number := session.propose("test", Patch(text)).id:
            while_pending()
            world.approve(number)

    yield apply
    session.close()
