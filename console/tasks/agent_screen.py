"""Open a task's agent on the console's terminal, as `run --resume` does, and then come back."""

import asyncio
import shlex
import sys
from typing import Any

from textual.app import App

from console.look import keys
from console.text.escape import visible
from console.widgets.dialogs import Confirm
from console.widgets.hand_over import run_on_terminal, terminal_handed_over
from proxy.frontend import screens, tasks
from proxy.queue.state import Gate
from proxy.run import conversation
from proxy.system.own_command import own_command
from proxy.util.errors import Refusal

_LONGEST_COMMAND = 200


async def open_agent(app: App[Any], gate: Gate, number: int) -> str:
    """Return a summary, or "" if the user cancelled. Run this in a worker.

    Only a known agent has a conversation to open. Any other command would do its work a second
    time, so the user is asked first.
    """
    now = await asyncio.to_thread(tasks.status_of, gate, number)
    if now.connected:
        raise Refusal(f"Task {number} has not ended yet. {keys.named('stop_task')} stops it.")
    command, agent = conversation.command_to_reopen(now.task), conversation.agent_of(now.task)
    if not agent and not await app.push_screen_wait(_ask_to_repeat(number, command)):
        return ""
    with screens.console_hidden(gate), terminal_handed_over(app):
        status = run_on_terminal([*own_command(), "run", "--resume", str(number)])
        if (status or not agent) and not app.is_headless:
            _let_user_read()
    return f"Back from task {number}"


def _ask_to_repeat(number: int, command: list[str]) -> Confirm:
    line = shlex.join(command)
    terms = [
        (visible(line[:_LONGEST_COMMAND]) + "…" * (len(line) > _LONGEST_COMMAND), "text"),
        ("", "text"),
        ("Writegate knows no way to open this program's conversation.", "muted"),
        ("It runs on this terminal, in the task's workspace.", "muted"),
    ]
    return Confirm(f"Run task {number}'s command again?", terms, "run")


def _let_user_read() -> None:
    """Wait for Enter, because the console would cover what the command has printed."""
    print("\nPress Enter to go back to the console.", end=" ", flush=True)
    sys.stdin.readline()
