"""Answer a front end's queries about the changes in the queue and in the history."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from proxy.change.hosts import AnswerScope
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
    """Return the filter for a task and a root.

    Refuse a task that does not exist, and any change in `named` that the filter leaves out.
    """
    selection = ChangeFilter(None if task is None else gate.tasks.get(task).id, root)
    for number in named if selection else ():
        if summary(gate, number) not in selection:
            raise Refusal(f"Change {number} is not{selection}. Nothing was done.")
    return selection


def waiting(gate: Gate, selection: ChangeFilter = _EVERYTHING) -> list[ChangeSummary]:
    """Return the changes that wait for a decision, oldest first."""
    return [entry for entry in gate.changes.entries(["pending"]) if entry in selection]


def being_written(gate: Gate) -> list[ChangeSummary]:
    """Return the approved changes that another program is writing now."""
    return gate.changes.entries(["running"])


def still_waiting(gate: Gate, entries: Iterable[ChangeSummary]) -> list[ChangeSummary]:
    """Return those of the changes that nobody has decided since they were listed."""
    pending = gate.changes.pending_ids()
    return [entry for entry in entries if entry.id in pending]


def approved_together(gate: Gate, numbers: Collection[int]) -> list[ChangeSummary]:
    """Return these changes of one task and all that they build on, oldest first."""
    return [summary(gate, number) for number in dependencies.group_of(gate, numbers)]


class Rejection(NamedTuple):
    """A rejection lists all the changes that left the queue because of one decision."""

    rejected: list[Change]
    withdrawn: list[ChangeSummary]  # These staged changes needed a rejected change.


def reject_and_report(
    gate: Gate, numbers: Collection[int], by: str, reason: str, scope: AnswerScope = "task"
) -> Rejection:
    """Reject changes of one task, and return all that left the queue because of it."""
    before = Bookmark(gate)
    rejected = decisions.reject(gate, numbers, by, reason, scope)
    last = rejected[-1]
    later = before.changes_since() if last.staged else []
    return Rejection(rejected, [e for e in later if e.state == "withdrawn" and e.task == last.task])


class Bookmark:
    """A bookmark remembers one moment, and can tell repeatedly what was stored after it."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._start = ChangeFeed(gate)  # This feed is never polled, so its version stays fixed.

    def is_outdated(self) -> bool:
        """Return True if anything was stored after the bookmark. This check is cheap."""
        return self._start.is_behind()

    def changes_since(self) -> list[ChangeSummary]:
        """Return the changes that were added or updated after the bookmark, as they are now."""
        return ChangeFeed(self._gate, since=self._start.version).poll()

    def change_to(self, path: str) -> ChangeSummary | None:
        """Return a change stored after the bookmark that touches this path and no other."""
        return next((entry for entry in self.changes_since() if entry.paths == (path,)), None)
