"""What a person is shown before deciding."""

from collections.abc import Collection
from dataclasses import dataclass

from proxy.change.records import Change
from proxy.gate.gate import Gate
from proxy.gate.queue import up_to_date
from proxy.gate.tasks import dependencies
from proxy.gate.tasks.sets import as_one


@dataclass(frozen=True)
class Review:
    """A change or a set as it would be applied now, for a person to decide on."""

    change: Change  # several staged changes are one change of kind "set"
    members: tuple[Change, ...] = ()
    problem: str = ""  # why it could not be applied now

    @property
    def revisions(self) -> dict[int, int]:
        """What to approve, so that only what was shown can be written."""
        return {member.id: member.revision for member in self.members}


def look(gate: Gate, ids: Collection[int]) -> Review:
    """Pending changes as they would be applied now, with those they need. Others as they were."""
    if not (checked := up_to_date(gate, dependencies.group_of(gate, ids))):
        decided = gate.changes.get(max(ids))
        return Review(decided, (decided,))
    members = tuple(change for change, _ in checked)
    if failed := [f"Change {change.id}: {problem}" for change, problem in checked if problem]:
        workable = [change for change, problem in checked if not problem]
        shown = as_one(gate, workable) if len(members) > 1 and workable else members[-1]
        return Review(shown, members, failed[0] if len(members) > 1 else checked[0][1])
    return Review(as_one(gate, members), members)
