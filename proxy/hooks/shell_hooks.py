"""Record what an agent's shell command changed, so that the changes can be undone.

The command is not held. The gate is imported only if there is something to record, or a message for
the agent.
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
    """Register a command that is about to run, and save the state of the project before it."""
    commands = ShellCommands(state_folder())
    process = self_approval.client_process(f" hook {agent.name}")
    self_approval.running_commands(commands)  # This removes the commands of ended clients.
    if clean := clean_state.still_valid(_clean_state_key(call)):
        commands.put(
            _command_key(call), ShellCommand(agent.name, *process, clean.root, clean.version)
        )
        return
    from proxy.checkpoints import capture, outside_changes
    from proxy.gate import startup
    from proxy.hooks.conversation import conversation

    gate, since = startup.open_gate(lambda _: None), None
    with conversation(gate, agent, call) as session:
        (root,), task = session.agent.roots, session.task.id
        commands.put(_command_key(call), ShellCommand(agent.name, *process, root))
        with suppress(capture.NotCovered):  # `writegate checkpoints` reports the cause.
            since = outside_changes.before_command(gate, root, task)
    if since is None:
        return
    # No later change is missed: it invalidates the clean state, and is attributed to the command.
    version = gate.db.version()
    commands.put(_command_key(call), ShellCommand(agent.name, *process, root, version))
    base, saved = gate.checkpoints.baseline(root), gate.checkpoints.latest(root)
    if (
        base
        and saved
        and base.content == saved.content
        and not gate.reviews.has_unread_messages(task)
    ):
        archive, keep_size = gate.checkpoints.archive(root), gate.config.current().keep_size
        cache, extras_cache = archive.cache.path, archive.extras_cache.path
        clean = CleanState(root, version, cache, extras_cache, keep_size, *base.content)
        CleanStateCache(gate.home).put(_clean_state_key(call), clean)


def after(agent: AgentSpec, call: ToolCall) -> str:
    """Record what the command changed, and return the agent's unread messages."""
    command = ShellCommands(state_folder()).get(_command_key(call))
    forget(agent, call)
    if (
        command
        and (clean := clean_state.still_valid(_clean_state_key(call)))
        and _began_in(clean, command)
    ):
        return ""
    from proxy.checkpoints import capture, outside_changes
    from proxy.hooks.conversation import conversation, take_messages
    from proxy.queue.state import Gate

    gate = Gate()
    with conversation(gate, agent, call) as session:
        if command and command.since is not None:
            text, task = str(call.arguments.get("command") or call.tool), session.task.id
            with suppress(capture.NotCovered):
                outside_changes.after_command(
                    gate, command.root, command.since, text, task, agent.name
                )
        return take_messages(session)


def forget(agent: AgentSpec, call: ToolCall) -> None:
    """Unregister a command that has ended or was refused.

    A background command stays registered, because nothing reports its end.
    """
    if not agent.runs_in_background(call):
        ShellCommands(state_folder()).remove(_command_key(call))


def forget_parent(call: ToolCall) -> None:
    """Unregister the shell command that became this call.

    Codex turns a command that only applies a patch into a call of its own patch tool, and reports
    only the end of that call.
    """
    parent = call.message.get("parent_tool_use_id")
    ShellCommands(state_folder()).remove(_digest(call, parent) if parent else _command_key(call))


def _began_in(clean: CleanState, command: ShellCommand) -> bool:
    return (command.root, command.since) == (clean.root, clean.version)


def _command_key(call: ToolCall) -> str:
    return _digest(call, call.message.get("tool_use_id") or call.arguments.get("command"))


def _clean_state_key(call: ToolCall) -> str:
    return _digest(call, os.path.realpath(call.cwd))


def _digest(call: ToolCall, which: object) -> str:
    return hashlib.sha256(
        json.dumps([call.agent_name, call.conversation, which]).encode()
    ).hexdigest()
