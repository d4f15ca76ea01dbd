"""The life of a change: the only code that gives it another state."""

import time
from dataclasses import replace

from proxy.change.deciders import NOBODY, Decider
from proxy.change.records import Change, State

MOVES: dict[State, tuple[State, ...]] = {
    "pending": ("applied", "approved", "rejected", "withdrawn", "failed"),
    "approved": ("running", "pending", "rejected", "withdrawn", "failed"),
    "running": ("applied", "failed"),
    "applied": ("undone", "failed"),  # it is journalled as applied, and may then break off
    "undone": ("applied",),
    "failed": ("running",),  # a host may report its write after it was given up
    "rejected": ("pending",),  # the person may put it back
    "withdrawn": ("pending",),  # with the rejected change that it needed
}


class IllegalMove(Exception):
    """A bug, and so no `Refusal`: nothing may carry on as if the change had merely failed."""


def with_state(
    change: Change, state: State, by: Decider | None = None, reason: str | None = None
) -> Change:
    """The change in its next state. With `by`, that is a decision, and is made now."""
    if state not in MOVES[change.state]:
        raise IllegalMove(f"Change {change.id} is {change.state}, and cannot become {state}.")
    change = replace(change, state=state, reason=change.reason if reason is None else reason)
    if state == "pending":
        return replace(change, decided=None, decided_by=NOBODY)
    if state in ("running", "applied"):
        change = replace(change, stale=False)
    return change if by is None else replace(change, decided=time.time(), decided_by=by)
