"""Inspect the processes that a command leaves running, just before they are ended."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from proxy.util.paths import within

_GRACE_SECONDS, _POLL_SECONDS = 0.5, 0.01
# The kernel's functions in which a process waits for a timer or for a child, and not for a request.
_PAUSES = ("nanosleep", "do_wait", "sigsuspend")


@dataclass(frozen=True)
class Leftovers:
    """The processes that were still there a moment after the command had ended."""

    names: tuple[str, ...]
    since: int
    """When the command ended, in nanoseconds. Any later write is by a background process."""
    open_files: frozenset[tuple[int, int]]
    """The device and the inode of each file that the processes had open for writing."""
    are_busy: bool
    """Whether a process was in the middle of a job. A server that waits for a request is not."""


def inspect_leftovers(find: Callable[[], Iterable[psutil.Process]]) -> Leftovers | None:
    """Give the processes that `find` lists a moment to finish, and describe those that do not."""
    since, deadline = time.time_ns(), time.monotonic() + _GRACE_SECONDS
    while (names := _names_of_living(find())) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    if not names:
        return None
    files = frozenset(file for process in names for file in _open_files(process))
    return Leftovers(tuple(sorted({*names.values()})), since, files, any(map(_is_busy, names)))


def descendants(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return psutil.Process(pid).children(recursive=True)
    return []


def working_in(folder: str) -> Iterator[psutil.Process]:
    """Yield the processes whose current folder is in `folder`, for systems that lose orphans."""
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if within(process.cwd(), folder):
                yield process


def _names_of_living(processes: Iterable[psutil.Process]) -> dict[psutil.Process, str]:
    names = {}
    for process in processes:
        with suppress(psutil.Error):
            if process.status() != psutil.STATUS_ZOMBIE:
                names[process] = process.name()
    return names


def _open_files(process: psutil.Process) -> Iterator[tuple[int, int]]:
    """Yield the device and inode of each file that the process has open for writing.

    Only Linux says how a file was opened, so elsewhere the files that are read count too.
    """
    with suppress(psutil.Error, OSError):
        if sys.platform == "linux":  # psutil would look a sandbox's paths up outside the sandbox.
            paths = list(Path(f"/proc/{process.pid}/fd").iterdir())
        else:
            paths = [Path(file.path) for file in process.open_files()]
        for path in paths:
            with suppress(OSError):
                if path.lstat().st_mode & 0o200:  # A link in /proc has its descriptor's access.
                    status = path.stat()
                    yield status.st_dev, status.st_ino


def _is_busy(process: psutil.Process) -> bool:
    """Return whether the process is running, or has written something and paused between steps."""
    if sys.platform == "linux":
        with suppress(psutil.Error, OSError):
            if process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP):
                return True
            waits_in = Path(f"/proc/{process.pid}/wchan").read_text()
            is_paused = any(name in waits_in for name in _PAUSES)
            return is_paused and process.io_counters().write_count > 0
    return False
