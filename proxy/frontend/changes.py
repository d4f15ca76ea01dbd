"""What a front end may ask about the queue and the history."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from proxy.change.records import Change, ChangeSummary
from proxy.gate import decisions
from proxy.queue import dependencies
from proxy.queue.feed import ChangeFeed
from proxy.queue.filters import ChangeFilter
from proxy.queue.state import Gate
from proxy.util.errors import Refusal

_EVERYTHING = ChangeFilter()


def summary(gate: Gate, number: int) -> ChangeSummary:
    """Return a change without its plan, which is quick. The change may be in any state."""
    return gate.changes.entry(number)


def with_plan(gate: Gate, number: int) -> Change:
    """Return a change as it was stored. It is not planned again against the disk."""
    return gate.changes.get(number)


def select(gate: Gate, task: int | None, root: str = "", named: Iterable[int] = ()) -> ChangeFilter:
    """Refuse a task that does not exist, and a `named` change that is not in the selection."""
    selection = ChangeFilter(None if task is None else gate.tasks.get(task).id, root)
    for number in named if selection else ():
        if summary(gate, number) not in selection:
            raise Refusal(f"Change {number} is not{selection}. Nothing was done.")
    return selection


def waiting(gate: Gate, selection: ChangeFilter = _EVERYTHING) -> list[ChangeSummary]:
    """Return the changes that wait for a decision, oldest first."""
    return [entry for entry in gate.changes.entries(["pending"]) if entry in selection]


def still_waiting(gate: Gate, entries: Iterable[ChangeSummary]) -> list[ChangeSummary]:
    """Return those of the changes that nobody has decided since they were listed."""
    pending = gate.changes.pending_ids()
    return [entry for entry in entries if entry.id in pending]


def approved_together(gate: Gate, numbers: Collection[int]) -> list[ChangeSummary]:
    """Return these changes of one task and all that they build on, oldest first."""
    return [summary(gate, number) for number in dependencies.group_of(gate, numbers)]


class Rejection(NamedTuple):
    rejected: list[Change]
    withdrawn: list[ChangeSummary]  # staged changes that needed a rejected one


def reject_and_report(gate: Gate, numbers: Collection[int], by: str, reason: str) -> Rejection:
    """Reject changes of one task, and return all that left the queue because of it."""
    before = Bookmark(gate)
    rejected = decisions.reject(gate, numbers, by, reason)
    last = rejected[-1]
    later = before.changes_since() if last.staged else []
    return Rejection(rejected, [e for e in later if e.state == "withdrawn" and e.task == last.task])


class Bookmark:
    """A fixed moment, to ask again and again what any process has stored since."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._start = ChangeFeed(gate)  # It is never polled, so it stays where it began.

    def is_outdated(self) -> bool:
        """Return True if anything was stored since. This is cheap enough for every poll."""
        return self._start.is_behind()

    def changes_since(self) -> list[ChangeSummary]:
        """Return the changes that were added or updated since, as they are now."""
        return ChangeFeed(self._gate, since=self._start.version).poll()

    def change_to(self, path: str) -> ChangeSummary | None:
        """Return a change since then that is to this path and no other."""
        return next((entry for entry in self.changes_since() if entry.paths == (path,)), None)
