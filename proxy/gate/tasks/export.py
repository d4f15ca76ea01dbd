"""Pending changes as one patch, so that they can be tried in a copy before they are approved."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from proxy.change.nodes import Folder
from proxy.change.patch import patch
from proxy.change.plans import Put
from proxy.change.records import Change
from proxy.disk.files import read
from proxy.disk.overlay import Overlay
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


def left_empty(change: Change) -> Iterator[bytes]:
    """A remark for each folder that a patch would take away with its last file, though it stays."""
    after = Overlay().after(change.plan.steps)
    deleted = (step for step in change.plan.steps if isinstance(step, Put) and not step.new)
    for folder in sorted({os.path.dirname(step.path) for step in deleted} - {change.root}):
        if after.kind(folder) == "folder" and not after.entries(folder):
            yield from patch([Put(folder, None, Folder())], change.root, read)
