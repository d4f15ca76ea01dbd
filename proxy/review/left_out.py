"""Keep the part of a change that was left out of an approval, so that it can be proposed again."""

import time
from collections.abc import Collection, Iterator

from proxy.change.intents import Transform, Transition
from proxy.change.kinds import Kind
from proxy.change.plans import Plan, Put, Rename
from proxy.change.records import Change
from proxy.disk.overlay import Overlay
from proxy.review.file_list import steps_by_path
from proxy.util.errors import EXPECTED, Refusal


def between(kept: Change, whole: Change, paths: Collection[str], limit: int) -> Transform | None:
    """Return the transform from the approved part to the whole proposal, at the given paths.

    `limit` is the most bytes that are read at any one path.
    """
    try:
        return Transform(tuple(_transitions(kept, whole, paths, limit)))
    except EXPECTED:  # A file that is left out and cannot be read must not stop the approval.
        return None


def as_change(approved: Change, by: str) -> Change:
    """Return the left-out part as a new, unplanned proposal of the same agent."""
    if not approved.left_out:
        raise Refusal(
            f"Nothing that was left out of change {approved.id} is kept: it was approved whole "
            "or not at all, or the rest has been put back or pruned."
        )
    return Change(
        agent_id=approved.agent_id,
        task=approved.task,
        agent=approved.agent,
        tool=approved.tool,
        kind=Kind.UPDATE,
        created=time.time(),
        reason=f"It was left out of change {approved.id}, and put back by {by}.",
        put_back=True,
        warnings=approved.warnings,  # Planning keeps only the marks that it cannot work out again.
        intent=approved.left_out,
        plan=Plan((), (), approved.plan.encoding),
    )


def _transitions(
    kept: Change, whole: Change, paths: Collection[str], limit: int
) -> Iterator[Transition]:
    approved, proposed = Overlay().after(kept.plan.steps), Overlay().after(whole.plan.steps)
    listed = steps_by_path(whole)
    for path in sorted(paths):
        steps = listed[path]
        if all(isinstance(step, Put) and step.in_place for step in steps):
            yield Transition(path, approved.leaf(path), proposed.leaf(path))
            continue
        was, now = approved.node(path, limit), proposed.node(path, limit)
        move = next((step for step in steps if isinstance(step, Rename)), None)
        if move and move not in kept.plan.steps:
            yield Transition(path, approved.node(move.source, limit), now, move.source)
            if was:
                yield Transition(path, was, None)
        else:
            yield Transition(path, was, now)
