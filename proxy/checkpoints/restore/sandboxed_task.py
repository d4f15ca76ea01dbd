"""Work out a root's state with one sandboxed task's changes undone, and nothing else changed."""

from collections.abc import Sequence

from proxy.change.records import Change
from proxy.change.tree_builder import TreeBuilder
from proxy.change.tree_diff import differing
from proxy.change.trees import (
    Dir,
    Leaf,
    Tree,
    TreeEntry,
    absolute,
    entries_in,
    joined,
    same,
)
from proxy.checkpoints.placed_steps import PlacedMove, placed_steps
from proxy.checkpoints.restore.other_tasks import is_under, merged_file
from proxy.queue.state import Gate


class SandboxedTaskUndo:
    """The goal of a restore for a task whose every write came through the gate.

    The goal starts from the disk and not from the checkpoint, so a path that the task never changed
    cannot change.
    """

    def __init__(self, gate: Gate, root: str, saved: TreeEntry | None, now: Tree) -> None:
        self._gate, self._root, self._now = gate, root, now
        self._tree = TreeBuilder(now.top, like=saved)
        # At these paths later work builds on the task's, so all of it stays.
        self.built_on_by_others: list[str] = []
        # This tree is the disk with only the task's moves undone.
        self._only_moved = TreeBuilder(now.top, like=saved)
        # This holds content that the store may lack, by digest.
        self._sources: dict[str, bytes | str] = {}

    @property
    def top(self) -> TreeEntry | None:
        return self._tree.top

    def take_back(self, changes: Sequence[Change]) -> None:
        """Undo the task's applied changes, which must be given oldest first."""
        for change in reversed(changes):
            for step in placed_steps(reversed(change.plan.steps), self._root, self._now):
                if isinstance(step, PlacedMove):
                    if step.source and step.target:
                        self._move_back(step.source, step.target)
                else:
                    for path, before, after, _ in differing(step.was, step.now, step.path):
                        self._reverse(path, before, after)

    def source(self, path: str, digest: str) -> bytes | str:
        return self._sources.get(digest, self._gate.blobs.path(digest))

    def _move_back(self, source: str, target: str) -> None:
        moved = self._tree.at(target)
        if not moved or moved.skip_reason or self._tree.at(source) or self._is_blocked(source):
            if moved or not self._tree.at(source):
                self._note_built_on_by_others(target)
            return
        self._note_sources(target)
        self._tree.move(target, source)
        self._only_moved.move(target, source)
        self.built_on_by_others = [
            source + path.removeprefix(target) if is_under(path, target) else path
            for path in self.built_on_by_others
        ]

    def _reverse(self, path: str, before: TreeEntry | None, after: TreeEntry | None) -> None:
        """Undo the task's change of `path` from `before` to `after`."""
        here = self._tree.at(path)
        if same(here, before) or path in self.built_on_by_others:
            return
        if isinstance(before, Dir) and isinstance(after, Dir):  # Only the mode changed.
            if isinstance(here, Dir) and here.mode == after.mode:
                self._tree.set_folder_mode(path, before.mode)
        elif same(here, after) and not self._is_blocked(path):
            self._tree.put(path, before)
        elif isinstance(here, Dir) and isinstance(after, Dir):
            self._remove_own_entries(path, before, after)
        elif isinstance(here, Dir) and isinstance(before, Dir):
            for name, entry in before.entries.items():
                self._reverse(joined(path, name), entry, None)
        elif merged := self._merge(path, before, after):
            self._tree.put(path, merged)
        else:
            self._tree.put(path, self._only_moved.at(path))
            self._note_built_on_by_others(path)

    def _remove_own_entries(self, path: str, before: TreeEntry | None, made: Dir) -> None:
        """Remove what the task put in a folder that it made.

        The folder stays if other work is in it.
        """
        for name, entry in made.entries.items():
            self._reverse(joined(path, name), None, entry)
        if isinstance(rest := self._tree.at(path), Dir) and not rest.entries:
            self._tree.put(path, before)
        elif before:
            self._note_built_on_by_others(path)

    def _merge(self, path: str, before: TreeEntry | None, after: TreeEntry | None) -> Leaf | None:
        self._note_sources(path)
        if not (merged := merged_file(after, self._tree.at(path), before, self.source)):
            return None
        leaf, data = merged
        self._sources[leaf.content.hex()] = data
        return leaf

    def _note_sources(self, path: str) -> None:
        """Record where the files under `path` are on disk, because the store may lack their
        content.
        """
        for inner, entry in entries_in(self._now.at(path), path):
            if isinstance(entry, Leaf) and entry.is_file:
                self._sources.setdefault(entry.content.hex(), absolute(self._root, inner))

    def _is_blocked(self, path: str) -> bool:
        """Return True if a file or a link now stands where this path needs a folder."""
        while path := path.rpartition("/")[0]:
            if isinstance(self._tree.at(path), Leaf):
                return True
        return False

    def _note_built_on_by_others(self, path: str) -> None:
        if path not in self.built_on_by_others:
            self.built_on_by_others.append(path)
