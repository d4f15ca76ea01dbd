"""List the saved and the failed checkpoints for a front end."""

from typing import NamedTuple

from proxy.change.checkpoints import Checkpoint
from proxy.queue.state import Gate


class CheckpointList(NamedTuple):
    saved: list[Checkpoint]  # The newest comes first.
    failed: list[Checkpoint]  # These are the latest attempts of their roots, and they failed.


def list_checkpoints(gate: Gate) -> CheckpointList:
    attempts = gate.checkpoints.newest_first()
    latest = {attempt.root: attempt for attempt in reversed(attempts)}
    return CheckpointList(
        saved=[attempt for attempt in attempts if not attempt.problem],
        failed=[attempt for attempt in latest.values() if attempt.problem],
    )
