"""Refuse decisions that come from a hooked agent's shell command and not from the person.

This check only catches accidents. A process can detach from its parents, and only `writegate run`
stops that.
"""

from contextlib import suppress
from typing import TYPE_CHECKING

from proxy.store.shell_commands import ShellCommand, ShellCommands
from proxy.util.errors import Refusal

if TYPE_CHECKING:  # A hook may not need the gate, so the gate is not imported at run time.
    from proxy.queue.state import Gate


def client_process(hook_words: str) -> tuple[int, float]:
    """Return the id and start time of the client that ran this hook, past shells and launchers."""
    # This is slow to import, and most decisions are made while no shell command runs.
    import psutil

    process = psutil.Process()
    with suppress(psutil.Error):
        while hook_words in _command_text(process.cmdline()) and (parent := process.parent()):
            process = parent
    if process.pid == psutil.Process().pid:
        process = process.parent() or process
    return process.pid, process.create_time()


def running_commands(commands: ShellCommands) -> list[ShellCommand]:
    """Return the agents' running shell commands, and remove those whose client has ended."""
    found = []
    for key, command in commands.all():
        if _start_time(command.host) == command.host_started:
            found.append(command)
        else:
            commands.remove(key)
    return found


def require_person(gate: "Gate") -> None:
    """Refuse if an agent's shell command started this process. Each decision calls this first."""
    if not (commands := running_commands(ShellCommands(gate.home))):
        return
    import psutil

    ancestor_pids = {parent.pid for parent in psutil.Process().parents()}
    if command := next((one for one in commands if one.host in ancestor_pids), None):
        raise Refusal(
            f"This was started by {command.agent}, which is running a shell command. Only the "
            "person decides, in a terminal of their own. Nothing was changed."
        )


def _start_time(pid: int) -> float | None:
    import psutil

    with suppress(psutil.Error):
        return float(psutil.Process(pid).create_time())
    return None


def _command_text(command_line: list[str]) -> str:
    return " ".join(command_line).replace("'", "")
