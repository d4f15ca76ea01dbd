"""The history laid on a saved tree. What it does not account for happened outside the gate."""

import os
import stat
from collections.abc import Iterator

from proxy.change.nodes import File, Folder, Link, Node, mode_of
from proxy.change.plans import Put, Rename
from proxy.change.records import Change
from proxy.change.tree_diff import Difference, differing
from proxy.change.trees import Branch, Entry, Leaf, Tree, Why, entry_at, grafted, same
from proxy.disk.scan.project_tree import GIT_SETTINGS
from proxy.queue.state import Gate
from proxy.util.paths import overlap, relative, within

_TYPE_BITS = {File: stat.S_IFREG, Folder: stat.S_IFDIR}


class Replay:
    def __init__(self, root: str, saved: Tree, now: Tree) -> None:
        self._root, self._now = root, now
        self.top: Entry | None = saved.top

    def apply(self, change: Change) -> list[Difference]:
        """Returns how the paths that it changed had been changed before it, by someone else."""
        found: list[Difference] = []
        for step in change.plan.steps:
            if isinstance(step, Rename):
                self._move(step)
            elif put := placed(step, self._root, self._now):
                here = entry_at(self.top, put.path)
                if step.in_place:
                    if isinstance(here, Branch) and put.now:
                        self._graft(put.path, Branch(put.now.mode, here.entries))
                    continue
                has_folder = isinstance(entry_at(self.top, put.path.rpartition("/")[0]), Branch)
                if has_folder and not same(here, put.now):
                    found += differing(here, put.was, put.path)
                self._graft(put.path, put.now)
        return found

    def rest(self) -> list[Difference]:
        return list(differing(self.top, self._now.top))

    def _move(self, step: Rename) -> None:
        source, target = (covered_name(end, self._root) for end in (step.source, step.path))
        moved = None if source is None else entry_at(self.top, source)
        if source is not None:
            self._graft(source, None)
        if target is not None:  # what a move brought in was never read, so it is taken as it is
            self._graft(target, moved if moved and not moved.why else self._now.at(target))

    def _graft(self, path: str, entry: Entry | None) -> None:
        self.top = grafted(self.top, {path: entry})


def landed(gate: Gate, root: str, numbers: list[int]) -> Iterator[Change]:
    """Those of these changes that touched a root."""
    wanted = (n for n in numbers if overlap(gate.changes.entry(n).paths, [root]))
    return map(gate.changes.get, wanted)


def covered_name(path: str, root: str) -> str | None:
    """A path as a root's tree names it. None if no tree of that root can hold it."""
    if not within(path, root):
        return None
    name = relative(path, root)
    in_git = f"/{name}/".partition("/.git/")[2].partition("/")[0]
    return name if in_git in ("", *GIT_SETTINGS) else None


def placed(step: Put, root: str, now: Tree) -> Difference | None:
    """A step in the terms of a root's tree."""
    old, new, path = step.old, step.new, step.path
    if within(root, path) and not step.in_place:
        for name in filter(None, relative(root, path).split("/")):
            old, new = (n.entries.get(name) if isinstance(n, Folder) else None for n in (old, new))
        path = root
    if (inner := covered_name(path, root)) is None or not (old or new):
        return None
    name, like = os.path.basename(path), now.at(inner)
    return Difference(inner, _entry_of(old, name, like), _entry_of(new, name, like))


def _entry_of(node: Node | None, name: str, like: Entry | None) -> Entry | None:
    if isinstance(node, Link):
        return Leaf(stat.S_IFLNK, len(target := os.fsencode(node.target)), target)
    if isinstance(node, File) and node.hashed:
        return Leaf(_mode(node, like), node.size, bytes.fromhex(node.digest))
    if not isinstance(node, Folder):
        return Leaf.gap(Why.TOO_LARGE if isinstance(node, File) else Why.SPECIAL) if node else None
    likes = like.entries if isinstance(like, Branch) else {}
    names = [inner for inner in node.entries if name != ".git" or inner in GIT_SETTINGS]
    entries = {inner: _entry_of(node.entries[inner], inner, likes.get(inner)) for inner in names}
    return Branch(_mode(node, like), {inner: e for inner, e in entries.items() if e})


def _mode(node: File | Folder, like: Entry | None) -> int:
    """What has no mode of its own got one from its maker's umask, which may not be ours."""
    mode = _TYPE_BITS[type(node)] | mode_of(node)
    could_be_umask = like and like.mode & 0o040 and not (like.mode ^ mode) & ~0o2077
    return like.mode if like and could_be_umask and not node.meta else mode
