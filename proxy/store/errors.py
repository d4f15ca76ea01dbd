"""What can be wrong with the store."""

from collections.abc import Iterator
from contextlib import contextmanager

from proxy.util.errors import Refusal, explain


class StoreError(Refusal):
    """The store is locked, full or damaged. It says nothing about the change at hand."""


class Busy(StoreError):
    """Another process holds a lock of the store, and waiting did not help."""


def unusable(error: OSError) -> StoreError:
    return StoreError(f"The state folder cannot be used. {explain(error)}")


@contextmanager
def writing(path: str) -> Iterator[None]:
    """Blames a failure on the state folder, and not on the change that was being handled."""
    try:
        yield
    except OSError as error:
        raise StoreError(f"{path} cannot be written: {error.strerror or error}.") from None
