"""Open a session for the conversation that a hook's call belongs to."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from proxy.agents.spec import AgentSpec
from proxy.agents.tools.tool_call import ToolCall
from proxy.change.records import Agent
from proxy.gate.session import Session
from proxy.hooks import events
from proxy.queue.state import Gate


@contextmanager
def conversation(gate: Gate, agent: AgentSpec, call: ToolCall) -> Iterator[Session]:
    """Open a session. All calls with the same conversation id from the agent share one task."""
    root = events.root_of(agent, call)
    record = Agent(name=agent.name, roots=(root,), wraps=agent.name, unconfined=True)
    # Staging is off, because it would tell the agent to write what nobody has reviewed.
    session = Session(gate, record, {"stage": False}, way="hook", conversation=call.conversation)
    with closing(session):
        yield session


def take_messages(session: Session) -> str:
    """Bring the session up to date, and return the agent's unread messages."""
    session.scope()
    return session.take_messages()
