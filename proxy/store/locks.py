"""Provide file locks between processes, which the system releases however their holder ends."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from proxy.store.errors import Busy, state_folder_error

WAIT_SECONDS = 120


class Lock:
    """A reentrant file lock. `work` describes the holder's job in the timeout message."""

    def __init__(self, path: str, work: str) -> None:
        self._lock, self._work = FileLock(path, poll_interval=0.004), work

    @contextmanager
    def held(self, *, wait: bool = True) -> Iterator[bool]:
        """Hold the lock, and yield True unless this thread already held it."""
        try:
            self._lock.acquire(timeout=WAIT_SECONDS if wait else 0)
        except Timeout:
            raise Busy(
                f"Another Writegate has been {self._work} for {WAIT_SECONDS:g} s. "
                "If it was suspended, resume or end it."
            ) from None
        except OSError as error:
            raise state_folder_error(error) from None
        try:
            yield self._lock.lock_counter == 1
        finally:
            self._lock.release()
