"""Undo applied changes, without destroying any later work."""

import math
import os
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import takewhile

from proxy.change.deciders import Decider
from proxy.change.kinds import Kind
from proxy.change.landings import BranchMove
from proxy.change.marks.concerns import Concern, Mark
from proxy.change.nodes import File, Folder, Node, files_in, mode_of, walk
from proxy.change.plans import Plan, Put, Rename, Step, paths_of_step
from proxy.change.records import Change, ChangeSummary
from proxy.change.text.encoding import is_binary
from proxy.change.text.merge import merge
from proxy.disk import case_collisions
from proxy.disk.databases import DatabaseOpen, require_closed
from proxy.disk.files import DISK, read
from proxy.disk.net_steps import missing_parents, net_steps
from proxy.disk.overlay import Overlay
from proxy.disk.scan.git_history import is_history
from proxy.plan import whole_databases
from proxy.plan.summary import with_nearest_owners
from proxy.queue.self_approval import require_person
from proxy.queue.state import Gate
from proxy.queue.task_branch import current_branch
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors, overlap


class FileInTheWay(Refusal):
    """An undo is refused because of what has happened to one file since."""

    def __init__(self, number: int, obstacle: str) -> None:
        super().__init__(f"Change {number} cannot be undone. {obstacle}")
        self.obstacle = obstacle


def preview(gate: Gate, ids: Collection[int]) -> Change:
    """Return the undo of these changes, newest first, as a change that is not stored yet."""
    numbers = {gate.changes.entry(number).part_of or number for number in ids}
    changes = sorted(map(gate.changes.get, numbers), key=lambda c: (c.decided or 0, c.id))
    view = Overlay().after(_submodule_links(gate, changes))
    left = whole_databases.open_databases(step for change in changes for step in change.plan.steps)
    partial_undos = _partial_undos(gate, after=min(numbers))
    covered = []
    for change in reversed(changes):
        _check_undoable(gate, change)
        remaining = _steps_to_undo(change)
        for earlier in partial_undos:
            if change.id in earlier.covers:
                remaining = whole_databases.only_databases(
                    remaining, whole_databases.left_by(earlier)
                )
        taken_back = whole_databases.without_databases(remaining, left)
        if taken_back or not remaining:
            covered.append(change.id)
        try:
            whole_databases.check_undo(change, taken_back, view)
            for step in reversed(taken_back):
                view = view.after(_reverse(step, view, change.plan.encoding))
        except Refusal as refusal:
            in_the_way = FileInTheWay(change.id, str(refusal))
            if elsewhere := _landed_elsewhere(gate, [change]):
                raise Refusal(f"{in_the_way} {elsewhere}") from None
            raise in_the_way from None
    if not (steps := net_steps(view, math.inf)):
        if left:
            raise DatabaseOpen(left[0])
        if elsewhere := _landed_elsewhere(gate, changes):
            raise Refusal(f"There is nothing to take back here. {elsewhere}")
        raise Refusal(
            "There is nothing to take back: the files are already as they were, "
            "or the new folder holds later work."
        )
    case_collisions.check(DISK, steps)
    require_closed(steps)
    plan = Plan.of(steps, changes[0].plan.encoding)
    undo = Change(
        agent="undo",
        tool="undo",
        kind=Kind.UNDO,
        created=time.time(),
        covers=tuple(covered),
        plan=plan,
    )
    undo = with_nearest_owners(undo, plan, tuple(change.root for change in changes))
    marks = (Mark(Concern.DATABASE_LEFT, (database,)) for database in left)
    return replace(undo, warnings=(*undo.warnings, *marks))


def applied_by(gate: Gate, task: int, *, or_none: bool = False) -> list[int]:
    """Return the ids of the task's applied changes, for `undo` to take back."""
    applied = gate.changes.of_task(gate.tasks.get(task).id, ["applied"])
    top_level = (e for e in applied if not e.part_of and (not e.question or e.has_unknown_effects))
    changes = map(gate.changes.get, (entry.id for entry in top_level))
    # A wrapped server's call has no steps, but may have done anything. It is included so that the
    # undo is refused.
    ids = [c.id for c in changes if c.plan.steps or c.pruned or c.has_unknown_effects]
    if not (ids or or_none):
        raise Refusal(f"Task {task} has applied nothing that could be taken back.")
    return ids


def undo(
    gate: Gate,
    ids: Collection[int],
    by: str,
    shown: Change | None = None,
    move: BranchMove | None = None,
) -> Change:
    """Undo applied changes, or refuse if the plan is no longer the one that was `shown`.

    With `move`, the commits that hold the changes come off their branch at the same time.
    """
    require_person(gate)
    with gate.exclusive():
        change = preview(gate, ids)
        # Planning reads a file more than once. If the file was saved in between, a second plan
        # differs.
        if (shown or preview(gate, ids)).plan != change.plan:
            raise Refusal("The files changed since this undo was planned. Nothing was written.")
        names = ", ".join(map(str, change.covers))
        exception = ", except for an open database" if whole_databases.left_by(change) else ""
        reason = f"Takes back change {names}{exception}."
        change = replace(change, agent=by, reason=reason)
        return gate.committer.commit(change, Decider(by), move=move)


def _landed_elsewhere(gate: Gate, changes: Sequence[Change]) -> str:
    """Name the branch on which one of these changes was landed, if it is not checked out."""
    ids = {change.id for change in changes}
    for task in sorted({change.task for change in changes} - {0}):
        for landing in gate.tasks.get(task).landings:
            if ids.isdisjoint(landing.changes):
                continue
            if (here := current_branch(landing.top)) and here != landing.branch_name:
                there = landing.branch_name
                return f"Task {task} was landed on {there}, and you are on {here}. Undo it there."
    return ""


