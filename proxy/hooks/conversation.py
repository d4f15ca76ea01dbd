"""The session that a hook opens for the agent's conversation."""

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
    """The agent's session id makes all its calls one task."""
    root = events.root_of(agent, call)
    record = Agent(name=agent.name, roots=(root,), wraps=agent.name, unconfined=True)
    # A staged change would tell the agent to go ahead with what nobody has seen.
    session = Session(gate, record, {"stage": False}, way="hook", conversation=call.conversation)
    with closing(session):
        yield session


def news(session: Session) -> str:
    session.scope()
    return session.news()
