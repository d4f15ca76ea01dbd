"""Define the errors raised when the store is locked, full, damaged or unusable."""

from collections.abc import Iterator
from contextlib import contextmanager

from proxy.util.errors import Refusal, explain


class StoreError(Refusal):
    """The store is locked, full or damaged. The change being handled is not at fault."""


class Busy(StoreError):
    """Another process holds a lock of the store, and waiting did not help."""


def state_folder_error(error: OSError) -> StoreError:
    return StoreError(f"The state folder cannot be used. {explain(error)}")


@contextmanager
def writing(path: str) -> Iterator[None]:
    """Turn an `OSError` into a `StoreError`, so that the change being handled is not blamed."""
    try:
        yield
    except OSError as error:
        raise StoreError(f"{path} cannot be written: {error.strerror or error}.") from None
