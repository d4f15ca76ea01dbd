"""Record what an agent's own tool wrote, once the agent reports the end of the call."""

from contextlib import suppress
from functools import partial
from itertools import islice

from proxy.agents.spec import AgentSpec
from proxy.agents.tools.tool_call import ToolCall
from proxy.change.nodes import File
from proxy.change.plans import Put
from proxy.change.records import Change
from proxy.change.states import with_state
from proxy.disk.files import DISK, read
from proxy.gate import forwarded
from proxy.hooks import events
from proxy.hooks.conversation import conversation, take_messages
from proxy.hooks.predict import PredictedWrite, paths_of
from proxy.queue.state import Gate
from proxy.system import case_folding
from proxy.util.errors import EXPECTED, Refusal

_MOST_CHANGES_SEARCHED = 200
_STATES_AFTER_APPROVAL = ("running", "applied", "failed")


def record(agent: AgentSpec, call: ToolCall) -> str:
    """Record the write. Return how it differs from what was approved, and any unread messages."""
    # `open_gate` is not used, because its clean-up could close the change before the result is
    # known.
    gate, note = Gate(), ""
    with gate.exclusive():
        if change := _change_of(gate, agent, call):
            if change.state == "failed" and _is_on_disk(change):
                # The agent's own prompt delayed the write for so long that the change was given up.
                gate.changes.put(with_state(change, "running", reason=""))
            note = forwarded.finish(gate, change.id, events.error_in(call.message)).note
    if not call.conversation:
        return note
    with conversation(gate, agent, call) as session:
        return "\n".join(filter(None, [note, take_messages(session)]))


def close_refused(agent: AgentSpec, calls: list[ToolCall]) -> None:
    """Close the changes of the calls in a batch that the agent itself refused to run.

    Every call that ran has been reported by now, so a change that is still running was refused.
    """
    gate = Gate()
    with gate.exclusive():
        for call in calls:
            if (change := _change_of(gate, agent, call)) and change.state == "running":
                response = str(call.message.get("tool_response"))[:500]
                forwarded.give_up(gate, change.id, f"{agent.name} did not write it: {response}")


def _change_of(gate: Gate, agent: AgentSpec, call: ToolCall) -> Change | None:
    """Find the change that a reported call belongs to.

    A report carries no change id, and may arrive after the next change to its file has begun.
    """
    try:
        key, running = (agent.name, call.tool, {*map(case_folding.real, paths_of(call))}), None
    except Refusal:
        return None  # A call whose paths are refused was never approved.
    for entry in islice(gate.changes.newest_first(), _MOST_CHANGES_SEARCHED):
        if (
            entry.agent,
            entry.tool,
            {*entry.paths},
        ) != key or entry.state not in _STATES_AFTER_APPROVAL:
            continue
        change = gate.changes.get(entry.id)
        with suppress(*EXPECTED):
            if entry.decided_by and PredictedWrite.of(
                call, partial(_content_before, change)
            ).matches_plan(change.plan):
                return change
        running = change if entry.state == "running" else running
    return running  # The person may have altered the call at the agent's own prompt.


def _content_before(change: Change, asked: str) -> bytes | None:
    path = case_folding.real(asked)
    olds = (step.old for step in change.plan.steps if isinstance(step, Put) and step.path == path)
    return read(old) if isinstance(old := next(olds, None), File) else None


def _is_on_disk(change: Change) -> bool:
    steps = change.plan.main_steps
    return all(isinstance(step, Put) and DISK.node(step.path) == step.new for step in steps)
