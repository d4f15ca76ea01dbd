"""Move a change from one state to another, and refuse the transitions that are not allowed.

No other code changes the state of a change.
"""

import time
from dataclasses import replace

from proxy.change.deciders import NOBODY, Decider
from proxy.change.records import Change, State

NEXT_STATES: dict[State, tuple[State, ...]] = {
    "pending": ("applied", "approved", "rejected", "withdrawn", "failed"),
    "approved": ("running", "pending", "rejected", "withdrawn", "failed"),
    "running": ("applied", "failed"),
    # A change is journalled as applied first, and the write may then fail.
    # One that wrote nothing, as it was already done, is pending again when that work is undone.
    "applied": ("undone", "failed", "pending"),
    "undone": ("applied",),
    "failed": ("running",),  # A client may report its write after Writegate has stopped waiting.
    "rejected": ("pending",),  # The person may put a rejected change back in the queue.
    "withdrawn": ("pending",),  # The change returns with the rejected change that it needed.
}


class IllegalTransition(Exception):
    """A bug caused a forbidden state transition.

    This is not a `Refusal`, so that no code carries on as if the change had merely failed.
    """


def with_state(
    change: Change, state: State, by: Decider | None = None, reason: str | None = None
) -> Change:
    """Return the change in a new state. With `by`, also record who decided, and the time."""
    forgets_write = (change.state, state) == ("applied", "pending") and not change.is_empty
    if state not in NEXT_STATES[change.state] or forgets_write:
        raise IllegalTransition(f"Change {change.id} is {change.state}, and cannot become {state}.")
    change = replace(change, state=state, reason=change.reason if reason is None else reason)
    if state == "pending":
        return replace(change, decided=None, decided_by=NOBODY)
    if state in ("running", "applied"):
        change = replace(change, stale=False)
    return change if by is None else replace(change, decided=time.time(), decided_by=by)