def _submodule_links(gate: Gate, changes: Sequence[Change]) -> list[Step]:
    """Return the removal of each `.git` file that a landing added among these changes' files."""
    markers = set()
    for task in {change.task for change in changes} - {0}:
        for landing in gate.tasks.get(task).landings:
            if tops := [move.top for move in landing.submodules if not move.old]:
                paths = [path for c in changes if c.id in landing.changes for path in c.paths]
                markers |= {os.path.join(top, ".git") for top in tops if overlap([top], paths)}
    return [Put(path, DISK.node(path), None) for path in markers if DISK.kind(path) == "file"]


def _partial_undos(gate: Gate, after: int) -> list[ChangeSummary]:
    """Return the applied undos after change `after` that left an open database alone."""
    later = takewhile(lambda entry: entry.id > after, gate.changes.newest_first())
    return [entry for entry in later if entry.state == "applied" and whole_databases.left_by(entry)]


def _steps_to_undo(change: Change) -> Sequence[Step]:
    """Return the steps of a change that an undo should reverse.

    A folder that was made outside the gate may also hold files that no scan covers, and those files
    stay. A `.git` that was made outside the gate stays whole, because a scan covers only its config
    and hooks. The git history that a restore added stays too, because later commits may need it.
    """
    if change.kind == Kind.RESTORE:
        return [step for step in change.plan.steps if not _adds_history(step, change.root)]
    if change.kind != Kind.OUTSIDE:
        return change.plan.steps
    steps: list[Step] = []
    for step in change.plan.steps:
        if isinstance(step, Put) and not step.old:
            for path, node in walk(step.new, step.path):
                steps.append(Put(path, None, Folder() if isinstance(node, Folder) else node))
        else:
            steps.append(step)
    git_dirs = _new_git_dirs(change)
    return [step for step in steps if git_dirs.isdisjoint((step.path, *ancestors(step.path)))]


def _new_git_dirs(change: Change) -> set[str]:
    """Return the `.git` folders that a change created."""
    return {
        path
        for step in change.plan.steps
        if isinstance(step, Put) and not step.old
        for path, node in walk(step.new, step.path)
        if isinstance(node, Folder) and os.path.basename(path) == ".git"
    }


def _adds_history(step: Step, root: str) -> bool:
    return isinstance(step, Put) and not step.old and is_history(step.path, root)


def _check_undoable(gate: Gate, change: Change) -> None:
    name = f"Change {change.id}"
    if change.state != "applied":
        raise Refusal(f"{name} is {change.state}. Only an applied change can be undone.")
    if change.host:
        raise Refusal(f"{name} allowed a host. Take that back with `writegate hosts --forget`.")
    if change.pruned and not change.plan.steps:
        raise Refusal(f"{name} cannot be undone: what it replaced has been pruned.")
    if not change.plan.steps:
        raise Refusal(f"{name} changed no file that Writegate knows of, so it cannot be undone.")
    if change.kind == Kind.OUTSIDE and not _steps_to_undo(change):
        raise Refusal(f"{name} only created a .git, and an undo never deletes a repository.")
    if not change.undoable:
        raise Refusal(f"{name} was too large to save, so it cannot be undone.")
    if not os.path.isdir(change.root):  # The root's disk may only be unplugged.
        raise Refusal(f"{name} cannot be undone: {change.root} is gone. Mount or create it first.")
    for step in change.plan.steps:
        lost = files_in(step.old) if isinstance(step, Put) else ()
        if not all(os.path.exists(gate.blobs.path(file.digest)) for file in lost):
            raise Refusal(f"{name} cannot be undone: what it replaced has been pruned.")


def _reverse(step: Step, view: Overlay, encoding: str) -> list[Step]:
    """Return the steps that reverse one step, given the files as `view` has them."""
    for above in (folder for end in paths_of_step(step) for folder in ancestors(end)):
        if view.kind(above) == "link":
            raise Refusal(f"{above} has become a link.")
    if isinstance(step, Rename):
        if (node := view.leaf(step.path)) is None:
            raise Refusal(f"{step.path} is no longer there.")
        if view.stat(step.source):
            raise Refusal(f"Something else now stands at {step.source}.")
        return [*missing_parents(view, step.source), Rename(step.path, step.source, node)]
    if step.in_place and step.old and step.new:
        folder = view.leaf(step.path)
        is_unchanged = isinstance(folder, Folder) and mode_of(folder) == mode_of(step.new)
        return [Put(step.path, folder, step.old, in_place=True)] if is_unchanged else []
    if step.makes_empty_folder and view.kind(step.path) == "folder" and view.entries(step.path):
        return []  # The folder holds later work, so it stays.
    now = view.node(step.path)
    if now == step.old and now != step.new:
        return []
    old = _node_after_undo(step, now, encoding)
    return [*(missing_parents(view, step.path) if old else ()), Put(step.path, now, old)]


def _node_after_undo(step: Put, now: Node | None, encoding: str) -> Node | None:
    """Return what the path should hold after the undo, keeping later edits that merge cleanly."""
    old, new = step.old, step.new
    if not (isinstance(old, File) and isinstance(new, File) and isinstance(now, File)):
        if now != new:
            raise Refusal(f"{step.path} has changed since, and that work would be lost.")
        return old
    # The file keeps its current mode, unless this change set the mode.
    like = now if mode_of(old) == mode_of(new) else old
    if now == new:
        return old.replacing(like)
    versions = read(new), read(now), read(old)
    if any(map(is_binary, versions)) or (merged := merge(*versions, encoding)).conflicts:
        raise Refusal(
            f"The same part of {step.path} has changed since, and that work would be lost."
        )
    return File.of(merged.data).replacing(like)
