"""Approve the calls of a task that cannot be part of a landing's one transaction.

A hooked agent or a wrapped server writes its own files, and each held call needs its own answer.
So these calls are approved first, and their work is committed once it is on disk.
"""

import time
from collections.abc import Collection, Mapping

from proxy.gate import decisions
from proxy.queue import dependencies
from proxy.queue.state import Gate
from proxy.review.partial_approval import Choice
from proxy.util.errors import Refusal

WRITE_SECONDS = 20.0  # The agent's program has this long to write what was approved.
_POLL_SECONDS = 0.05


def is_one_transaction(gate: Gate, ids: Collection[int]) -> bool:
    """Return True if Writegate itself can write all these changes in a single approval."""
    entries = [gate.changes.entry(number) for number in ids]
    if any(entry.forwarded for entry in entries):
        return False
    return len(entries) <= 1 or all(entry.staged for entry in entries)


def approve_in_turn(
    gate: Gate, task: int, shown: Mapping[int, int], by: str, choice: Choice | None
) -> list[int]:
    """Approve each call at the revision shown, and wait for its write. Return the applied ids."""
    applied: list[int] = []
    for group in dependencies.decision_groups(map(gate.changes.entry, shown), sorted(shown)):
        try:
            revisions = {number: shown[number] for number in group}
            applied.append(decisions.approve(gate, revisions, by, choice=choice).id)
            await_writes(gate, task)
        except Refusal as refusal:
            if not applied:
                raise
            raise not_committed(applied, str(refusal)) from None
    return applied


def await_writes(gate: Gate, task: int) -> None:
    """Wait until the agent's program has written every approved call, or refuse."""
    deadline, awaited = time.monotonic() + WRITE_SECONDS, set[int]()
    while writing := gate.changes.of_task(task, ["approved", "running"]):
        if not (ids := {entry.id for entry in writing if not entry.question}):
            break
        if time.monotonic() > deadline:
            raise Refusal(
                f"The agent has not written change {min(ids)} yet. Land the task once it has."
            )
        awaited |= ids
        time.sleep(_POLL_SECONDS)
    for entry in map(gate.changes.entry, sorted(awaited)):
        if entry.state != "applied":
            raise Refusal(f"The agent did not write change {entry.id}. {entry.reason}".strip())


def not_committed(approved: Collection[int], cause: str) -> Refusal:
    numbers = ", ".join(map(str, approved))
    return Refusal(f"Change {numbers} was approved, but nothing was committed. {cause}")
