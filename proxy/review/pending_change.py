"""Build the up-to-date view of a change or a set that the person sees before deciding."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from proxy.change.records import Change
from proxy.queue import dependencies
from proxy.queue.pending import bring_up_to_date
from proxy.queue.replan import Problem
from proxy.queue.sets import as_one
from proxy.queue.state import Gate
from proxy.review.file_list import Steps, steps_by_path


@dataclass(frozen=True, eq=False)
class OverlapGroup:
    """This is the net effect of those changes of a set whose paths no other changes touch."""

    change: Change
    steps: Mapping[str, Steps]  # The keys are listed paths.


@dataclass(frozen=True)
class Review:
    """A review is a change or a set as it would be applied now, for the person to decide on."""

    change: Change  # Several staged changes appear as one change of kind "set".
    members: tuple[Change, ...] = ()
    problem: str = ""  # This says why the change cannot be applied now.
    # If there are groups, `change` is only their sum, for display.
    groups: tuple[OverlapGroup, ...] = ()
    is_away: bool = False  # The problem is only that the person is not on the task's branch.

    @cached_property
    def steps(self) -> Mapping[str, Steps]:
        """Return the steps at each listed path."""
        listed = {path: here for group in self.groups for path, here in group.steps.items()}
        return listed if self.groups else steps_by_path(self.change)

    @cached_property
    def revisions(self) -> dict[int, int]:
        """Return the revision of each member, so that an approval writes only what was shown."""
        return {member.id: member.revision for member in self.members}


def load_review(gate: Gate, ids: Collection[int]) -> Review:
    """Return the review of these changes and of the changes that they need.

    Pending changes are shown as they would be applied now, and decided changes as they were.
    """
    return build_review(gate, ids, bring_up_to_date(gate, dependencies.group_of(gate, ids)))


def build_review(
    gate: Gate, ids: Collection[int], checked: Sequence[tuple[Change, Problem | None]]
) -> Review:
    """Build the review from changes that have just been planned again."""
    if not checked:
        decided = gate.changes.get(max(ids))
        return Review(decided, (decided,))
    members = tuple(change for change, _ in checked)
    if away := next((problem for _, problem in checked if problem and problem.is_away), None):
        return Review(as_one(gate, members), members, away.cause, is_away=True)
    if failed := [f"Change {change.id}: {problem}" for change, problem in checked if problem]:
        workable = [change for change, problem in checked if not problem]
        shown = as_one(gate, workable) if len(members) > 1 and workable else members[-1]
        return Review(shown, members, failed[0] if len(members) > 1 else str(checked[0][1]))
    return Review(as_one(gate, members), members)
