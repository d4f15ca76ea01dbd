"""Which processes run under a hooked agent's shell command, and so are not the person.

This catches an accident. A process can leave its parents behind, which only `writegate run` stops.
"""

from contextlib import suppress
from typing import TYPE_CHECKING

from proxy.store.shell_commands import ShellCommand, ShellCommands
from proxy.util.errors import Refusal

if TYPE_CHECKING:  # a hook may have no need of it
    from proxy.queue.state import Gate


def host_process(hook_words: str) -> tuple[int, float]:
    """The id and the start of the process that ran this hook, past its shell and any launcher."""
    import psutil  # slow to import, and most decisions meet no command

    process = psutil.Process()
    with suppress(psutil.Error):
        while hook_words in _words(process.cmdline()) and (parent := process.parent()):
            process = parent
    if process.pid == psutil.Process().pid:
        process = process.parent() or process
    return process.pid, process.create_time()


def running(commands: ShellCommands) -> list[ShellCommand]:
    """Those whose host has ended are forgotten."""
    found = []
    for key, command in commands.all():
        if _started(command.host) == command.host_started:
            found.append(command)
        else:
            commands.remove(key)
    return found


def require_person(gate: "Gate") -> None:
    """Each decision starts with this."""
    if not (commands := running(ShellCommands(gate.home))):
        return
    import psutil

    above = {parent.pid for parent in psutil.Process().parents()}
    if command := next((one for one in commands if one.host in above), None):
        raise Refusal(
            f"This was started by {command.agent}, which is running a shell command. Only the "
            "person decides, in a terminal of their own. Nothing was changed."
        )


def _started(pid: int) -> float | None:
    import psutil

    with suppress(psutil.Error):
        return float(psutil.Process(pid).create_time())
    return None


def _words(command_line: list[str]) -> str:
    return " ".join(command_line).replace("'", "")
