"""Combine pending changes for export as one patch, which can be tried before the approval."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from proxy.change.nodes import File, Folder, walk
from proxy.change.patches.write import patch
from proxy.change.plans import Put, Rename, Step, paths_of_step, split_into_leaf_steps
from proxy.change.records import Change
from proxy.disk.files import read
from proxy.disk.overlay import Overlay
from proxy.queue.replan import recheck_in_order
from proxy.queue.sets import as_one
from proxy.queue.state import Gate
from proxy.util.errors import Refusal


def combine_changes(gate: Gate, ids: Sequence[int]) -> Change:
    """Return the net effect that approving these changes in order would have on the disk now."""
    members = []
    changes = (replace(gate.changes.get(number), staged=True) for number in ids)
    for change, problem in recheck_in_order(gate, changes):
        if problem and not problem.is_away:
            raise Refusal(f"Change {change.id} does not apply after those before it. {problem}")
        members.append(change)
    return as_one(gate, members, renames=False)


def as_git_would(gate: Gate, change: Change) -> Change:
    """Rewrite a combined change as git would show it: file by file, with moves as renames."""
    origins: dict[str, str] = {}
    for step in (step for number in change.covers for step in gate.changes.get(number).plan.steps):
        if isinstance(step, Rename):
            for (source, _), (target, _) in zip(
                walk(step.node, step.source), walk(step.node, step.path), strict=True
            ):
                origins[target] = origins.pop(source, source)
    files = [
        leaf
        for step in change.plan.steps
        if isinstance(step, Put)
        for leaf in split_into_leaf_steps(step)
    ]
    gone = {file.path: file.old for file in files if isinstance(file.old, File) and not file.new}
    moves: list[Step] = []
    for file in files:
        source = origins.get(file.path, "")
        if not file.old and isinstance(file.new, File) and (old := gone.get(source)):
            moves += [
                Rename(source, file.path, old),
                *split_into_leaf_steps(Put(file.path, old, file.new)),
            ]
    moved = {end for step in moves for end in paths_of_step(step)}
    rest = (file for file in files if file.path not in moved)
    return replace(change, plan=replace(change.plan, steps=(*moves, *rest))) if moves else change


def empty_folder_remarks(change: Change) -> Iterator[bytes]:
    """Yield a patch remark for each folder that the change empties but keeps.

    Applying the patch would remove such a folder together with its last file.
    """
    after = Overlay().after(change.plan.steps)
    deleted = (step for step in change.plan.steps if isinstance(step, Put) and not step.new)
    for folder in sorted({os.path.dirname(step.path) for step in deleted} - {change.root}):
        if after.kind(folder) == "folder" and not after.entries(folder):
            yield from patch([Put(folder, None, Folder())], change.root, read)
