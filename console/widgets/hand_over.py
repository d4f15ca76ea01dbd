"""Give the terminal to another program for a while, such as an editor or an agent."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from textual.app import App

# The terminal sends these to both programs, and they are meant for the other one.
_FROM_KEYS = [getattr(signal, name) for name in ("SIGINT", "SIGQUIT") if hasattr(signal, name)]


@contextmanager
def terminal_handed_over(app: App[Any]) -> Iterator[None]:
    """Take the app off the terminal, and bring it back afterwards, also after an error."""
    stack = ExitStack()
    try:
        for number in _FROM_KEYS:
            # A handler that does nothing is used, since a program inherits an ignored signal.
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        if not app.is_headless:
            stack.enter_context(app.suspend())
        yield
    finally:
        stack.close()  # Textual stays suspended if it is told of an error.
