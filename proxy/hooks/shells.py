"""A host's shell command. It is not held: what it changed is entered afterwards, with an undo."""

import hashlib
import json
from contextlib import suppress

from proxy.hooks.hosts import Host
from proxy.hooks.own_tools import ToolCall
from proxy.paths import state_folder
from proxy.store.commands import Command, Commands

_IN_BACKGROUND = ("run_in_background", "is_background", "detach")


def before(host: Host, call: ToolCall) -> None:
    from proxy.gate import upkeep
    from proxy.gate.outside import checkpoints, entries, lineage
    from proxy.hooks.hooking import conversation

    gate = upkeep.open_gate(lambda _: None)
    commands = Commands(gate.home)
    lineage.running(commands)
    with conversation(gate, host, call) as session:
        (root,) = session.agent.roots
        command = Command(host.name, *lineage.host_process(f" hook {host.name}"), root)
        commands.put(_key(call), command)
        with suppress(checkpoints.NotCovered):  # `writegate checkpoints` says why
            since = entries.before_command(gate, root, session.task.id)
            commands.put(_key(call), command._replace(since=since))


def after(host: Host, call: ToolCall) -> str:
    """Returns any news for the agent."""
    from proxy.gate.gate import Gate
    from proxy.gate.outside import checkpoints, entries
    from proxy.hooks.hooking import conversation, news

    gate = Gate()
    command = Commands(gate.home).get(_key(call))
    forget(call)
    with conversation(gate, host, call) as session:
        if command and command.since is not None:
            text, task = str(call.arguments.get("command")), session.task.id
            with suppress(checkpoints.NotCovered):
                entries.after_command(gate, command.root, command.since, text, task, host.name)
        return news(session)


def forget(call: ToolCall) -> None:
    """It has ended, or was refused. Nothing reports the end of one in the background."""
    goes_on = any(map(call.arguments.get, _IN_BACKGROUND)) or call.arguments.get("mode") == "async"
    if not goes_on:
        Commands(state_folder()).remove(_key(call))


def _key(call: ToolCall) -> str:
    which = call.message.get("tool_use_id") or call.arguments.get("command")
    return hashlib.sha256(json.dumps([call.host, call.conversation, which]).encode()).hexdigest()
