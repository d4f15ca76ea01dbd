"""The shell commands that hooked agents are running now, a small file for each.

They are no part of the queue: a record means nothing once its host's process has gone.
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
    host: int  # the process that runs it
    host_started: float  # since process ids are used again
    root: str
    since: int | None = None  # the store's version at its checkpoint, if it has one


class ShellCommands:
    """The records, by a key that both of a command's hooks can work out."""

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
