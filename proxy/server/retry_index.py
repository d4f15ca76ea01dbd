"""Recognise a retried tool call, so that the retry joins the change that is already queued."""

from proxy.change.records import Change
from proxy.queue.dependencies import Footprint
from proxy.util.paths import overlap


class RetryIndex:
    """The changes whose outcome an agent has not been told, indexed by the call that made each."""

    def __init__(self) -> None:
        self._changes: dict[int, tuple[bytes, tuple[str, ...]]] = {}
        self._by_call: dict[bytes, list[int]] = {}  # The same call may be in flight twice.
        self._ever_touched = Footprint()  # This lets most calls skip a search of every change.

    def __bool__(self) -> bool:
        return bool(self._changes)

    def add(self, change: Change, fingerprint: bytes) -> None:
        if change.id not in self._changes:
            self._changes[change.id] = fingerprint, change.paths
            self._by_call.setdefault(fingerprint, []).append(change.id)
            self._ever_touched.add(change.paths)

    def change_for_call(self, fingerprint: bytes) -> int | None:
        """Return the number of the oldest change that an identical call left unanswered, if any."""
        return min(self._by_call.get(fingerprint, ()), default=None)

    def forget(self, number: int) -> None:
        if number in self._changes:
            fingerprint, _ = self._changes.pop(number)
            self._by_call[fingerprint].remove(number)
            if not self._by_call[fingerprint]:
                del self._by_call[fingerprint]

    def supersede(self, paths: tuple[str, ...]) -> None:
        """Forget unanswered calls on these paths.

        After a newer change, the same call is a new request, not a retry.
        """
        if self._ever_touched.overlaps(paths):
            for number in [n for n, (_, own) in self._changes.items() if overlap(own, paths)]:
                self.forget(number)
