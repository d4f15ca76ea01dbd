"""Track the shell commands that agents with hooks are running, in one small file for each.

These records are not in the database, because a record means nothing once the agent's process has
ended.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from proxy.util.atomic import write_atomic


class ShellCommand(NamedTuple):
    """One command, from the hook before it to the hook after it."""

    agent: str
    host: int  # This is the id of the agent's process, which runs the command.
    host_started: float  # The process's start time is needed because process ids are reused.
    root: str
    # This is the store's version at the command's checkpoint, if there is one.
    since: int | None = None


class ShellCommands:
    """The running commands, by a key that the hooks before and after a command both compute."""

    def __init__(self, home: str) -> None:
        self._folder = Path(home, "commands")

    def put(self, key: str, command: ShellCommand) -> None:
        self._folder.mkdir(0o700, exist_ok=True)
        write_atomic(self._folder / key, json.dumps(command).encode())

    def get(self, key: str) -> ShellCommand | None:
        with suppress(OSError, ValueError, TypeError):
            return ShellCommand(*json.loads((self._folder / key).read_bytes()))
        return None

    def remove(self, key: str) -> None:
        (self._folder / key).unlink(missing_ok=True)

    def all(self) -> Iterator[tuple[str, ShellCommand]]:
        for path in self._folder.glob("*"):
            if command := self.get(path.name):
                yield path.name, command
