"""Decide which changes may be approved in bulk, without the person reading each diff."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum

from proxy.change.records import ChangeSummary
from proxy.plan.summary import MARKERS


class Obstacle(StrEnum):
    """An obstacle is why a change needs its own decision. The person is shown the value."""

    QUESTION = "needs an answer of its own"
    TOO_LARGE = "cannot be undone"
    CONFLICT = "conflict"
    STALE = "stale"
    CONFLICT_MARKERS = str(MARKERS)
    PARTLY_CHOSEN = "you chose only some hunks"
    REVISED = "has a later revision"
    EDITED = "edited"
    MARKED = "marked"


class BulkPolicy(Enum):
    """A policy lists the obstacles that stop one way of approving in bulk.

    The first obstacle that applies is the one that is reported.
    """

    # The console's `A` shows a summary that names every mark. The person made any edit themselves.
    AFTER_SUMMARY = (
        Obstacle.QUESTION,
        Obstacle.TOO_LARGE,
        Obstacle.CONFLICT,
        Obstacle.STALE,
        Obstacle.CONFLICT_MARKERS,
        Obstacle.PARTLY_CHOSEN,
    )
    # `approve --all` and `approve --task` show nothing first, so they take only what was proposed.
    AS_PROPOSED = (Obstacle.QUESTION, Obstacle.TOO_LARGE, Obstacle.REVISED)
    # Rules and grants approve a run's changes with no person present.
    UNATTENDED = (Obstacle.QUESTION, Obstacle.MARKED, Obstacle.CONFLICT, Obstacle.EDITED)


@dataclass(frozen=True)
class Batch:
    """A batch separates the groups that may be approved in bulk from the changes that may not."""

    ready: list[Sequence[ChangeSummary]]  # Each group is approved as one change.
    obstacles: dict[ChangeSummary, Obstacle]  # Each of these holds back its whole group.


def split_by_policy(
    groups: Iterable[Sequence[ChangeSummary]],
    policy: BulkPolicy,
    partly_chosen: Collection[int] = (),
) -> Batch:
    """Return the groups that the policy allows, and why the policy stops the others.

    `partly_chosen` has the ids of the changes in which the person left out lines that an approval
    would write.
    """
    batch = Batch([], {})
    for group in groups:
        obstacles = {
            entry: obstacle
            for entry in group
            if (obstacle := _first_obstacle(entry, policy, entry.id in partly_chosen))
        }
        if obstacles:
            batch.obstacles.update(obstacles)
        else:
            batch.ready.append(group)
    return batch


def _first_obstacle(
    entry: ChangeSummary, policy: BulkPolicy, is_partly_chosen: bool
) -> Obstacle | None:
    applies = {
        Obstacle.QUESTION: entry.question and not entry.question.can_be_approved_in_bulk,
        Obstacle.TOO_LARGE: entry.too_large,
        Obstacle.CONFLICT: entry.conflict,
        Obstacle.STALE: entry.stale,
        Obstacle.CONFLICT_MARKERS: MARKERS in entry.warnings,
        Obstacle.PARTLY_CHOSEN: is_partly_chosen,
        Obstacle.REVISED: entry.revision > 1,
        Obstacle.EDITED: entry.edited,
        Obstacle.MARKED: bool(entry.warnings),
    }
    return next((obstacle for obstacle in policy.value if applies[obstacle]), None)
