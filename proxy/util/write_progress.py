"""Tell whoever asked for a change to be applied how many of its paths have been written.

The listener is a context variable, because many calls lie between a key and the disk, and none of
them has a use for it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[int, int], object]

_listener = ContextVar[Listener]("write progress")


@contextmanager
def reported_to(listener: Listener) -> Iterator[None]:
    """Call `listener` with the count so far and the total. It must be quick, and never raise."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(done: int, total: int) -> None:
    if listener := _listener.get(None):
        listener(done, total)
