"""Replay other tasks' changes on a checkpoint, so that restoring one task keeps their work."""

import hashlib
from collections import defaultdict
from collections.abc import Container, Iterable
from typing import NamedTuple

from proxy.change.kinds import Kind
from proxy.change.marks.concerns import Concern
from proxy.change.nodes import File
from proxy.change.records import Change
from proxy.change.text.encoding import is_binary
from proxy.change.text.merge import merge
from proxy.change.tree_builder import TreeBuilder
from proxy.change.tree_diff import Difference, differing
from proxy.change.trees import (
    Dir,
    Leaf,
    Source,
    Tree,
    TreeEntry,
    entries_in,
    entry_at,
    joined,
    same,
)
from proxy.checkpoints.placed_steps import PlacedMove, PlacedPut, placed_steps
from proxy.disk.files import read
from proxy.queue.state import Gate
from proxy.util.errors import Refusal


class _Goal(NamedTuple):
    """The entry that a path would be restored to, at some point in the history."""

    entry: TreeEntry | None
    built_on_by_others: tuple[str, ...] = ()


class _Move(NamedTuple):
    """Another task's move: the earlier goals of its two ends, and the entry that it moved."""

    source: _Goal
    target: _Goal
    arrived: TreeEntry | None


class OtherTasksReplay:
    """A checkpoint's tree with other tasks' changes applied: the root without one task's work.

    The user's undos and restores are applied too. Otherwise, restoring one task would bring back
    work of another task that the user had undone.
    """

    def __init__(self, gate: Gate, root: str, saved: TreeEntry | None, now: Tree) -> None:
        self._gate, self._root, self._now, self._saved = gate, root, now, saved
        self._tree = TreeBuilder(saved, like=now.top)
        self.tasks: set[int] = set()  # These are the other tasks that have work in the tree.
        # At these paths the tasks' work cannot be separated, so all of it stays.
        self.built_on_by_others: list[str] = []
        self._merged: dict[str, bytes] = {}
        # This holds what was at each path where a parent folder had to be created.
        self._before_parent: dict[str, TreeEntry | None] = {}
        self._moves: dict[tuple[str, str], _Move] = {}
        # For each path, this lists every entry that it has had on disk, with the goal at that time.
        self._path_history = defaultdict[str, list[tuple[TreeEntry | None, _Goal]]](list)

    @property
    def top(self) -> TreeEntry | None:
        return self._tree.top

    def keep(self, changes: Iterable[Change], but: int, landed: Container[int]) -> None:
        """Apply the changes of every task except `but`, and the user's undos and restores.

        `landed` holds the ids of all changes applied since the checkpoint, in any root.
        """
        touched: set[tuple[int, str]] = set()
        for change in changes:
            is_theirs = change.state == "applied" and change.task not in (0, but)
            takes_back = change.state == "applied" and _is_replayed_undo(change, landed)
            for step in placed_steps(change.plan.steps, self._root, self._now):
                if isinstance(step, PlacedMove):
                    source, target = step
                    if is_theirs:
                        self._move(source, target)
                    elif takes_back and source and target:
                        self._move_back(source, target)
                    names = [name for name in (source, target) if name is not None]
                else:
                    self._replay_put(step, is_theirs, takes_back)
                    names = [step.path]
                touched.update((change.task, name) for name in names if is_theirs)
        for path in self.built_on_by_others:
            self._set_entry(path, self._now.at(path))
        self.tasks = {
            task
            for task, path in touched
            if not same(self._tree.at(path), entry_at(self._saved, path))
        }

    def source(self, path: str, digest: str) -> bytes | str:
        return self._merged.get(digest, self._gate.blobs.path(digest))

    def _goal(self, path: str) -> _Goal:
        built_on_by_others = (other for other in self.built_on_by_others if is_under(other, path))
        return _Goal(self._tree.at(path), tuple(built_on_by_others))

    def _replay_put(self, put: PlacedPut, is_theirs: bool, takes_back: bool) -> None:
        self._remember(put.path, put.was)
        for difference in differing(put.was, put.now, put.path) if is_theirs or takes_back else ():
            (self._take_back if takes_back else self._apply_theirs)(difference)
        self._remember(put.path, put.now)

    def _remember(self, path: str, held: TreeEntry | None) -> None:
        for inner, entry in entries_in(held, path) if held else [(path, None)]:
            self._path_history[inner].append((entry, self._goal(inner)))

    def _recall(self, path: str, held: TreeEntry | None) -> _Goal | None:
        """Return the goal that was recorded when `path` last had the entry `held`.

        Later records have been undone, so they move to the front, where they are searched last.
        """
        past = self._path_history[path]
        for index in range(len(past), 0, -1):
            if same(past[index - 1][0], held):
                past[:] = past[index:] + past[:index]
                return past[-1][1]
        return None

    def _take_back(self, undone: Difference) -> None:
        """Apply one difference from an undo or a restore to the goal.

        A difference that cannot be applied undid some of the task's own work, and is skipped.
        """
        path, was, now, _ = undone
        here = self._tree.at(path)
        earlier = self._recall(path, now)
        if isinstance(was, Dir) and isinstance(now, Dir):  # Only the folder's mode changed.
            like = earlier.entry if earlier else now
            if isinstance(here, Dir) and isinstance(like, Dir) and here.mode == was.mode:
                self._set_entry(path, Dir(like.mode, here.entries))
        elif earlier:
            self._rewind(path, earlier)
        elif same(entry_at(self._saved, path), now):
            self._rewind(path, _Goal(now))
        elif isinstance(was, Dir) and isinstance(here, Dir) and not now:
            for name, entry in was.entries.items():
                self._take_back(Difference(joined(path, name), entry, None))
            if isinstance(rest := self._tree.at(path), Dir) and not rest.entries:
                self._set_entry(path, None)
        elif isinstance(now, Dir) and now.entries:
            for name, entry in now.entries.items():
                self._take_back(Difference(joined(path, name), None, entry))
        elif not now or same(here, was):
            self._set_entry(path, now)
        elif was and (merged := self._merge(was, here, now)):
            self._set_entry(path, merged)

    def _rewind(self, path: str, goal: _Goal) -> None:
        self._set_entry(path, goal.entry)
        self.built_on_by_others = [
            other for other in self.built_on_by_others if not is_under(other, path)
        ]
        self.built_on_by_others += goal.built_on_by_others

    def _move_back(self, source: str, target: str) -> None:
        """Reverse a move.

        If the source is missing or the target is taken, the move was the task's own, and is
        skipped.
        """
        here = self._tree.at(source)
        move = self._moves.pop((target, source), None)
        if move and same(here, move.arrived):
            self._rewind(source, move.target)
            self._rewind(target, move.source)
        elif here and not self._tree.at(target):
            self._move(source, target)

    def _move(self, source: str | None, target: str | None) -> None:
        moved = None if source is None else self._tree.at(source)
        arrived = None if target is None else moved or self._now.at(target)
        if source and target:
            self._moves[source, target] = _Move(self._goal(source), self._goal(target), arrived)
        if source is not None:
            self._set_entry(source, None)
        if target is not None:
            self._set_entry(target, arrived)
        self.built_on_by_others = [
            joined(target, path[len(source) + 1 :]).rstrip("/")
            if source and target and is_under(path, source)
            else path
            for path in self.built_on_by_others
        ]

    def _apply_theirs(self, theirs: Difference) -> None:
        path, was, now, _ = theirs
        here = self._tree.at(path)
        if isinstance(here, Dir) and isinstance(now, Dir):
            self._set_entry(path, Dir(now.mode if was else here.mode, here.entries))
            for name, entry in now.entries.items():
                self._apply_theirs(Difference(joined(path, name), None, entry))
        elif isinstance(was, Dir) and isinstance(now, Dir):
            return  # A change of mode alone does not keep a folder that the task made.
        elif not (was and now) or same(here, was) or same(here, now):
            self._set_entry(path, now)
        elif merged := self._merge(was, here, now):
            self._set_entry(path, merged)
        elif path not in self.built_on_by_others:
            self.built_on_by_others.append(path)

    def _merge(self, was: TreeEntry, here: TreeEntry | None, now: TreeEntry) -> Leaf | None:
        if not (merged := merged_file(was, here, now, self.source)):
            return None
        leaf, data = merged
        self._merged[leaf.content.hex()] = data
        return leaf

    def _set_entry(self, path: str, entry: TreeEntry | None) -> None:
        """Set an entry. A folder that was created only as a parent is removed once it is empty."""
        folder = path.rpartition("/")[0]
        while entry and folder and not self._tree.is_folder(folder):
            self._before_parent[folder] = self._tree.at(folder)
            folder = folder.rpartition("/")[0]
        self._tree.put(path, entry)
        self._tree.prune_empty_parents(
            path, self._before_parent.__contains__, self._before_parent.pop
        )


