"""Merge changes and checkpoints into one timeline, and find the checkpoint for each item."""

import heapq
from collections.abc import Sequence

from proxy.change.checkpoints import Checkpoint
from proxy.change.records import ChangeSummary
from proxy.history.restore import Restoration
from proxy.queue.state import Gate
from proxy.util.errors import Refusal
from proxy.util.paths import overlap

TimelineItem = ChangeSummary | Checkpoint


def merge_timeline(
    entries: Sequence[ChangeSummary], checkpoints: Sequence[Checkpoint]
) -> list[TimelineItem]:
    """Merge changes and checkpoints. Both the inputs and the result are newest first.

    A task's checkpoint counts as older than the task's changes, even if the first change was
    proposed while the checkpoint was being taken.
    """
    first = {entry.task: entry.created for entry in entries if entry.task}

    def time_of(moment: TimelineItem) -> float:
        if isinstance(moment, ChangeSummary):
            return moment.created
        return min(moment.created, first.get(moment.task, moment.created))

    saved: list[TimelineItem] = sorted(checkpoints, key=time_of, reverse=True)
    return list(heapq.merge(entries, saved, key=time_of, reverse=True))


def restoration_for(gate: Gate, moment: TimelineItem) -> Restoration:
    """Return a comparison of the disk with the state before a change or at a checkpoint.

    Use the checkpoints of the item's task if it has any. Otherwise use the checkpoint itself, or
    the last checkpoint before the change.
    """
    if moment.task and gate.checkpoints.of_task(moment.task):
        return Restoration.of_task(gate, moment.task)
    if isinstance(moment, Checkpoint):
        return Restoration.of_checkpoint(gate, moment.id)
    for each in gate.checkpoints.newest_first():
        if each.tree and each.created <= moment.created and overlap(moment.paths, [each.root]):
            return Restoration.of_checkpoint(gate, each.id)
    raise Refusal(f"There is no checkpoint from before change {moment.id}.")
