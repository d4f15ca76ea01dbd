"""Call a function at regular intervals in a background thread."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from proxy.util.errors import EXPECTED


@contextmanager
def repeating(action: Callable[[], object], seconds: float) -> Iterator[None]:
    """Call `action` every `seconds` until the block ends. An expected error skips one call."""
    stopped = threading.Event()

    def repeat() -> None:
        while not stopped.wait(seconds):
            with suppress(*EXPECTED):
                action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
