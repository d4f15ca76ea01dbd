"""One call of a hook: hold the host's write before it happens, or record it afterwards."""

import json
import os
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice

from proxy.change.nodes import File
from proxy.change.records import Agent, Change
from proxy.change.text import decode
from proxy.disk.files import DISK, read
from proxy.disk.scope import Scope, real_folder
from proxy.errors import EXPECTED, Refusal
from proxy.gate import deciding, upkeep
from proxy.gate.gate import Gate
from proxy.gate.outside import forwarding
from proxy.gate.session import Session
from proxy.gate.tasks import messages
from proxy.hooks.hosts import Host, Json
from proxy.hooks.own_tools import ToolCall
from proxy.paths import within

_POLL_SECONDS = 0.02
_RECENT = 200
_LET_THROUGH = ("running", "applied", "failed")


def parse(host: Host, payload: bytes) -> tuple[str, ToolCall, Json]:
    try:
        message = json.loads(decode(payload).text)
    except ValueError as error:
        raise Refusal(f"The hook's input is not JSON: {error}.") from None
    match message:
        case {"tool_name": str(tool), "tool_input": dict(arguments), "cwd": str(cwd)}:
            event = str(message.get("hook_event_name", host.before))
            if event not in (host.before, *host.after):
                raise Refusal(f"{event} is not an event of {host.name}'s tools.")
            return event, ToolCall(tool, arguments, cwd), message
    raise Refusal("The hook's input needs tool_name, tool_input and cwd.")


def before(host: Host, call: ToolCall, give_up: Callable[[], str]) -> Json:
    """The host's answer. `give_up` gives the reason once there is one to wait no longer."""
    gate = upkeep.open_gate(lambda _: None)
    agent = Agent(name=host.name, roots=(_root(host, call),), wraps=host.name, unconfined=True)
    # A staged change would tell the host to go ahead with what nobody has seen.
    with closing(Session(gate, agent, {"stage": False})) as session:
        old = _content(session.scope(), call)
        pinned = call.pinned(old)
        change = session.propose(call.tool, pinned.intent(old), forwarded=True)
        if not change.id:
            return host.verdict(True, "It changes nothing.")
        try:
            change = _turn(gate, change, give_up)
            if change.state == "running" and not _as_shown(session.scope(), pinned, change):
                reason = "The file changed while this waited. Read it again, and repeat the call."
                change = gate.changes.put(replace(change, state="failed", reason=reason))
        except BaseException:
            with suppress(*EXPECTED):
                deciding.withdraw(gate, change.id, "The hook that held it failed.")
            raise
    if change.state == "running":
        arguments = pinned.arguments if pinned != call else None
        return host.verdict(True, f"Approved in Writegate, as change {change.id}.", arguments)
    told = [messages.ending(change), "Do not work around it."]
    if change.state == "withdrawn" and not gate.presence.console_is_open():
        told.append(messages.NO_CONSOLE)
    return host.verdict(False, "\n".join(told))


def after(host: Host, call: ToolCall, message: Json) -> str:
    """Record what the host wrote. Returns how that differs from what was approved."""
    gate = Gate()  # not tidied, which could close the change before its result is known
    with gate.exclusive():
        if not (change := _change_of(gate, host, call)):
            return ""
        if change.state == "failed" and DISK.node(call.path) == _written(change):
            # The host's own prompt kept it waiting for so long that it was given up.
            gate.changes.put(replace(change, state="running", reason=""))
        return forwarding.finish(gate, change.id, _error(message)).note


def _change_of(gate: Gate, host: Host, call: ToolCall) -> Change | None:
    """A report has no number, and may come after the next change to its file has begun."""
    key, running = (host.name, call.tool, (call.path,)), None
    for entry in islice(gate.changes.newest_first(), _RECENT):
        if (entry.agent, entry.tool, entry.paths) != key or entry.state not in _LET_THROUGH:
            continue
        change = gate.changes.get(entry.id)
        old = change.plan.rewrite and change.plan.rewrite[0]
        with suppress(*EXPECTED):
            content = read(old) if old else None
            result = File.of(call.pinned(content).result(content))
            if entry.decided_by and result == _written(change):
                return change
        running = change if entry.state == "running" else running
    return running  # the person may have altered the call at the host's own prompt


def _root(host: Host, call: ToolCall) -> str:
    """`cwd` follows the agent's `cd`, which must not lead away from the rules on the project."""
    cwd, project = real_folder(call.cwd), os.environ.get(host.project_variable)
    return top if project and within(cwd, top := os.path.realpath(project)) else cwd


def _content(scope: Scope, call: ToolCall) -> bytes | None:
    """What the file holds now, if this agent may touch it."""
    if (path := scope.resolve_readable(call.path)) != call.path:
        raise Refusal(f"{call.path!a} does not exist, and looks just like {path!a}, which does.")
    found = DISK.leaf(path)
    if not isinstance(found, File):
        return None
    scope.check_size(found.size, path)
    return read(found)


def _turn(gate: Gate, change: Change, give_up: Callable[[], str]) -> Change:
    """Wait until the host may write the change, or never will."""
    while (state := gate.changes.entry(change.id).state) in ("pending", "approved"):
        if state == "approved" and forwarding.begin(gate, change.id).state == "running":
            break
        if reason := give_up():
            deciding.withdraw(gate, change.id, reason)
        else:
            time.sleep(_POLL_SECONDS)
    return gate.changes.get(change.id)


def _as_shown(scope: Scope, call: ToolCall, change: Change) -> bool:
    """Whether the host, starting from the file as it is now, gets to the approved bytes."""
    with suppress(Refusal):
        old = _content(scope, call)
        approved = _written(change) or File.of(old or b"")
        return change.paths == (call.path,) and File.of(call.result(old)) == approved
    return False


def _written(change: Change) -> File | None:
    return change.plan.rewrite[1] if change.plan.rewrite else None


def _error(message: Json) -> str:
    match message:
        case {"error": str(error)} | {"tool_response": {"error": {"message": str(error)}}}:
            return error
        case {"tool_response": {"error": str(error)}}:
            return error
    return ""
