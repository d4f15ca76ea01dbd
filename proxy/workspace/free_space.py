"""Free the disk space of the changes that a run has withdrawn or replaced."""

import time
from collections.abc import Iterable
from contextlib import AbstractContextManager

from proxy.change.records import Change
from proxy.queue.state import Gate
from proxy.store.blobs import OwnBlobs
from proxy.util.units import MB

# A run's withdrawn changes stay in the history up to this number and this total size.
KEPT_CHANGES, KEPT_BYTES = 100, MB
_GRACE_SECONDS = 0.5  # A console may still be drawing a change that has just been withdrawn.


class DiscardedChanges:
    """Deletes withdrawn changes, and the saved content that nothing else has ever needed."""

    def __init__(self, gate: Gate) -> None:
        self._gate, self._since, self._own = gate, gate.db.version(), OwnBlobs()
        self._kept_changes = self._kept_bytes = 0
        self._waiting: dict[int, float] = {}  # This holds the time when each change was withdrawn.

    def tracking_new_content(self) -> AbstractContextManager[None]:
        """Track the content that is first saved in the block. Only such content is ever deleted."""
        return self._own.tracking()

    def add(self, withdrawn: Iterable[Change]) -> None:
        for change in withdrawn:
            size = sum(file.size for file in set(change.contents()))
            if self._kept_changes < KEPT_CHANGES and self._kept_bytes + size <= KEPT_BYTES:
                self._kept_changes += 1
                self._kept_bytes += size
            else:
                self._waiting[change.id] = time.monotonic()

    def delete(self, *, at_once: bool = False) -> None:
        latest = time.monotonic() - (0 if at_once else _GRACE_SECONDS)
        if not (due := [number for number, when in self._waiting.items() if when <= latest]):
            return
        gate = self._gate
        gate.changes.delete_dropped(due)
        for number in due:
            del self._waiting[number]
        needed = gate.changes.digests_since(self._since)
        needed.update(file.digest for file in gate.reviews.contents(0))
        self._own.delete_all_but(needed)
