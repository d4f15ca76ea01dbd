"""A host's shell command. It is not held: what it changed is entered afterwards, with an undo.

The gate is imported only when there is something to enter or to tell.
"""

import hashlib
import json
import os
from contextlib import suppress

from proxy.errors import EXPECTED
from proxy.gate.outside import lineage
from proxy.hooks.hosts import Host
from proxy.hooks.own_tools import ToolCall
from proxy.paths import state_folder
from proxy.store.commands import Command, Commands
from proxy.store.lulls import Lull, Lulls

_IN_BACKGROUND = ("run_in_background", "is_background", "detach")


def before(host: Host, call: ToolCall) -> None:
    commands, process = Commands(state_folder()), lineage.host_process(f" hook {host.name}")
    lineage.running(commands)
    if lull := _lull(call):
        commands.put(_key(call), Command(host.name, *process, lull.root, lull.version))
        return
    from proxy.gate import upkeep
    from proxy.gate.outside import checkpoints, entries
    from proxy.hooks.hooking import conversation

    gate, since = upkeep.open_gate(lambda _: None), None
    with conversation(gate, host, call) as session:
        (root,), task = session.agent.roots, session.task.id
        commands.put(_key(call), Command(host.name, *process, root))
        with suppress(checkpoints.NotCovered):  # `writegate checkpoints` says why
            since = entries.before_command(gate, root, task)
    if since is None:
        return
    # Nothing that comes later is missed: it ends the lull, and is taken for the command's.
    version = gate.db.version()
    commands.put(_key(call), Command(host.name, *process, root, version))
    base, saved = gate.checkpoints.baseline(root), gate.checkpoints.latest(root)
    if base and saved and base.tree == saved.tree and not gate.reviews.has_letters(task):
        cache = gate.checkpoints.archive(root).cache.path
        Lulls(gate.home).put(_place(call), Lull(root, version, cache, base.mode, base.tree))


def after(host: Host, call: ToolCall) -> str:
    """Returns any news for the agent."""
    command = Commands(state_folder()).get(_key(call))
    forget(call)
    if command and (lull := _lull(call)) and _began_in(lull, command):
        return ""
    from proxy.gate.gate import Gate
    from proxy.gate.outside import checkpoints, entries
    from proxy.hooks.hooking import conversation, news

    gate = Gate()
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


def _lull(call: ToolCall) -> Lull | None:
    """The conversation's last lull, if neither the store nor its root has changed since."""
    if not (lull := Lulls(state_folder()).get(_place(call))):
        return None
    from proxy.change.trees import Why
    from proxy.disk.scan import Coverage, scan
    from proxy.store.scan_cache import ScanCache

    if not (last := ScanCache(lull.cache).load()):
        return None

    def was_hidden(path: str, _: bool) -> bool:
        return (entry := last.at(path)) is not None and entry.why is Why.HIDDEN

    # It reads no file: one that it would have to read is a change.
    coverage = Coverage(None, was_hidden, last.filter_key, git_settings=True, most_read=0)
    with suppress(*EXPECTED):
        top = scan(lull.root, last, coverage).top
        return lull if top and (top.mode, top.content.hex()) == (lull.mode, lull.tree) else None
    return None


def _began_in(lull: Lull, command: Command) -> bool:
    return (command.root, command.since) == (lull.root, lull.version)


def _key(call: ToolCall) -> str:
    return _digest(call, call.message.get("tool_use_id") or call.arguments.get("command"))


def _place(call: ToolCall) -> str:
    return _digest(call, os.path.realpath(call.cwd))


def _digest(call: ToolCall, which: object) -> str:
    return hashlib.sha256(json.dumps([call.host, call.conversation, which]).encode()).hexdigest()
