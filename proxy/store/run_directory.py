"""Name and lock the folders in which tasks keep their workspaces, and those that wait for reuse.

`runs/task-N` belongs to task N from its first run until its work expires. Any other folder under
`runs/` is a throwaway one, such as that of a `try`, or was left by Writegate 0.2. `idle/` holds the
workspaces that no task uses.
"""

import os
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from proxy.store.errors import writing
from proxy.store.locks import Lock
from proxy.store.presence import Presence
from proxy.util.atomic import write_atomic

HOME = "home"  # This part of a task's folder has what the command wrote in its home folder.
PINNED = "pinned"  # This file has the SHA-256 digests of the saved content that a workspace needs.
FINISHED = "finished"  # This file is made when the task is finished, and holds the task's number.
_DIGEST_SIZE = 32


class Finished(NamedTuple):
    """The task that a folder belongs to, and when that task was finished."""

    task: int
    time: float


class RunDirectory:
    """The folders under `runs/` and `idle/` in the state folder."""

    def __init__(self, home: str, presence: Presence) -> None:
        self._home, self._presence = home, presence
        self._runs, self.idle = os.path.join(home, "runs"), os.path.join(home, "idle")
        self._locks: dict[str, Lock] = {}

    def of_task(self, task: int) -> str:
        """Return the task's folder, which may not exist."""
        return os.path.join(self._runs, f"task-{task}")

    def unused_name(self) -> str:
        """Return a path for a throwaway folder, which is removed once no process has a lease."""
        return os.path.join(self._runs, os.urandom(4).hex())

    def folders(self) -> list[str]:
        return _list(self._runs)

    def idle_folders(self) -> list[str]:
        return _list(self.idle)

    @contextmanager
    def leased(self, folder: str) -> Iterator[None]:
        """Count the folder as in use by this process for the length of the block."""
        self._presence.enter(_lease_name(folder))
        try:
            yield
        finally:
            self._presence.leave(_lease_name(folder))

    def is_leased(self, folder: str) -> bool:
        return self._presence.is_running(_lease_name(folder))

    def lock(self, folder: str) -> Lock:
        """Return the lock that is held to read a folder, or to change what the folder is for."""
        path = os.path.join(self._home, "running", _lock_name(folder))
        return self._locks.setdefault(folder, Lock(path, f"using {folder}"))

    def forget_lock(self, folder: str) -> None:
        """Delete the lock file of a folder that has been removed."""
        self._locks.pop(folder, None)
        self._presence.is_running(_lock_name(folder))


def finished(folder: str) -> Finished | None:
    """Return None unless the folder holds only what is kept of a finished task."""
    with suppress(OSError, ValueError):
        marker = Path(folder, FINISHED)
        return Finished(int(marker.read_bytes()), marker.stat().st_mtime)
    return None


def mark_finished(folder: str, task: int, when: float | None = None) -> None:
    write_atomic(marker := Path(folder, FINISHED), str(task).encode())
    if when is not None:
        os.utime(marker, (when, when))


def unmark_finished(folder: str) -> None:
    Path(folder, FINISHED).unlink(missing_ok=True)


class PinnedDigests:
    """The digests of the saved content that a folder's workspace needs, as one sorted string."""

    def __init__(self, folder: str) -> None:
        self._path, self._data = Path(folder, PINNED), b""
        with suppress(FileNotFoundError, NotADirectoryError):
            self._data = self._path.read_bytes()

    def __iter__(self) -> Iterator[bytes]:
        return map(self._digest_at, self._starts())

    def __contains__(self, digest: bytes) -> bool:
        place = bisect_left(self._starts(), digest, key=self._digest_at)
        return self._digest_at(place * _DIGEST_SIZE) == digest

    def add(self, digests: Iterable[bytes]) -> None:
        self._data = b"".join(sorted({*self, *digests}))
        with writing(str(self._path)):
            write_atomic(self._path, self._data)

    def _starts(self) -> range:
        return range(0, len(self._data), _DIGEST_SIZE)

    def _digest_at(self, start: int) -> bytes:
        return self._data[start : start + _DIGEST_SIZE]


def _list(top: str) -> list[str]:
    with suppress(FileNotFoundError):
        return [os.path.join(top, name) for name in sorted(os.listdir(top))]
    return []


def _lease_name(folder: str) -> str:
    return f"run-{os.path.basename(folder)}"


def _lock_name(folder: str) -> str:
    return f"folder-{os.path.basename(folder)}"
