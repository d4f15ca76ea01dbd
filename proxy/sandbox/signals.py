"""Signals and the terminal while a command runs, with a sandbox or without."""

import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress

Pause = Callable[[], AbstractContextManager[object]]  # held while Ctrl-Z has this process stopped
Handlers = Mapping[int, Callable[..., object] | int]


@contextmanager
def handling(handlers: Handlers) -> Iterator[None]:
    before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def heeded(numbers: Iterable[int]) -> list[int]:
    """One that is ignored stays so, for the command to inherit."""
    return [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]


@contextmanager
def noting(numbers: Iterable[int]) -> Iterator[list[int]]:
    """Those that come while a command starts."""
    noted: list[int] = []
    with handling(dict.fromkeys(heeded(numbers), lambda number, _: noted.append(number))):
        yield noted


def nothing(*_: object) -> None:
    """Unlike ignoring a signal, this is not inherited."""


if sys.platform != "win32":

    def stop() -> None:
        """As Ctrl-Z would, had it no handler. Returns once this process is continued."""
        with handling({signal.SIGTSTP: signal.SIG_DFL}):
            signal.raise_signal(signal.SIGTSTP)

    def foreground() -> int | None:
        """The job that has this process's terminal, if there is a terminal."""
        with suppress(OSError), open("/dev/tty", "rb", 0) as terminal:
            return os.tcgetpgrp(terminal.fileno())
        return None
