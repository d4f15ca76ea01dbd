"""Compute the summary of a change that lists show: its paths, line totals and warnings."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from proxy.change.intents import named_paths
from proxy.change.kinds import MIXED_KINDS, TEXT_KINDS, Kind
from proxy.change.marks import detect
from proxy.change.marks.concerns import LASTING, Concern, Mark
from proxy.change.nodes import File, Folder, Node, size_of, walk
from proxy.change.plans import (
    Plan,
    Put,
    Rename,
    Step,
    paths_of_step,
    paths_touched_by,
    split_into_leaf_steps,
)
from proxy.change.records import Change
from proxy.change.text.diff import Diff
from proxy.change.text.encoding import BINARY_PROBE, is_binary
from proxy.change.text.merge import OURS
from proxy.disk import ownership
from proxy.disk.files import open_content, read
from proxy.util.errors import EXPECTED
from proxy.util.paths import ancestors, within
from proxy.util.units import MB

OUTDATED, OUTSIDE = Mark(Concern.OUTDATED), Mark(Concern.OUTSIDE)
UNFORESEEN, MARKERS = Mark(Concern.UNFORESEEN), Mark(Concern.MARKERS)
LARGEST_SHOWN = 128 * MB
_KINDS_THAT_WRITE = Kind.WRITE, Kind.APPEND, Kind.EDIT, Kind.UPDATE, Kind.PATCH


def with_summary(change: Change, plan: Plan, roots: tuple[str, ...]) -> Change:
    """Return the change with this plan, and with the plan's paths, totals and warnings."""
    added = removed = 0
    steps = plan.main_steps
    warnings = [warning for warning in change.warnings if warning.concern in LASTING]
    # A file is also marked under the name by which it is reached or copied.
    named = named_paths(change.intent).values() if change.intent else ()
    paths = [*named, *(path for step in steps for path in paths_touched_by(step))]
    warnings += detect.changed_path_marks(paths, _moved_or_deleted(steps))
    if any(map(_breaks_hard_link, steps)):
        warnings.append(Mark(Concern.HARD_LINK))
    warnings += _arrival_marks(plan)
    taken = ((step.path, step.old) for step in steps if isinstance(step, Put) and not step.in_place)
    warnings += ownership.marks(Concern.FOREIGN, taken)
    for step in file_by_file(change.kind, steps):
        if isinstance(step, Put) and (diff := text_diff(change.kind, plan, step)):
            added, removed = added + diff.added, removed + diff.removed
            warnings += detect.content_marks(diff) if step.new else []
            if change.edited and re.search(b"(?m)^" + OURS, diff.new.data):
                warnings.append(MARKERS)
    may_be_outside = change.forwarded or change.put_back
    if may_be_outside and not all(any(within(p, root) for root in roots) for p in plan.paths):
        warnings.append(OUTSIDE)
    if change.has_unknown_effects:
        warnings.append(UNFORESEEN)
    nodes = [_affected_node(step) for step in (steps[-1:] if change.kind == Kind.MOVE else steps)]
    many = len(nodes) > 1 or any(isinstance(node, Folder) for node in nodes)
    files = sum(not isinstance(found, Folder) for node in nodes for _, found in walk(node))
    return replace(
        change,
        plan=plan,
        paths=plan.paths,
        renamed=any(
            isinstance(step, Rename) and paths_of_step(step) == plan.paths for step in steps
        ),
        removal=change.kind in (Kind.UPDATE, Kind.PATCH) and _only_deletes(plan),
        creation=change.kind in _KINDS_THAT_WRITE and _only_creates(plan),
        root=common_root(plan.paths, roots),
        added=added,
        removed=removed,
        files=files if many else None,
        size=sum(map(size_of, nodes)),
        undoable=plan.undoable and not change.has_unknown_effects,
        warnings=tuple(dict.fromkeys(warnings)),
    )


