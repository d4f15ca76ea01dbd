"""Quit a full-screen app when its terminal closes.

SIGHUP usually ends the app, but the signal may be ignored or never come. Textual then reads the
closed terminal in a busy loop, and cannot even quit, because its output thread has died.
"""

import io
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from textual.app import App

_POLL_SECONDS = 0.5


class _ErrorIgnoringOutput(io.FileIO):
    """An output file that drops the data if a write fails, as after the terminal closes."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


@contextmanager
def on_hangup(end: Callable[[], object], told: threading.Event | None = None) -> Iterator[None]:
    """Call `end` repeatedly on another thread once the terminal has closed or `told` is set."""
    if sys.platform != "win32":  # On Windows, closing a window always ends its programs.
        # Textual draws on `sys.__stderr__`.
        stream = io.BufferedWriter(_ErrorIgnoringOutput(sys.stderr.fileno(), "w", closefd=False))
        vars(sys)["__stderr__"] = io.TextIOWrapper(stream, sys.stderr.encoding, sys.stderr.errors)
    terminal, finished = sys.stdin.fileno(), threading.Event()

    def poll() -> None:
        while not finished.wait(_POLL_SECONDS):
            if not os.isatty(terminal) or (told and told.is_set()):
                end()

    threading.Thread(target=poll, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def run(app: App[None], told: threading.Event | None = None) -> None:
    """Run the app, and quit with status 1 if the terminal closes or `told` is set."""

    def end() -> None:
        with suppress(RuntimeError):  # The app has not started yet, or has already ended.
            app.call_from_thread(app.exit, return_code=1)

    with on_hangup(end, told):
        app.run()
