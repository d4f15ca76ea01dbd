"""Convert a change's steps to the relative paths and tree entries that checkpoints use."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from proxy.change.nodes import Folder, Node
from proxy.change.plans import Put, Rename, Step
from proxy.change.tree_steps import entry_of
from proxy.change.trees import Dir, Tree, TreeEntry
from proxy.disk.scan.project_tree import GIT_SETTINGS
from proxy.util.paths import relative, within


class PlacedMove(NamedTuple):
    """A move. The source or the target is None if the root's tree does not cover it."""

    source: str | None
    target: str | None


class PlacedPut(NamedTuple):
    """A step that changed the entry at `path` from `was` to `now`."""

    path: str
    was: TreeEntry | None
    now: TreeEntry | None
    in_place: bool  # Only a folder's mode changed, and neither entry lists the folder's content.


def placed_steps(steps: Iterable[Step], root: str, now: Tree) -> Iterator[PlacedMove | PlacedPut]:
    """Convert steps to the terms of a root's tree. `now` is the root's latest scan."""
    for step in steps:
        if isinstance(step, Rename):
            yield PlacedMove(covered_name(step.source, root), covered_name(step.path, root))
        elif put := _placed_put(step, root, now):
            yield put


def covered_name(path: str, root: str) -> str | None:
    """Return a path as a root's tree names it, or None if no tree of that root can hold it."""
    if not within(path, root):
        return None
    name = relative(path, root)
    in_git = f"/{name}/".partition("/.git/")[2].partition("/")[0]
    return name if in_git in ("", *GIT_SETTINGS) else None


def _placed_put(step: Put, root: str, now: Tree) -> PlacedPut | None:
    old, new, path = step.old, step.new, step.path
    if within(root, path) and not step.in_place:  # The step replaced a folder around the root.
        for name in filter(None, relative(root, path).split("/")):
            old, new = (n.entries.get(name) if isinstance(n, Folder) else None for n in (old, new))
        path = root
    if (inner := covered_name(path, root)) is None or not (old or new):
        return None

    def to_entry(node: Node | None) -> TreeEntry | None:
        if node is None:
            return None
        return _without_git_history(entry_of(node, now.at(inner)), os.path.basename(path))

    return PlacedPut(inner, to_entry(old), to_entry(new), step.in_place)


def _without_git_history(entry: TreeEntry, name: str) -> TreeEntry:
    if not isinstance(entry, Dir):
        return entry
    kept = {
        inner: _without_git_history(child, inner)
        for inner, child in entry.entries.items()
        if name != ".git" or inner in GIT_SETTINGS
    }
    return Dir(entry.mode, kept)
