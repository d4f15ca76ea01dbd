"""What can be wrong with the store."""

from proxy.errors import Refusal, explain


class StoreError(Refusal):
    """The store is locked, full or damaged. It says nothing about the change at hand."""


class Busy(StoreError):
    """Another process holds a lock of the store, and waiting did not help."""


def unusable(error: OSError) -> StoreError:
    return StoreError(f"The state folder cannot be used. {explain(error)}")
