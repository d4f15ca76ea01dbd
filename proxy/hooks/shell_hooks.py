"""An agent's shell command. It is not held: what it changed is entered afterwards, with an undo.

The gate is imported only when there is something to enter or to tell.
"""

import hashlib
import json
import os
from contextlib import suppress

from proxy.agents.spec import AgentSpec
from proxy.agents.tools.tool_call import ToolCall
from proxy.hooks import clean_state
from proxy.queue import self_approval
from proxy.store.clean_state_cache import CleanState, CleanStateCache
from proxy.store.shell_commands import ShellCommand, ShellCommands
from proxy.util.paths import state_folder


def before(agent: AgentSpec, call: ToolCall) -> None:
    commands, process = (
        ShellCommands(state_folder()),
        self_approval.host_process(f" hook {agent.name}"),
    )
    self_approval.running(commands)
    if lull := clean_state.still_valid(_place(call)):
        commands.put(_key(call), ShellCommand(agent.name, *process, lull.root, lull.version))
        return
    from proxy.checkpoints import capture, outside_changes
    from proxy.gate import startup
    from proxy.hooks.conversation import conversation

    gate, since = startup.open_gate(lambda _: None), None
    with conversation(gate, agent, call) as session:
        (root,), task = session.agent.roots, session.task.id
        commands.put(_key(call), ShellCommand(agent.name, *process, root))
        with suppress(capture.NotCovered):  # `writegate checkpoints` says why
            since = outside_changes.before_command(gate, root, task)
    if since is None:
        return
    # Nothing that comes later is missed: it ends the lull, and is taken for the command's.
    version = gate.db.version()
    commands.put(_key(call), ShellCommand(agent.name, *process, root, version))
    base, saved = gate.checkpoints.baseline(root), gate.checkpoints.latest(root)
    if base and saved and base.content == saved.content and not gate.reviews.has_letters(task):
        archive, keep_size = gate.checkpoints.archive(root), gate.config.current().keep_size
        cache, extras_cache = archive.cache.path, archive.extras_cache.path
        lull = CleanState(root, version, cache, extras_cache, keep_size, *base.content)
        CleanStateCache(gate.home).put(_place(call), lull)


def after(agent: AgentSpec, call: ToolCall) -> str:
    """Returns any news for the agent."""
    command = ShellCommands(state_folder()).get(_key(call))
    forget(agent, call)
    if command and (lull := clean_state.still_valid(_place(call))) and _began_in(lull, command):
        return ""
    from proxy.checkpoints import capture, outside_changes
    from proxy.hooks.conversation import conversation, news
    from proxy.queue.state import Gate

    gate = Gate()
    with conversation(gate, agent, call) as session:
        if command and command.since is not None:
            text, task = str(call.arguments.get("command") or call.tool), session.task.id
            with suppress(capture.NotCovered):
                outside_changes.after_command(
                    gate, command.root, command.since, text, task, agent.name
                )
        return news(session)


def forget(agent: AgentSpec, call: ToolCall) -> None:
    """The command has ended, or was refused. Nothing reports the end of one in the background."""
    if not agent.runs_in_background(call):
        ShellCommands(state_folder()).remove(_key(call))


def forget_parent(call: ToolCall) -> None:
    """Codex turns a command that only applies a patch into a call of its own patch tool, and
    reports the end of that call alone."""
    parent = call.message.get("parent_tool_use_id")
    ShellCommands(state_folder()).remove(_digest(call, parent) if parent else _key(call))


def _began_in(lull: CleanState, command: ShellCommand) -> bool:
    return (command.root, command.since) == (lull.root, lull.version)


def _key(call: ToolCall) -> str:
    return _digest(call, call.message.get("tool_use_id") or call.arguments.get("command"))


def _place(call: ToolCall) -> str:
    return _digest(call, os.path.realpath(call.cwd))


def _digest(call: ToolCall, which: object) -> str:
    return hashlib.sha256(
        json.dumps([call.agent_name, call.conversation, which]).encode()
    ).hexdigest()
