"""Return to the queue the changes that were only "already done" thanks to work that is taken back.

Two tasks may make the same change. When one is applied, the other has nothing left to write and
leaves the queue. It must not be lost when the first is undone.
"""

from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from proxy.change.intents import Transform, Write
from proxy.change.records import Change
from proxy.change.states import with_state
from proxy.change.tasks import Task
from proxy.history.undo_rejection import is_pruned
from proxy.queue import task_branch
from proxy.queue.dependencies import Footprint
from proxy.queue.pending import refresh_queue
from proxy.queue.state import Gate
from proxy.util.errors import EXPECTED


@contextmanager
def returning_after(gate: Gate, relying: Iterable[Change]) -> Iterator[None]:
    """Queue again the changes that rely on what the block takes back. Hold the gate's lock.

    They are queued before the block, so that no crash can lose them. One whose work is still on
    disk afterwards ends as already done again.
    """
    if returning := [*relying]:
        with gate.db.transaction():
            for change in returning:
                _reopen(gate, change)
    try:
        yield
    finally:
        if returning:
            with suppress(*EXPECTED):  # They are planned again when they are next shown.
                refresh_queue(gate, [path for change in returning for path in change.paths])


def relying_on(gate: Gate, undo: Change) -> Iterator[Change]:
    """Yield other tasks' changes that were found already done at the paths that are undone."""
    undone = [gate.changes.entry(number) for number in undo.covers]
    since = min(entry.decided or 0 for entry in undone)
    return _found_done(gate, {entry.task for entry in undone}, Footprint(undo.paths), since)


def relying_on_task(gate: Gate, task: int, restore: Change) -> Iterator[Change]:
    """Yield the same for a restore that takes back the task's work."""
    return _found_done(gate, {task}, Footprint(restore.paths), gate.tasks.get(task).started)


def _found_done(
    gate: Gate, tasks: Container[int], footprint: Footprint, since: float
) -> Iterator[Change]:
    for entry in gate.changes.applied_since(since):
        if entry.task not in tasks and footprint.overlaps(entry.paths):
            change = gate.changes.get(entry.id)
            if change.is_empty and _can_return(gate, change):
                yield change


def _can_return(gate: Gate, change: Change) -> bool:
    # An edit or an append is only ever done by hand, and could be made a second time.
    if change.forwarded or not isinstance(change.intent, Write | Transform):
        return False
    return not (is_pruned(gate, change) or task_branch.away(gate, change.task))


def _reopen(gate: Gate, change: Change) -> None:
    def unlanded(task: Task) -> Task:
        landings = (
            replace(landing, changes=tuple(n for n in landing.changes if n != change.id))
            for landing in task.landings
        )
        return replace(task, landings=tuple(landings))

    reason = "The same change was on disk already, until that was undone."
    pending = with_state(change, "pending", reason=reason)
    # A held call has had its answer, so the change now waits for the person alone.
    put_back = change.put_back or not change.staged
    gate.changes.put(replace(pending, note="", part_of=None, put_back=put_back))
    if change.part_of:
        whole = gate.changes.get(change.part_of)
        gate.changes.put(replace(whole, covers=tuple(n for n in whole.covers if n != change.id)))
    gate.tasks.update(change.task, unlanded)
