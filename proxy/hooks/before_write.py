"""Holding a write by an agent's own tool until the change is decided."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from proxy.agents.client_config import Json
from proxy.agents.spec import AgentSpec
from proxy.agents.tools.tool_call import ToolCall
from proxy.change.deciders import Authority
from proxy.change.nodes import File
from proxy.change.records import Change
from proxy.change.states import with_state
from proxy.disk.files import DISK, read
from proxy.disk.scope import Scope
from proxy.gate import decisions, forwarded, startup
from proxy.hooks.conversation import conversation, news
from proxy.hooks.predict import PredictedWrite, paths_of
from proxy.queue.state import Gate
from proxy.review import agent_messages
from proxy.system import case_folding
from proxy.util.errors import EXPECTED, Refusal

_POLL_SECONDS = 0.02


def hold(agent: AgentSpec, call: ToolCall, give_up: Callable[[], str]) -> Json:
    """The agent's answer. `give_up` gives the reason once there is one to wait no longer."""
    gate, is_abandoned = startup.open_gate(lambda _: None), call.file_tools.abandonment(call)

    def reason_to_stop() -> str:
        return give_up() or "The agent was stopped." * is_abandoned()

    with conversation(gate, agent, call) as session:
        forecast = PredictedWrite.of(call, partial(_content, session.scope()))
        intent, marks = forecast.intent(), forecast.marks()
        change = session.propose(call.tool, intent, forwarded=True, marks=marks)
        if not change.id and marks:  # what the agent might make of it, nobody would see
            raise Refusal("The file already holds this.")
        if not change.id:
            return agent.verdict(True, "It changes nothing.")
        try:
            change = _turn(gate, change, reason_to_stop)
            if change.state == "running" and not _as_shown(session.scope(), forecast.call, change):
                reason = "The file changed while this waited. Read it again, and repeat the call."
                change = gate.changes.put(with_state(change, "failed", reason=reason))
        except BaseException:
            with suppress(*EXPECTED):
                decisions.withdraw(gate, change.id, "The hook that held it failed.")
            raise
        if change.state == "running":
            arguments = forecast.call.arguments if forecast.call != call else None
            return agent.verdict(True, f"Approved in Writegate, as change {change.id}.", arguments)
        session.heard(change)
        told = [agent_messages.ending(change), "Do not work around it.", news(session)]
    if change.state == "withdrawn" and not gate.presence.console_is_open():
        told.append(agent_messages.NO_CONSOLE)
    return agent.verdict(False, "\n".join(filter(None, told)))


def is_approved(agent: AgentSpec, call: ToolCall) -> bool:
    """Whether the agent's own prompt about this call would be the second question."""
    gate = Gate()
    task = gate.tasks.of_conversation(agent.name, call.conversation)
    paths = {*map(case_folding.real, paths_of(call))}
    return any(
        paths <= {*entry.paths}
        and (entry.decided_by.authority is Authority.PERSON or not entry.warnings)
        for entry in (gate.changes.of_task(task.id, ["running"]) if task else ())
    )


def _content(scope: Scope, asked: str) -> bytes | None:
    """What the file holds now, if this agent may touch it."""
    if (path := scope.resolve_readable(asked)) != case_folding.real(asked):
        raise Refusal(f"{asked!a} does not exist, and looks just like {path!a}, which does.")
    found = DISK.leaf(path)
    if not isinstance(found, File):
        return None
    scope.check_size(found.size, path)
    return read(found)


def _turn(gate: Gate, change: Change, give_up: Callable[[], str]) -> Change:
    """Wait until the agent may write the change, or never will."""
    while (entry := gate.changes.entry(change.id)).state in ("pending", "approved"):
        if entry.put_back:  # It was rejected between two looks, and is no longer the agent's.
            break
        if entry.state == "approved":
            forwarded.settle_abandoned(gate, hurried=change.task)
            if forwarded.begin(gate, change.id).state == "running":
                break
        if reason := give_up():
            decisions.withdraw(gate, change.id, reason)
        else:
            time.sleep(_POLL_SECONDS)
    return gate.changes.get(change.id)


def _as_shown(scope: Scope, call: ToolCall, change: Change) -> bool:
    """Whether the agent, starting from the files as they are now, gets to the approved bytes."""
    with suppress(Refusal):
        forecast = PredictedWrite.of(call, partial(_content, scope))
        return forecast.call == call and forecast.is_as(change.plan)
    return False
