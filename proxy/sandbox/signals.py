"""Handle signals and terminal job control while a command runs, with or without a sandbox."""

import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress

# A pause is a context that is held while Ctrl-Z has this process stopped.
Pause = Callable[[], AbstractContextManager[object]]
Handlers = Mapping[int, Callable[..., object] | int]


@contextmanager
def use_handlers(handlers: Handlers) -> Iterator[None]:
    """Install these signal handlers for the length of the block."""
    before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def not_ignored(numbers: Iterable[int]) -> list[int]:
    """Return the signals that are not ignored. An ignored signal stays ignored for the command."""
    return [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]


@contextmanager
def collect_signals(numbers: Iterable[int]) -> Iterator[list[int]]:
    """Collect in a list the signals that arrive during the block, as while a command starts."""
    noted: list[int] = []
    with use_handlers(dict.fromkeys(not_ignored(numbers), lambda number, _: noted.append(number))):
        yield noted


@contextmanager
def suspension_put_off() -> Iterator[None]:
    """Let Ctrl-Z wait for the end of the block, also in the threads and programs that it starts."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def do_nothing(*_: object) -> None:
    """Handle a signal by doing nothing. Unlike SIG_IGN, a handler is not inherited by a command."""


if sys.platform != "win32":

    def stop() -> None:
        """Stop this process as Ctrl-Z does by default, and return when it is continued."""
        with use_handlers({signal.SIGTSTP: signal.SIG_DFL}):
            signal.raise_signal(signal.SIGTSTP)

    def foreground() -> int | None:
        """Return the terminal's foreground process group, or None if there is no terminal."""
        with suppress(OSError), open("/dev/tty", "rb", 0) as terminal:
            return os.tcgetpgrp(terminal.fileno())
        return None
