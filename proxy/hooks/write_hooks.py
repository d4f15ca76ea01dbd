"""One call of a hook: hold the host's write before it happens, or record it afterwards."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import islice

from proxy.agents.client_config import Json
from proxy.agents.spec import Host
from proxy.agents.tools.tool_call import ToolCall
from proxy.change.deciders import Authority
from proxy.change.nodes import File
from proxy.change.plans import Put
from proxy.change.records import Agent, Change
from proxy.change.states import moved
from proxy.disk.files import DISK, read
from proxy.disk.scope import Scope
from proxy.gate import decisions, forwarded, startup
from proxy.gate.session import Session
from proxy.hooks import events
from proxy.hooks.predict import Forecast, paths_of
from proxy.queue.state import Gate
from proxy.review import agent_messages
from proxy.system import case_folding
from proxy.util.errors import EXPECTED, Refusal

_POLL_SECONDS = 0.02
_RECENT = 200
_LET_THROUGH = ("running", "applied", "failed")


@contextmanager
def conversation(gate: Gate, host: Host, call: ToolCall) -> Iterator[Session]:
    """The host's session id makes all its calls one task."""
    root = events.root_of(host, call)
    agent = Agent(name=host.name, roots=(root,), wraps=host.name, unconfined=True)
    # A staged change would tell the host to go ahead with what nobody has seen.
    session = Session(gate, agent, {"stage": False}, way="hook", conversation=call.conversation)
    with closing(session):
        yield session


def before(host: Host, call: ToolCall, give_up: Callable[[], str]) -> Json:
    """The host's answer. `give_up` gives the reason once there is one to wait no longer."""
    gate, is_abandoned = startup.open_gate(lambda _: None), call.tools.abandonment(call)

    def reason_to_stop() -> str:
        return give_up() or "The agent was stopped." * is_abandoned()

    with conversation(gate, host, call) as session:
        forecast = Forecast.of(call, partial(_content, session.scope()))
        intent, marks = forecast.intent(), forecast.marks()
        change = session.propose(call.tool, intent, forwarded=True, marks=marks)
        if not change.id and marks:  # what the host might make of it, nobody would see
            raise Refusal("The file already holds this.")
        if not change.id:
            return host.verdict(True, "It changes nothing.")
        try:
            change = _turn(gate, change, reason_to_stop)
            if change.state == "running" and not _as_shown(session.scope(), forecast.call, change):
                reason = "The file changed while this waited. Read it again, and repeat the call."
                change = gate.changes.put(moved(change, "failed", reason=reason))
        except BaseException:
            with suppress(*EXPECTED):
                decisions.withdraw(gate, change.id, "The hook that held it failed.")
            raise
        if change.state == "running":
            arguments = forecast.call.arguments if forecast.call != call else None
            return host.verdict(True, f"Approved in Writegate, as change {change.id}.", arguments)
        session.heard(change)
        told = [agent_messages.ending(change), "Do not work around it.", news(session)]
    if change.state == "withdrawn" and not gate.presence.console_is_open():
        told.append(agent_messages.NO_CONSOLE)
    return host.verdict(False, "\n".join(filter(None, told)))


def after(host: Host, call: ToolCall, message: Json) -> str:
    """Record what the host wrote. Returns how that differs from what was approved, and any news."""
    gate, note = Gate(), ""  # not tidied, which could close the change before its result is known
    with gate.exclusive():
        if change := _change_of(gate, host, call):
            if change.state == "failed" and _is_on_disk(change):
                # The host's own prompt kept it waiting for so long that it was given up.
                gate.changes.put(moved(change, "running", reason=""))
            note = forwarded.finish(gate, change.id, events.error_in(message)).note
    if not call.conversation:
        return note
    with conversation(gate, host, call) as session:
        return "\n".join(filter(None, [note, news(session)]))


def after_batch(host: Host, calls: list[ToolCall]) -> None:
    """Each call that ran has been reported by now, so the host itself refused the others."""
    gate = Gate()
    with gate.exclusive():
        for call in calls:
            if (change := _change_of(gate, host, call)) and change.state == "running":
                said = str(call.message.get("tool_response"))[:500]
                forwarded.give_up(gate, change.id, f"{host.name} did not write it: {said}")


def is_approved(host: Host, call: ToolCall) -> bool:
    """Whether the host's own prompt about this call would be the second question."""
    gate = Gate()
    task = gate.tasks.of_conversation(host.name, call.conversation)
    paths = {*map(case_folding.real, paths_of(call))}
    return any(
        paths <= {*entry.paths}
        and (entry.decided_by.authority is Authority.PERSON or not entry.warnings)
        for entry in (gate.changes.of_task(task.id, ["running"]) if task else ())
    )


def news(session: Session) -> str:
    session.scope()
    return session.news()


def _change_of(gate: Gate, host: Host, call: ToolCall) -> Change | None:
    """A report has no number, and may come after the next change to its file has begun."""
    try:
        key, running = (host.name, call.tool, {*map(case_folding.real, paths_of(call))}), None
    except Refusal:
        return None  # so it was never let through
    for entry in islice(gate.changes.newest_first(), _RECENT):
        if (entry.agent, entry.tool, {*entry.paths}) != key or entry.state not in _LET_THROUGH:
            continue
        change = gate.changes.get(entry.id)
        with suppress(*EXPECTED):
            if entry.decided_by and Forecast.of(call, partial(_before, change)).is_as(change.plan):
                return change
        running = change if entry.state == "running" else running
    return running  # the person may have altered the call at the host's own prompt


def _content(scope: Scope, asked: str) -> bytes | None:
    """What the file holds now, if this agent may touch it."""
    if (path := scope.resolve_readable(asked)) != case_folding.real(asked):
        raise Refusal(f"{asked!a} does not exist, and looks just like {path!a}, which does.")
    found = DISK.leaf(path)
    if not isinstance(found, File):
        return None
    scope.check_size(found.size, path)
    return read(found)


def _before(change: Change, asked: str) -> bytes | None:
    path = case_folding.real(asked)
    olds = (step.old for step in change.plan.steps if isinstance(step, Put) and step.path == path)
    return read(old) if isinstance(old := next(olds, None), File) else None


def _turn(gate: Gate, change: Change, give_up: Callable[[], str]) -> Change:
    """Wait until the host may write the change, or never will."""
    while (entry := gate.changes.entry(change.id)).state in ("pending", "approved"):
        if entry.put_back:  # It was rejected between two looks, and is no longer the host's.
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
    """Whether the host, starting from the files as they are now, gets to the approved bytes."""
    with suppress(Refusal):
        forecast = Forecast.of(call, partial(_content, scope))
        return forecast.call == call and forecast.is_as(change.plan)
    return False


def _is_on_disk(change: Change) -> bool:
    steps = change.plan.main_steps
    return all(isinstance(step, Put) and DISK.node(step.path) == step.new for step in steps)
