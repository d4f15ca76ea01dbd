"""Build the queue's rows: one row for each held change, and a file tree for each staged set."""

import os
import posixpath
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

from console.diff.document import what_happens
from console.queue.listed_tasks import ListedTask
from console.text.generated_files import is_generated
from proxy.change.kinds import Kind
from proxy.change.nodes import File, Folder, Link
from proxy.change.plans import Plan, Put, Rename, Step
from proxy.change.records import ChangeSummary
from proxy.change.viewed import fingerprint
from proxy.frontend import changes
from proxy.plan.summary import common_root, text_diff
from proxy.queue.overlap_groups import PerGroupCache
from proxy.queue.state import Gate
from proxy.review.file_list import listed_steps
from proxy.review.net_diffs import GroupDiff, NetDiffCache
from proxy.util.errors import EXPECTED
from proxy.util.paths import ancestors, relative, tree_order, within
from proxy.util.units import count, format_size


class Role(StrEnum):
    """The kind of thing that a queue row stands for."""

    PROJECT = "project"  # This row is a heading.
    TASK = "task"  # This row is a heading above a task's held changes.
    CHANGE = "change"  # This row is a held change.
    SET = "set"
    FOLDER = "folder"
    # The remaining roles are for a file of a set, and say what happens to the file.
    NEW = "new"
    CHANGED = "changed"
    REPLACED = "replaced"
    MOVED = "moved"
    DELETED = "deleted"


@dataclass(frozen=True)
class QueueRow:
    """A row of the queue."""

    key: Hashable  # The key keeps the row selected while the queue changes.
    entries: tuple[ChangeSummary, ...]  # Approving the row approves these changes.
    # If this is not empty, rejecting the row rejects only these changes.
    own: tuple[ChangeSummary, ...] = ()
    role: Role = Role.CHANGE
    path: str = ""
    label: str = ""
    depth: int = 0  # This is the depth below the row's set. A heading's depth is negative.
    added: int = 0
    removed: int = 0
    files: int = 0  # This is the number of files under the row of a folder, a set or a project.
    steps: tuple[Step, ...] = ()  # Only a file of a set has steps.
    generated: bool = False  # This row is a generated file, or the folder row above all of those.
    # Only the row of a task with a workspace has this. Only such a row may have no entries.
    listed: ListedTask | None = None

    @property
    def task(self) -> int:
        return self.listed.id if self.listed else self.entries[0].task if self.entries else 0

    @property
    def to_decide(self) -> int:
        """Return how much a held change, a set or a project adds to the count of what waits.

        A task with a workspace counts its files, however many rounds have changed each. It counts
        nothing while its agent is at work in the background.
        """
        if self.listed:
            return 0 if self.listed.is_unfinished_work else self.files or len(self.entries)
        return self.files if self.role == Role.PROJECT else len(self.entries)

    @property
    def can_fold(self) -> bool:
        return self.role == Role.FOLDER or bool(self.listed and self.files)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.steps)

    @property
    def nature(self) -> str:
        """Return what to show for a file with no line counts: "link", "mode" or its size."""
        match self.steps[-1:]:
            case [Put(old=Link()) | Put(new=Link())]:
                return "link"
            case [Put(old=old, new=new, in_place=in_place)] if in_place or old == new:
                return "mode"
            case [Put(old=File() as file, new=None) | Put(new=File() as file)]:
                return format_size(file.size)
        return ""

    @cached_property
    def flagged(self) -> list[ChangeSummary]:
        return list(filter(is_flagged, self.entries))


def count_to_decide(rows: Iterable[QueueRow]) -> int:
    return sum(row.to_decide for row in rows if not row.depth)


def is_flagged(entry: ChangeSummary) -> bool:
    """Return True if the change conflicts, is stale, has warnings or cannot be undone."""
    return entry.conflict or entry.stale or bool(entry.warnings) or not entry.undoable


@dataclass(frozen=True)
class _TreeRow:
    order: str
    item: QueueRow
    folders: tuple[str, ...]  # The folders are in order from the root down.


@dataclass
class _GroupRows:
    """The cached file rows of one overlap group."""

    files: list[QueueRow]
    diff: GroupDiff | None = None  # The cache keeps a diff only while a view holds it.
    root: str = ""
    rows: list[_TreeRow] = field(default_factory=list)

    def under(self, root: str) -> list[_TreeRow]:
        if root != self.root:
            self.root, self.rows = root, [_tree_row(file, root) for file in self.files]
        return self.rows


