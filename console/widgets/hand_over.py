"""Give the terminal to another program for a while, such as an editor or an agent."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from textual.app import App

from proxy.sandbox import signals

# The terminal sends these to both programs, and they are meant for the other one.
_FROM_KEYS = [
    getattr(signal, name) for name in ("SIGINT", "SIGQUIT", "SIGTSTP") if hasattr(signal, name)
]


@contextmanager
def terminal_handed_over(app: App[Any]) -> Iterator[None]:
    """Take the app off the terminal, and bring it back afterwards, also after an error."""
    stack = ExitStack()
    try:
        if not app.is_headless:
            stack.enter_context(app.suspend())
        stack.enter_context(signals.use_handlers(dict.fromkeys(_FROM_KEYS, signals.do_nothing)))
        yield
    finally:
        stack.close()  # Textual stays suspended if it is told of an error.


def run_on_terminal(arguments: Sequence[str]) -> int:
    """Run a program, and return its exit status, or the negated signal that ended it.

    If the program suspends itself, this process does too, so that the user gets the shell back.
    """
    with subprocess.Popen(arguments) as process:
        if sys.platform != "win32":
            while os.WIFSTOPPED(status := os.waitpid(process.pid, os.WUNTRACED)[1]):
                signals.stop()
                os.kill(process.pid, signal.SIGCONT)
            process.returncode = os.waitstatus_to_exitcode(status)
    return process.returncode
