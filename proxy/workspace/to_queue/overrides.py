"""Mark a command's change if it undoes an edit that came from the project during the run."""

import stat
from collections import Counter
from collections.abc import Iterable

from proxy.change.marks.concerns import Concern, Mark
from proxy.change.text.encoding import is_binary
from proxy.change.text.merge import merge
from proxy.change.tree_diff import Difference
from proxy.change.trees import Dir, Leaf, TreeEntry, entry_at
from proxy.workspace.contents import Contents
from proxy.workspace.from_project import SyncedEdits
from proxy.workspace.to_queue.split import files_of

Content = bytes | None  # This is a file's bytes, a link's target, or None for a missing path.


class Overrides:
    """Marks a change that undoes what was last written from the project into the workspace."""

    def __init__(self, bases: Contents) -> None:
        self._bases = bases
        self.brought: SyncedEdits = {}

    def marks(self, base: Dir, group: Iterable[Difference]) -> list[Mark]:
        for path, now in (pair for piece in group for pair in files_of(piece)):
            was = entry_at(base, path)
            if path in self.brought and self._overrides(path, was, now):
                return [Mark(Concern.OVERRIDES)]
        return []

    def _overrides(self, path: str, was: TreeEntry | None, now: Leaf | None) -> bool:
        """Return True if going from `was` to `now` undoes the last edit from the project."""
        before, after = map(self._content, self.brought[path])
        had_it = not drops(before, after, self._content(was))
        return had_it and drops(before, after, self._content(now))

    def _content(self, leaf: TreeEntry | None) -> Content:
        if not isinstance(leaf, Leaf) or leaf.skip_reason:
            return None
        return leaf.content if stat.S_ISLNK(leaf.mode) else self._bases.read(leaf.content.hex())


def reverts(before: Content, after: Content, now: Content) -> bool:
    """Return True if `now` undoes some of the change from `before` to `after`."""
    if before is None or after is None or now is None:
        return now == before != after
    if any(map(is_binary, (before, after, now))):
        return now == before != after
    # The command may have changed the line endings too.
    before, after, now = (data.replace(b"\r\n", b"\n") for data in (before, after, now))
    return merge(before, after, now).favouring_theirs != now


def drops(before: Content, after: Content, now: Content) -> bool:
    """Return True if `now` reverts some of the change, or lacks a line that the change added.

    A line is lost in this way when a file is written from an older read.
    """
    was, then, left = (Counter((data or b"").splitlines()) for data in (before, after, now))
    return reverts(before, after, now) or any(line not in left for line in then - was)
