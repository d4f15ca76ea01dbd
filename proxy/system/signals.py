"""Handle the signals that ask a process to end."""

import signal
from collections.abc import Callable


def on_ending_signals(end: Callable[[], None]) -> None:
    """Call `end` on SIGINT, SIGTERM or SIGHUP, where the platform has that signal."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: end())
