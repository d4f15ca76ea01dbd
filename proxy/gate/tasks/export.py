"""Pending changes as one patch, so that they can be tried in a copy before they are approved."""

from collections.abc import Sequence
from dataclasses import replace

from proxy.change.records import Change
from proxy.errors import Refusal
from proxy.gate.checking import recheck_in_order
from proxy.gate.gate import Gate
from proxy.gate.tasks.sets import as_one


def combined(gate: Gate, ids: Sequence[int]) -> Change:
    """What approving all of these, in order, would do to the disk as it is now."""
    members = []
    changes = (replace(gate.changes.get(number), staged=True) for number in ids)
    for change, problem in recheck_in_order(gate, changes):
        if problem:
            raise Refusal(f"Change {change.id} does not apply after those before it. {problem}")
        members.append(change)
    # Git patches know only files, and one that is moved and edited is safest given by content.
    return as_one(gate, members, renames=False)
