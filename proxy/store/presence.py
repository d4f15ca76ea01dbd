"""Track which agents and consoles are running, through a file lock that each process holds."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from filelock import FileLock, Timeout

_CONSOLE, _HIDDEN_CONSOLE = "console-", "hidden-console-"


class Presence:
    """The running processes. The system releases a process's lock however the process ends."""

    def __init__(self, home: str) -> None:
        self._folder = os.path.join(home, "running")
        self._held: dict[str, FileLock] = {}
        os.makedirs(self._folder, 0o700, exist_ok=True)

    def enter(self, name: str) -> None:
        self._held[name] = FileLock(os.path.join(self._folder, name), thread_local=False)
        self._held[name].acquire()

    def leave(self, name: str) -> None:
        if lock := self._held.pop(name, None):
            lock.release()
            self.is_running(name)

    @contextmanager
    def held_for_child(self, name: str) -> Iterator[IO[bytes]]:
        """Yield a new, held lock. A child that inherits the file goes on holding the lock."""
        with open(os.path.join(self._folder, name), "x+b") as file:
            if sys.platform != "win32":
                import fcntl

                fcntl.flock(file, fcntl.LOCK_EX)
            yield file

    def is_lock(self, name: str, descriptor: int) -> bool:
        """Return True if the descriptor is open on the named lock."""
        with suppress(OSError):
            return os.path.samestat(os.fstat(descriptor), os.stat(os.path.join(self._folder, name)))
        return False

    def is_running(self, name: str) -> bool:
        """Return True if a process holds the named lock. Otherwise delete the lock file."""
        path = os.path.join(self._folder, name)
        try:
            with FileLock(path, blocking=False), suppress(OSError):
                os.unlink(path)
        except Timeout:
            return True
        return False

    def enter_as_console(self) -> None:
        self.enter(f"{_CONSOLE}{secrets.token_hex(4)}")

    @contextmanager
    def console_hidden(self) -> Iterator[None]:
        """Count this process's console as hidden meanwhile, and not as open."""
        self.enter(hidden := f"{_HIDDEN_CONSOLE}{secrets.token_hex(4)}")
        for name in [name for name in self._held if name.startswith(_CONSOLE)]:
            self.leave(name)
        try:
            yield
        finally:
            self.enter_as_console()
            self.leave(hidden)

    def console_is_open(self) -> bool:
        return self._any_is_running(_CONSOLE)

    def console_is_hidden(self) -> bool:
        return self._any_is_running(_HIDDEN_CONSOLE)

    def _any_is_running(self, prefix: str) -> bool:
        names = os.listdir(self._folder)
        return any(self.is_running(name) for name in names if name.startswith(prefix))
