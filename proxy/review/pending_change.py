"""What a person is shown before deciding."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from proxy.change.records import Change
from proxy.queue import dependencies
from proxy.queue.pending import up_to_date
from proxy.queue.replan import Problem
from proxy.queue.sets import as_one
from proxy.queue.state import Gate
from proxy.review.file_list import Steps, steps_by_path


@dataclass(frozen=True, eq=False)
class OverlapGroup:
    """The net effect of some of a set's changes, whose paths no others touch."""

    change: Change
    steps: Mapping[str, Steps]  # by listed path


@dataclass(frozen=True)
class Review:
    """A change or a set as it would be applied now, for a person to decide on."""

    change: Change  # several staged changes are one change of kind "set"
    members: tuple[Change, ...] = ()
    problem: str = ""  # why it could not be applied now
    strands: tuple[OverlapGroup, ...] = ()  # if it has any, `change` is only their sum

    @cached_property
    def steps(self) -> Mapping[str, Steps]:
        """By listed path."""
        listed = {path: here for strand in self.strands for path, here in strand.steps.items()}
        return listed if self.strands else steps_by_path(self.change)

    @cached_property
    def revisions(self) -> dict[int, int]:
        """What to approve, so that only what was shown can be written."""
        return {member.id: member.revision for member in self.members}


def look(gate: Gate, ids: Collection[int]) -> Review:
    """Pending changes as they would be applied now, with those they need. Others as they were."""
    return reviewed(gate, ids, up_to_date(gate, dependencies.group_of(gate, ids)))


def reviewed(
    gate: Gate, ids: Collection[int], checked: Sequence[tuple[Change, Problem | None]]
) -> Review:
    if not checked:
        decided = gate.changes.get(max(ids))
        return Review(decided, (decided,))
    members = tuple(change for change, _ in checked)
    if failed := [f"Change {change.id}: {problem}" for change, problem in checked if problem]:
        workable = [change for change, problem in checked if not problem]
        shown = as_one(gate, workable) if len(members) > 1 and workable else members[-1]
        return Review(shown, members, failed[0] if len(members) > 1 else str(checked[0][1]))
    return Review(as_one(gate, members), members)
