"""Mark each queued deletion that is really a move to a place that the review does not cover.

The review shows nothing of an ignored folder or of the sandbox's own home, so moving a file there
looks like deleting the file. Applying that deletion alone would lose the file.
"""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from proxy.change.marks.concerns import Concern, Mark
from proxy.change.nodes import File
from proxy.change.plans import Put, split_into_leaf_steps
from proxy.change.records import Change, ChangeSummary
from proxy.change.tree_diff import similar_by_lines
from proxy.change.trees import Leaf, absolute
from proxy.disk.files import read
from proxy.disk.nofollow import NoFollowDir, walk_entries
from proxy.queue.state import Gate
from proxy.sandbox.linux.layers import Layers
from proxy.util.errors import EXPECTED
from proxy.util.paths import relative, within
from proxy.util.units import KB
from proxy.workspace.workspace import Workspace

_LARGEST_EDITED = 256 * KB  # A larger file is recognised only if it is unchanged.


class _Deleted(NamedTuple):
    """A file that a pending change deletes."""

    change: int
    path: str
    file: File


def mark_moved_away(
    gate: Gate,
    pending: Sequence[ChangeSummary],
    workspace: Workspace,
    unreviewed: Iterable[str],
    since: int,
) -> None:
    """Mark the pending deletions of files that the command moved out of the review.

    Call this after the command has ended, and before its workspace is removed. `unreviewed` lists
    the paths in the project that no change covers. `since` is when the command started.
    """
    by_size: dict[int, list[_Deleted]] = {}
    by_name: dict[str, list[_Deleted]] = {}
    deleted_files = list(_deleted_files(gate, pending))
    for deleted in deleted_files:
        by_size.setdefault(deleted.file.size, []).append(deleted)
        by_name.setdefault(os.path.basename(deleted.path), []).append(deleted)
    if not by_size:
        return
    # A marked change waits for the person, so a file that is moved into it may never arrive either.
    waiting = [path for entry in pending if entry.warnings for path in entry.paths]
    moves = list(_moves_stopped_at_target(gate, pending, deleted_files))
    for files, path, status in _files_in(workspace, [*unreviewed, *waiting]):
        same_size, same_name = by_size.get(status.st_size), by_name.get(os.path.basename(path))
        if not (same_size or same_name) or (status.st_ctime_ns < since and os.path.lexists(path)):
            continue
        with suppress(*EXPECTED):
            for deleted in _originals(files, path, same_size or [], same_name or []):
                moves.append((deleted, path))
    marks: dict[int, Mark] = {}
    for deleted, target in moves:
        names = (_display_path(end, workspace.root) for end in (deleted.path, target))
        marks.setdefault(deleted.change, Mark(Concern.MOVED_AWAY, tuple(names)))
    with gate.exclusive(), gate.db.transaction():
        for number, mark in marks.items():
            change = gate.changes.get(number)
            if change.state == "pending" and not change.is_marked(Concern.MOVED_AWAY):
                gate.changes.put(replace(change, warnings=(mark, *change.warnings)))


def _deleted_files(gate: Gate, pending: Sequence[ChangeSummary]) -> Iterator[_Deleted]:
    """Yield the files that the changes delete, except for empty files, which are all alike."""
    for entry in pending:
        if not (entry.removal or entry.files):
            continue
        for leaf in _file_steps(gate.changes.get(entry.id)):
            if isinstance(leaf.old, File) and leaf.old.size and not leaf.new:
                yield _Deleted(entry.id, leaf.path, leaf.old)


def _file_steps(change: Change) -> Iterator[Put]:
    return (
        leaf
        for step in change.plan.steps
        if isinstance(step, Put)
        for leaf in split_into_leaf_steps(step)
    )


def _moves_stopped_at_target(
    gate: Gate, pending: Sequence[ChangeSummary], deleted_files: Sequence[_Deleted]
) -> Iterator[tuple[_Deleted, str]]:
    """Yield each deleted file, with its target, whose move would be applied only in part.

    A move onto an existing file is two changes: a write and a deletion. The move is incomplete if
    the write was rejected, or if the rules would apply only the deletion.
    """
    newest = pending[-1]
    rules = gate.rules_for(gate.agents.get(newest.agent_id))

    @cache
    def is_allowed(number: int) -> bool:
        change = gate.changes.get(number)
        return not (change.conflict or change.edited) and rules.judge(change).action == "allow"

    def targets_by_digest(entries: Iterable[ChangeSummary]) -> dict[str, str]:
        steps = (leaf for entry in entries for leaf in _file_steps(gate.changes.get(entry.id)))
        return {leaf.new.digest: leaf.path for leaf in steps if isinstance(leaf.new, File)}

    rejected, left_waiting = targets_by_digest(gate.changes.of_task(newest.task, ["rejected"])), {}
    if any(is_allowed(deleted.change) for deleted in deleted_files):
        left_waiting = targets_by_digest(entry for entry in pending if not is_allowed(entry.id))
    for deleted in deleted_files:
        if (target := rejected.get(deleted.file.digest)) and target != deleted.path:
            yield deleted, target
        elif deleted.file.digest in left_waiting and is_allowed(deleted.change):
            yield deleted, left_waiting[deleted.file.digest]


def _files_in(
    workspace: Workspace, paths: list[str]
) -> Iterator[tuple[NoFollowDir, str, os.stat_result]]:
    """Yield each file under `paths` in the workspace, and each in the sandbox's private layers."""
    layers = Layers.load(workspace.scratch)
    outside = layers.ignored | layers.homes | layers.temporary
    places = [(workspace.files, path) for path in paths]
    places += [(NoFollowDir(private, real), real) for real, private in outside.items()]
    for files, top in places:
        with suppress(*EXPECTED):
            status = files.stat(top)
            if status and stat.S_ISREG(status.st_mode):
                yield files, top, status
            elif status and stat.S_ISDIR(status.st_mode):
                for name, entry in walk_entries("", files.actual_path(top)):
                    if entry.is_file(follow_symlinks=False):
                        yield files, absolute(top, name), entry.stat(follow_symlinks=False)


def _originals(
    files: NoFollowDir, path: str, same_size: list[_Deleted], same_name: list[_Deleted]
) -> list[_Deleted]:
    """Return the deleted files that have this file's content, or its name and most of its lines."""
    with files.open(path) as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest() if same_size else ""  # type: ignore[call-overload]
        if unchanged := [deleted for deleted in same_size if deleted.file.digest == digest]:
            return unchanged
        stream.seek(0)
        data = stream.read(_LARGEST_EDITED + 1)
    small = (deleted for deleted in same_name if deleted.file.size <= _LARGEST_EDITED)
    return [deleted for deleted in small if _are_similar(read(deleted.file), data)]


def _are_similar(old: bytes, new: bytes) -> bool:
    """Compare two contents by the measure that the review uses to recognise a move."""
    similar = similar_by_lines(lambda content: content)
    return similar(Leaf(stat.S_IFREG, len(old), old), Leaf(stat.S_IFREG, len(new), new))


def _display_path(path: str, root: str) -> str:
    return relative(path, root) if within(path, root) else path