def merged_file(
    base: TreeEntry | None, ours: TreeEntry | None, theirs: TreeEntry | None, source: Source
) -> tuple[Leaf, bytes] | None:
    """Merge two edits of a text file. Return the entry and its content, or None if that fails."""
    files = [entry for entry in (base, ours, theirs) if isinstance(entry, Leaf) and entry.is_file]
    if len(files) < 3:
        return None
    base, ours, theirs = files
    mode = ours.mode if base.mode == theirs.mode else theirs.mode
    digests = [file.content.hex() for file in files]
    try:
        old, one, other = (read(File(digest, 0, None, source("", digest))) for digest in digests)
    except Refusal:  # One of the versions was pruned.
        return None
    if any(map(is_binary, (old, one, other))) or (merged := merge(old, one, other)).conflicts:
        return None
    return Leaf(mode, len(merged.data), hashlib.sha256(merged.data).digest()), merged.data


def _is_replayed_undo(change: Change, landed: Container[int]) -> bool:
    """Return True if a change is an undo or a restore that has to be replayed.

    A change that was both applied and undone since the checkpoint is skipped, and so is its undo.
    An undo that left a database alone is not skipped, because its change is still applied.
    """
    undoes_older = change.kind == Kind.UNDO and any(n not in landed for n in change.covers)
    return undoes_older or change.kind == Kind.RESTORE or change.is_marked(Concern.DATABASE_LEFT)


def is_under(path: str, top: str) -> bool:
    return not top or f"{path}/".startswith(f"{top}/")