class RowBuilder:
    """Builds the queue's rows. In a set, only files with new changes are computed again."""

    def __init__(self, gate: Gate, diffs: NetDiffCache) -> None:
        self._gate, self._diffs = gate, diffs
        self._sets: dict[int, PerGroupCache[ChangeSummary, _GroupRows]] = {}

    def items(self, queue: Sequence[ChangeSummary]) -> list[QueueRow]:
        sets: dict[int, list[ChangeSummary]] = {}
        for entry in (entry for entry in queue if entry.staged):
            sets.setdefault(entry.task, []).append(entry)
        self._sets = {
            task: self._sets.get(task) or PerGroupCache(self._group_rows) for task in sets
        }
        trees = {members[0].id: self._tree(tuple(members)) for members in sets.values()}
        items: list[QueueRow] = []
        for entry in queue:
            items += trees.get(entry.id, []) if entry.staged else [QueueRow(entry.id, (entry,))]
        return items

    def _group_rows(self, members: tuple[ChangeSummary, ...]) -> _GroupRows:
        try:
            diff = self._diffs.of([changes.with_plan(self._gate, member.id) for member in members])
            return _GroupRows(list(_files(members, diff.plan.steps)), diff)
        # The disk has changed since the proposal. The review explains the problem.
        except EXPECTED:
            return _GroupRows([])

    def _tree(self, members: tuple[ChangeSummary, ...]) -> list[QueueRow]:
        task = members[0].task
        root = common_root(tuple({member.root for member in members}), (members[0].root,))
        rows = [row for group in self._sets[task].of(members) for row in group.under(root)]
        rows.sort(key=lambda row: (row.item.generated, row.order))
        inside: dict[str, list[QueueRow]] = {}
        for row in rows:
            for folder in row.folders:
                inside.setdefault(folder, []).append(row.item)
        added, removed = sum(r.item.added for r in rows), sum(r.item.removed for r in rows)
        whole = QueueRow((task, ""), members, role=Role.SET, added=added, removed=removed)
        tree = [replace(whole, files=len(rows))]
        for row in rows:
            for depth, folder in enumerate(row.folders, 1):
                if files := inside.pop(folder, None):
                    tree.append(_folder_row(task, folder, depth, files))
            tree.append(row.item)
        return tree


def _folder_row(task: int, folder: str, depth: int, files: Sequence[QueueRow]) -> QueueRow:
    generated = files[0].generated
    label = count(len(files), "generated file") if generated else f"{os.path.basename(folder)}/"
    return QueueRow(
        (task, folder, "/"),
        entries=_unique([entry for file in files for entry in file.entries]),
        own=_unique([entry for file in files for entry in file.own]),
        role=Role.FOLDER,
        path=folder,
        label=label,
        depth=depth,
        added=sum(file.added for file in files),
        removed=sum(file.removed for file in files),
        files=len(files),
        generated=generated,
    )


def _tree_row(file: QueueRow, root: str) -> _TreeRow:
    if is_generated(file.path, root):
        # Wherever they are, these files share one folder row, which has the root as its path.
        label = posixpath.join(posixpath.dirname(relative(file.path, root)), file.label)
        item = replace(file, label=label, depth=2, generated=True)
        return _TreeRow(tree_order(file.path), item, (root,))
    above = [folder for folder in ancestors(file.path) if folder != root and within(folder, root)]
    return _TreeRow(tree_order(file.path), replace(file, depth=len(above) + 1), tuple(above[::-1]))


def _files(members: tuple[ChangeSummary, ...], steps: tuple[Step, ...]) -> Iterator[QueueRow]:
    """Yield a row for each file whose net state differs from the disk's."""
    by_path: dict[str, list[ChangeSummary]] = {}
    for entry in members:
        for path in entry.paths[1::2] if entry.kind == Kind.COPY else entry.paths:
            by_path.setdefault(path, []).append(entry)
    moves = {step.path: step.source for step in steps if isinstance(step, Rename)}
    rows: dict[str, list[Step]] = {}
    for step in listed_steps(Kind.SET, steps):
        rows.setdefault(step.path, []).append(step)
    for path, path_steps in rows.items():
        step, above = path_steps[-1], (path, *ancestors(path))
        origins = [moves[top] + path[len(top) :] for top in above if top in moves]
        own = [entry for name in (path, *origins) for entry in by_path.get(name, ())]
        entries = own + [entry for folder in above[1:] for entry in by_path.get(folder, ())]
        entries = entries or [e for e in members if any(within(p, path) for p in e.paths)]
        if entries:
            node = step.node if isinstance(step, Rename) else step.new or step.old
            label = os.path.basename(path) + ("/" if isinstance(node, Folder) else "")
            counts = _counts(step) if isinstance(step, Put) else (0, 0)
            key, role = (members[0].task, path), Role(what_happens(path_steps))
            about = _unique(entries), _unique(own or entries)
            yield QueueRow(key, *about, role, path, label, 0, *counts, steps=tuple(path_steps))


def _unique(entries: list[ChangeSummary]) -> tuple[ChangeSummary, ...]:
    return tuple({entry.id: entry for entry in entries}.values())


def _counts(step: Put) -> tuple[int, int]:
    diff = text_diff(Kind.SET, Plan((step.path,)), step)
    return (diff.added, diff.removed) if diff else (0, 0)
