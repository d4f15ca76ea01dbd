"""What a front end may ask about the list of checkpoints."""

from typing import NamedTuple

from proxy.change.checkpoints import Checkpoint
from proxy.queue.state import Gate


class CheckpointList(NamedTuple):
    saved: list[Checkpoint]  # newest first
    failed: list[Checkpoint]  # the latest attempt in each root, where that attempt failed


def listed(gate: Gate) -> CheckpointList:
    attempts = gate.checkpoints.newest_first()
    latest = {attempt.root: attempt for attempt in reversed(attempts)}
    return CheckpointList(
        saved=[attempt for attempt in attempts if not attempt.problem],
        failed=[attempt for attempt in latest.values() if attempt.problem],
    )