def with_nearest_owners(change: Change, plan: Plan, roots: tuple[str, ...]) -> Change:
    """Summarise a change that takes work back, with the nearest owners that can be set.

    Content that comes back under another owner is better than no content.
    """
    made = ((step.path, step.new) for step in plan.steps if isinstance(step, Put))
    warnings = ownership.marks(Concern.ADOPTED, made)
    plan = (
        replace(plan, steps=tuple(map(ownership.with_allowed_owners, plan.steps)))
        if warnings
        else plan
    )
    change = with_summary(change, plan, roots)
    return replace(change, warnings=(*change.warnings, *warnings))


def _moved_or_deleted(steps: Iterable[Step]) -> set[str]:
    """Return the paths that the steps move or delete whole, and the targets of the moves."""
    return {
        end
        for step in steps
        if isinstance(step, Rename) or not step.new
        for end in paths_of_step(step)
    }


def _breaks_hard_link(step: Step) -> bool:
    """Return True if the step writes one name of a file whose other names keep the old content."""
    if not isinstance(step, Put) or not step.old or not step.new:
        return False
    replaced = (leaf.old for leaf in [step, *split_into_leaf_steps(step)] if leaf.new)
    return any(isinstance(old, File) and old.meta and old.meta.links > 1 for old in replaced)


def _only_deletes(plan: Plan) -> bool:
    return bool(plan.steps) and all(isinstance(step, Put) and not step.new for step in plan.steps)


def _only_creates(plan: Plan) -> bool:
    return bool(plan.steps) and all(isinstance(step, Put) and not step.old for step in plan.steps)


def _arrival_marks(plan: Plan) -> Iterator[Mark]:
    """Yield the marks for new names, and for files whose content does not fit their name."""
    for step in plan.steps:
        if isinstance(step, Rename):
            new, old = {step.path: step.node}, {}
        else:
            new, old = dict(walk(step.new, step.path)), dict(walk(step.old, step.path))
        yield from detect.name_marks(map(os.path.basename, new.keys() - old.keys()))
        for path, node in new.items():
            if isinstance(node, File) and node != old.get(path):
                with suppress(*EXPECTED):  # A file can be moved without permission to read it.
                    yield from detect.format_marks(path, partial(_first_bytes, node))


def _first_bytes(file: File) -> bytes:
    with open_content(file) as stream:
        return stream.read(BINARY_PROBE)


def file_by_file(kind: str, steps: Iterable[Step]) -> Iterator[Step]:
    """Split the steps that write whole folders, as in a set or an undo, into one for each file."""
    for step in steps:
        if kind not in MIXED_KINDS or isinstance(step, Rename):
            yield step
            continue
        file_steps = [step]
        if isinstance(step.new, Folder):
            file_steps = [*split_into_leaf_steps(step)] or [step]
        for leaf in file_steps:
            if isinstance(leaf.new, File) and not isinstance(leaf.old, File | None):
                yield from (replace(leaf, new=None), replace(leaf, old=None))
            else:
                yield leaf


def text_diff(kind: str, plan: Plan, step: Put) -> Diff | None:
    """Return the diff of a step that creates, rewrites or deletes one text file, or else None."""
    old, new = step.old, step.new
    if not (isinstance(old, File | None) and isinstance(new, File | None)):
        return None
    # A move shows a diff only of the file that it overwrites.
    if kind == Kind.MOVE and (new or step.path != plan.paths[1]):
        return None
    files = [file for file in (old, new) if file]
    if kind not in TEXT_KINDS and any(not f.hashed or f.size > LARGEST_SHOWN for f in files):
        return None
    diff = Diff.between(old, new, read, plan.encoding)
    as_text = kind in TEXT_KINDS or (new and new.typed)
    return diff if as_text or not any(is_binary(s.data) for s in (diff.old, diff.new)) else None


def _affected_node(step: Step) -> Node | None:
    return step.node if isinstance(step, Rename) else step.new or step.old


def common_root(paths: tuple[str, ...], roots: tuple[str, ...]) -> str:
    """Return the first root that holds all the paths, or else their nearest common folder."""
    folders = (*roots, *ancestors(paths[0])) if paths else roots
    holding = (folder for folder in folders if all(within(path, folder) for path in paths))
    return next(holding, os.sep)
