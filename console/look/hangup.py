"""Ending a screen whose terminal has closed.

SIGHUP usually sees to that, but it may be ignored or never come. Textual then reads the dead
terminal in a busy loop, and cannot even quit, since its thread for output has died.
"""

import io
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from textual.app import App

_LOOK_SECONDS = 0.5


class _Forgiving(io.FileIO):
    """Output that is dropped once nobody can see it."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


@contextmanager
def on_hangup(end: Callable[[], object], told: threading.Event | None = None) -> Iterator[None]:
    """Calls `end` on another thread, again and again, once the terminal has gone or if `told`."""
    if sys.platform != "win32":  # where closing a window always ends its programs
        # This is where Textual draws.
        stream = io.BufferedWriter(_Forgiving(sys.stderr.fileno(), "w", closefd=False))
        vars(sys)["__stderr__"] = io.TextIOWrapper(stream, sys.stderr.encoding, sys.stderr.errors)
    terminal, over = sys.stdin.fileno(), threading.Event()

    def look() -> None:
        while not over.wait(_LOOK_SECONDS):
            if not os.isatty(terminal) or (told and told.is_set()):
                end()

    threading.Thread(target=look, daemon=True).start()
    try:
        yield
    finally:
        over.set()


def run(app: App[None], told: threading.Event | None = None) -> None:
    """`app.run`, but it quits with status 1 if its terminal closes or it is `told` to."""

    def end() -> None:
        with suppress(RuntimeError):  # it has yet to start, or has ended
            app.call_from_thread(app.exit, return_code=1)

    with on_hangup(end, told):
        app.run()
