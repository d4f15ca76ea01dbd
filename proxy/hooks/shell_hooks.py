"""A host's shell command. It is not held: what it changed is entered afterwards, with an undo.

The gate is imported only when there is something to enter or to tell.
"""

import hashlib
import json
import os
from contextlib import suppress

from proxy.agents.spec import Host
from proxy.agents.tools.tool_call import ToolCall
from proxy.queue import self_approval
from proxy.store.clean_state_cache import Lull, Lulls
from proxy.store.shell_commands import Command, Commands
from proxy.util.errors import EXPECTED
from proxy.util.paths import state_folder

_IN_BACKGROUND = ("run_in_background", "is_background", "detach")


def before(host: Host, call: ToolCall) -> None:
    commands, process = Commands(state_folder()), self_approval.host_process(f" hook {host.name}")
    self_approval.running(commands)
    if lull := _lull(call):
        commands.put(_key(call), Command(host.name, *process, lull.root, lull.version))
        return
    from proxy.checkpoints import capture, outside_changes
    from proxy.gate import startup
    from proxy.hooks.write_hooks import conversation

    gate, since = startup.open_gate(lambda _: None), None
    with conversation(gate, host, call) as session:
        (root,), task = session.agent.roots, session.task.id
        commands.put(_key(call), Command(host.name, *process, root))
        with suppress(capture.NotCovered):  # `writegate checkpoints` says why
            since = outside_changes.before_command(gate, root, task)
    if since is None:
        return
    # Nothing that comes later is missed: it ends the lull, and is taken for the command's.
    version = gate.db.version()
    commands.put(_key(call), Command(host.name, *process, root, version))
    base, saved = gate.checkpoints.baseline(root), gate.checkpoints.latest(root)
    if base and saved and base.content == saved.content and not gate.reviews.has_letters(task):
        archive, keep_size = gate.checkpoints.archive(root), gate.config.current().keep_size
        cache, extras_cache = archive.cache.path, archive.extras_cache.path
        lull = Lull(root, version, cache, extras_cache, keep_size, *base.content)
        Lulls(gate.home).put(_place(call), lull)


def after(host: Host, call: ToolCall) -> str:
    """Returns any news for the agent."""
    command = Commands(state_folder()).get(_key(call))
    forget(host, call)
    if command and (lull := _lull(call)) and _began_in(lull, command):
        return ""
    from proxy.checkpoints import capture, outside_changes
    from proxy.hooks.write_hooks import conversation, news
    from proxy.queue.state import Gate

    gate = Gate()
    with conversation(gate, host, call) as session:
        if command and command.since is not None:
            text, task = str(call.arguments.get("command") or call.tool), session.task.id
            with suppress(capture.NotCovered):
                outside_changes.after_command(
                    gate, command.root, command.since, text, task, host.name
                )
        return news(session)


def forget(host: Host, call: ToolCall) -> None:
    """The command has ended, or was refused. Nothing reports the end of one in the background."""
    if not _is_in_background(host, call):
        Commands(state_folder()).remove(_key(call))


def forget_parent(call: ToolCall) -> None:
    """Codex turns a command that only applies a patch into a call of its own patch tool, and
    reports the end of that call alone."""
    parent = call.message.get("parent_tool_use_id")
    Commands(state_folder()).remove(_digest(call, parent) if parent else _key(call))


def _is_in_background(host: Host, call: ToolCall) -> bool:
    if call.tool in host.monitors:
        return "command" in call.arguments  # A monitor can also listen to a WebSocket.
    return any(map(call.arguments.get, _IN_BACKGROUND)) or call.arguments.get("mode") == "async"


def _lull(call: ToolCall) -> Lull | None:
    """The conversation's last lull, if neither the store nor its root has changed since."""
    if not (lull := Lulls(state_folder()).get(_place(call))):
        return None
    with suppress(*EXPECTED):
        return lull if _is_unchanged(lull) else None
    return None


def _is_unchanged(lull: Lull) -> bool:
    """This reads no file: a scan that would have to read one raises instead."""
    from proxy.change.trees import Why
    from proxy.disk.scan.extras import Budget, scan_extras
    from proxy.disk.scan.project_tree import Coverage, scan
    from proxy.store.scan_cache import ScanCache

    last, last_extras = ScanCache(lull.cache).load(), ScanCache(lull.extras_cache).load()
    if not (last and last_extras):
        return False

    def was_hidden(path: str, _: bool) -> bool:
        entries = last.at(path), last_extras.at(path)
        return any(entry and entry.why is Why.HIDDEN for entry in entries)

    coverage = Coverage(None, was_hidden, last.filter_key, git_settings=True, most_read=0)
    main = scan(lull.root, last, coverage)
    if not main.top or (main.top.mode, main.top.content.hex()) != (lull.mode, lull.tree):
        return False
    budget, gaps = Budget.within(lull.keep_size), main.left_out()
    extras = scan_extras(
        lull.root, main, gaps, last_extras, coverage, budget, None, renew_large=False
    )
    return (extras.top.content.hex() if extras.top else "") == lull.extras


def _began_in(lull: Lull, command: Command) -> bool:
    return (command.root, command.since) == (lull.root, lull.version)


def _key(call: ToolCall) -> str:
    return _digest(call, call.message.get("tool_use_id") or call.arguments.get("command"))


def _place(call: ToolCall) -> str:
    return _digest(call, os.path.realpath(call.cwd))


def _digest(call: ToolCall, which: object) -> str:
    return hashlib.sha256(json.dumps([call.host, call.conversation, which]).encode()).hexdigest()
