"""Poll the queue for the changes that any process has stored since the last poll."""

from dataclasses import replace

from proxy.change.records import ChangeSummary
from proxy.queue import dependencies
from proxy.queue.state import Gate


class ChangeFeed:
    """A feed is one reader's position in the queue. It starts now, or at the version `since`."""

    def __init__(self, gate: Gate, since: int | None = None) -> None:
        self._gate = gate
        self.version = gate.db.version() if since is None else since

    def is_behind(self) -> bool:
        """Return True if anything was stored since the last poll, even if it was not a change."""
        return self._gate.db.version() != self.version

    def poll(self) -> list[ChangeSummary]:
        """Return the changes that were added or altered since the last poll, in any state.

        The version is read first, so a change that is stored during a poll is never missed.
        The next poll may return that change again.
        """
        version = self._gate.db.version()
        if version == self.version:
            return []
        entries = self._gate.changes.changed_since(self.version)
        self.version = version
        return entries


class PendingChanges:
    """This holds the pending changes of one task or of all tasks, as of the last poll.

    An entry stays the same object for as long as its change is unaltered, so a cache may compare
    entries by identity.
    """

    def __init__(self, gate: Gate, task: int | None = None) -> None:
        self._gate, self._task = gate, task
        self._version: int | None = None
        self.by_id: dict[int, ChangeSummary] = {}

    def poll(self) -> list[ChangeSummary]:
        """Bring the entries up to date, and return those that are new or altered, in any state."""
        feed = ChangeFeed(self._gate, self._version)
        if self._version is None:
            updates = self._pending_at_start()
        elif feed.is_behind():
            updates = [entry for entry in feed.poll() if self._task in (None, entry.task)]
        else:
            return []
        for entry in updates:
            self.by_id.pop(entry.id, None)
            if entry.state == "pending":
                self.by_id[entry.id] = entry
        # A run deletes a change soon after withdrawing it, so the feed may never show that state.
        for number in self.by_id.keys() - self._gate.changes.pending_ids():
            updates.append(replace(self.by_id.pop(number), state="withdrawn"))
        self._version = feed.version  # After an error above, the next poll starts over.
        return updates

    def oldest_first(self) -> list[ChangeSummary]:
        return [self.by_id[number] for number in sorted(self.by_id)]

    def _pending_at_start(self) -> list[ChangeSummary]:
        if self._task is None:
            return self._gate.changes.entries(["pending"])
        return dependencies.staged_in(self._gate, self._task)
