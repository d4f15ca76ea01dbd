"""What a hook says to each event. The gate is imported only for those that need it."""

import os
from collections.abc import Callable
from contextlib import suppress

from proxy.agents.client_config import Json
from proxy.agents.spec import Host
from proxy.agents.tools.tool_call import ToolCall
from proxy.gate.enclosing_run import Supervisor, supervisor
from proxy.hooks import shell_hooks
from proxy.util.errors import Refusal
from proxy.util.paths import within

# "allow" would skip the host's own prompt, so a tool that we do not hold never gets it.
NO_OPINION: Json = {}


def answer(host: Host, event: str, calls: list[ToolCall], give_up: Callable[[], str]) -> Json:
    writes = [call for call in calls if host.holds(call)]
    commands = [call for call in calls if call.tool in host.recorded]
    if not (writes or commands):
        return NO_OPINION
    if run := supervisor():
        in_copy = all(_is_in_copy(call, run) for call in writes)
        if in_copy or run.has_sandbox:  # with none, a write elsewhere is real, and is held as ever
            return _inside(host, event, run, allow=in_copy and bool(writes))
    if event == host.asking and host.asks_first:
        return host.consent() if writes else NO_OPINION
    if event == host.batch:
        return _after_batch(host, writes, commands)
    if commands:
        return _command(host, event, commands[0])
    from proxy.hooks import write_hooks

    (call,) = writes
    if event == host.asking:
        return host.consent() if write_hooks.is_approved(host, call) else NO_OPINION
    if event == host.before:
        return write_hooks.before(host, call, give_up)
    shell_hooks.forget_parent(call)
    return remark(host, event, write_hooks.after(host, call, call.message))


def _command(host: Host, event: str, call: ToolCall) -> Json:
    if event == host.before:
        shell_hooks.before(host, call)
    return remark(host, event, shell_hooks.after(host, call)) if event in host.after else NO_OPINION


def _after_batch(host: Host, writes: list[ToolCall], commands: list[ToolCall]) -> Json:
    for call in commands:
        shell_hooks.forget(host, call)
    if writes:
        from proxy.hooks import write_hooks

        write_hooks.after_batch(host, writes)
    return NO_OPINION


def remark(host: Host, event: str, text: str) -> Json:
    return host.remark(event, text) if text and event in host.after else NO_OPINION


def _inside(host: Host, event: str, run: Supervisor, *, allow: bool) -> Json:
    """The run reviews whatever is written to its copy, so nothing is held or asked here."""
    if event in host.after:
        return remark(host, event, run.news())
    if allow and event == host.before:
        return host.verdict(True, "Writegate reviews it with the rest of this run.")
    return host.consent() if allow and event == host.asking else NO_OPINION


def _is_in_copy(call: ToolCall, run: Supervisor) -> bool:
    from proxy.hooks.predict import paths_of

    with suppress(Refusal):
        return all(within(os.path.realpath(path), run.root) for path in paths_of(call))
    return False
