"""Hold a write by an agent's own tool until the change is decided."""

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
from proxy.hooks.conversation import conversation, take_messages
from proxy.hooks.predict import PredictedWrite, paths_of
from proxy.queue.state import Gate
from proxy.review import agent_messages
from proxy.system import case_folding
from proxy.util.errors import EXPECTED, Refusal

_POLL_SECONDS = 0.02


def hold(agent: AgentSpec, call: ToolCall, give_up: Callable[[], str]) -> Json:
    """Propose the write, wait for the decision, and return the hook's answer to the agent.

    `give_up` returns a reason as soon as there is one to stop waiting, and "" until then.
    """
    gate, is_abandoned = startup.open_gate(lambda _: None), call.file_tools.cancellation_check(call)

    def reason_to_stop() -> str:
        if reason := give_up():
            return reason
        return "The agent was stopped." if is_abandoned() else ""

    with conversation(gate, agent, call) as session:
        prediction = PredictedWrite.of(call, partial(_current_content, session.scope()))
        intent, marks = prediction.intent(), prediction.marks()
        change = session.propose(call.tool, intent, forwarded=True, marks=marks)
        # The prediction is uncertain, and nobody would review what the agent really writes.
        if not change.id and marks:
            raise Refusal("The file already holds this.")
        if not change.id:
            return agent.verdict(True, "It changes nothing.")
        try:
            change = _wait_for_turn(gate, change, reason_to_stop)
            if change.state == "running" and not _is_as_shown(
                session.scope(), prediction.call, change
            ):
                reason = "The file changed while this waited. Read it again, and repeat the call."
                change = gate.changes.put(with_state(change, "failed", reason=reason))
        except BaseException:
            with suppress(*EXPECTED):
                decisions.withdraw(gate, change.id, "The hook that held it failed.")
            raise
        if change.state == "running":
            arguments = prediction.call.arguments if prediction.call != call else None
            return agent.verdict(True, f"Approved in Writegate, as change {change.id}.", arguments)
        session.mark_outcome_known(change)
        messages = [
            agent_messages.outcome_message(change),
            "Do not work around it.",
            take_messages(session),
        ]
    if change.state == "withdrawn" and not gate.presence.console_is_open():
        messages.append(agent_messages.NO_CONSOLE)
    return agent.verdict(False, "\n".join(filter(None, messages)))


def is_approved(agent: AgentSpec, call: ToolCall) -> bool:
    """Return True if Writegate has approved this call, so that the agent need not ask again."""
    gate = Gate()
    task = gate.tasks.of_conversation(agent.name, call.conversation)
    paths = {*map(case_folding.real, paths_of(call))}
    return any(
        paths <= {*entry.paths}
        and (entry.decided_by.authority is Authority.PERSON or not entry.warnings)
        for entry in (gate.changes.of_task(task.id, ["running"]) if task else ())
    )


def _current_content(scope: Scope, asked: str) -> bytes | None:
    """Return the file's content, or None if there is no file. Refuse a forbidden path."""
    if (path := scope.resolve_readable(asked)) != case_folding.real(asked):
        raise Refusal(f"{asked!a} does not exist, and looks just like {path!a}, which does.")
    found = DISK.leaf(path)
    if not isinstance(found, File):
        return None
    scope.check_size(found.size, path)
    return read(found)


def _wait_for_turn(gate: Gate, change: Change, give_up: Callable[[], str]) -> Change:
    """Wait until the agent may write the change, or until the change is no longer the agent's."""
    while (entry := gate.changes.entry(change.id)).state in ("pending", "approved"):
        # The change was rejected and put back between two polls, so this call no longer owns it.
        if entry.put_back:
            break
        if entry.state == "approved":
            forwarded.settle_abandoned(gate, task_moved_on=change.task)
            if forwarded.begin(gate, change.id).state == "running":
                break
        if reason := give_up():
            decisions.withdraw(gate, change.id, reason)
        else:
            time.sleep(_POLL_SECONDS)
    return gate.changes.get(change.id)


def _is_as_shown(scope: Scope, call: ToolCall, change: Change) -> bool:
    """Return True if the call, run on the files as they are now, writes the approved bytes."""
    with suppress(Refusal):
        prediction = PredictedWrite.of(call, partial(_current_content, scope))
        return prediction.call == call and prediction.matches_plan(change.plan)
    return False
