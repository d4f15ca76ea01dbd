"""Checkpoints among the changes of the history."""

import heapq
from collections.abc import Sequence

from proxy.change.checkpoints import Checkpoint
from proxy.change.records import ChangeSummary
from proxy.history.restore import Restoration
from proxy.queue.state import Gate
from proxy.util.errors import Refusal
from proxy.util.paths import overlap

Moment = ChangeSummary | Checkpoint


def merged(entries: Sequence[ChangeSummary], checkpoints: Sequence[Checkpoint]) -> list[Moment]:
    """All are newest first. A task's checkpoint comes before its changes, though the first of
    them may have been proposed while it was being taken."""
    first = {entry.task: entry.created for entry in entries if entry.task}

    def time_of(moment: Moment) -> float:
        if isinstance(moment, ChangeSummary):
            return moment.created
        return min(moment.created, first.get(moment.task, moment.created))

    saved: list[Moment] = sorted(checkpoints, key=time_of, reverse=True)
    return list(heapq.merge(entries, saved, key=time_of, reverse=True))


def since(gate: Gate, moment: Moment) -> Restoration:
    """All that its task did. With no task, all since it, or since the checkpoint before it."""
    if moment.task and gate.checkpoints.of_task(moment.task):
        return Restoration.of_task(gate, moment.task)
    if isinstance(moment, Checkpoint):
        return Restoration.of_checkpoint(gate, moment.id)
    for each in gate.checkpoints.newest_first():
        if each.tree and each.created <= moment.created and overlap(moment.paths, [each.root]):
            return Restoration.of_checkpoint(gate, each.id)
    raise Refusal(f"There is no checkpoint from before change {moment.id}.")
