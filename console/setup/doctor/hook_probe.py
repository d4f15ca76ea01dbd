"""Test an installed hook by running it as the agent would, on a write that is then withdrawn."""

import json
import os
import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress

from console.setup.config_file import ClientConfigFile
from console.setup.doctor.server_probe import (
    PROBE_TEXT,
    PROBE_TIMEOUT_SECONDS,
    WITHDRAWN,
    decided_by_rule,
    probe_file,
)
from console.setup.findings import Finding, failure, ok, warning
from console.setup.static_checks import other_queue
from proxy import system
from proxy.agents.spec import DEFAULT_HOLD, GRACE_SECONDS, AgentSpec, InstalledHook, command_line
from proxy.change.deciders import Authority
from proxy.frontend.changes import Bookmark
from proxy.gate import decisions, forwarded
from proxy.queue.state import Gate
from proxy.util.paths import state_folder


def check_hooks(
    agent: AgentSpec, settings: ClientConfigFile, hooks: list[InstalledHook], fix: str
) -> Iterator[Finding]:
    """Check the hooks' settings, and try the first hook that runs before a tool.

    `hooks` must include at least one such hook.
    """
    hook = next(hook for hook in hooks if hook.event == agent.before_event)
    line = command_line(hook.handler)
    if agent.hooks_are_off(settings.data()):
        yield failure("Its hooks are switched off.", f"Switch them on in {settings.path}.")
    if missed := _unmatched_tools(agent, hooks, agent.write_tools):
        yield failure(f"The hook's matcher leaves out {missed}, whose writes are not held.", fix)
    if missed := _unmatched_tools(agent, hooks, agent.recorded_tools):
        text = f"The hook's matcher leaves out {missed}, whose changes are not recorded."
        yield warning(text, fix)
    given = re.search(r"--hold\W+(\d+\.?\d*)", line)
    hold = float(given[1]) if given else DEFAULT_HOLD
    if (limit := agent.timeout_seconds(hook.handler)) <= hold + GRACE_SECONDS:
        text = f"The hook may wait {hold:g} s, and after {limit:g} s the write goes through."
        yield failure(text, fix)
    state = _state_folder_of(line)
    yield from other_queue(state, fix)
    yield _try_hook(agent, line, Gate(state), fix)


def _try_hook(agent: AgentSpec, line: str, gate: Gate, fix: str) -> Finding:
    """Run the hook's command line on a trial write, and report whether the write was held."""
    shell = ["powershell", "-NoProfile", "-Command"] if system.WINDOWS else ["sh", "-c"]
    with (
        tempfile.TemporaryDirectory() as folder,
        probe_file(cwd := os.path.realpath(folder)) as path,
        tempfile.TemporaryFile("w+") as payload,
        tempfile.TemporaryFile("w+", errors="replace") as output,
    ):
        arguments = agent.file_tools.sample(path, PROBE_TEXT)
        call = {"tool_name": agent.write_tools[0], "tool_input": arguments, "cwd": cwd}
        json.dump(call | {"hook_event_name": agent.before_event}, payload)
        payload.seek(0)
        since, deadline = Bookmark(gate), time.monotonic() + PROBE_TIMEOUT_SECONDS
        process = subprocess.Popen(
            [*shell, line], stdin=payload, stdout=output, stderr=output, cwd=cwd
        )
        while process.poll() is None and time.monotonic() < deadline:
            if (entry := since.change_to(path)) and entry.state == "pending":
                decisions.withdraw(gate, entry.id, WITHDRAWN)
            time.sleep(0.02)
        process.kill()
        process.wait()
        output.seek(0)
        reply, entry = output.read().strip(), since.change_to(path)
    if entry and entry.decided_by.authority is Authority.RULES:
        forwarded.finish(gate, entry.id, WITHDRAWN)
        return decided_by_rule(entry, gate)
    if entry and entry.state == "withdrawn" and '"deny"' in reply:
        return ok(f"The hook holds a write (change {entry.id}), and denies it once withdrawn.")
    if '"deny"' in reply and gate.config.current().read_only:
        return ok("The hook denies a write, since config.toml says read-only.")
    return failure(f"The hook did not hold a write: {reply[-500:] or 'it said nothing.'}", fix)


def _unmatched_tools(agent: AgentSpec, hooks: list[InstalledHook], tools: tuple[str, ...]) -> str:
    """Return the names of the tools that the hooks' matchers miss, before or after the call."""
    matchers: dict[str, list[object]] = {}
    for hook in hooks:
        if hook.event in (agent.before_event, *agent.after_events):
            matchers.setdefault(hook.event, []).append(hook.group.get("matcher"))

    def is_hooked(tool: str) -> bool:
        return all(any(_matches(one, tool) for one in of_event) for of_event in matchers.values())

    return ", ".join(tool for tool in tools if not is_hooked(tool))


def _matches(matcher: object, tool: str) -> bool:
    with suppress(re.error):
        return matcher in (None, "*") or bool(re.search(str(matcher), tool))
    return False


def _state_folder_of(line: str) -> str:
    """Return the state folder that the hook's command line uses.

    Unless the line sets WRITEGATE_HOME, the hook inherits a terminal's environment, as this process
    does.
    """
    if given := re.search(r"""WRITEGATE_HOME ?= ?((?:'[^']*'|"[^"]*"|[^\s;'"])+)""", line):
        return os.path.realpath(os.path.expanduser(shlex.split(given[1])[0]))
    return state_folder()
