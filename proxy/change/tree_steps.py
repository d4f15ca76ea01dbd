"""Apply a plan's steps to an in-memory file tree, without touching the disk."""

import os
import stat
from collections.abc import Iterable
from dataclasses import replace

from proxy.change.nodes import File, Folder, Link, Node, files_in, mode_of
from proxy.change.plans import Rename, Step
from proxy.change.tree_builder import TreeBuilder
from proxy.change.trees import Dir, Leaf, SkipReason, TreeEntry
from proxy.util.paths import relative


def apply_steps(top: Dir, root: str, steps: Iterable[Step]) -> tuple[Dir, dict[str, File]]:
    """Return the tree that these steps would leave, and the files that they write, by digest."""
    tree, written = TreeBuilder(top), dict[str, File]()
    for step in steps:
        path = relative(step.path, root)
        if isinstance(step, Rename):
            if tree.at(source := relative(step.source, root)):
                tree.move(source, path)
        elif step.in_place and step.new:
            tree.set_folder_mode(path, stat.S_IFDIR | mode_of(step.new))
        elif not (step.makes_empty_folder and tree.at(path)):
            written |= {file.digest: file for file in files_in(step.new)}
            put_as_scanned(tree, path, entry_of(step.new) if step.new else None)
    return tree.top_folder(), written


def reverse_steps(steps: Iterable[Step]) -> list[Step]:
    """Return the steps that take these back in a tree."""
    return [
        replace(step, source=step.path, path=step.source)
        if isinstance(step, Rename)
        else replace(step, old=step.new, new=step.old)
        for step in reversed([*steps])
    ]


def put_as_scanned(tree: TreeBuilder, path: str, entry: TreeEntry | None) -> None:
    """Put an entry in the tree, unless it replaces a path that a scan leaves out either way.

    Those are a `.git` and a hidden file. A change to a hidden file may hold the file's secrets.
    """
    found = tree.at(path)
    is_git = path.rpartition("/")[2] == ".git" and found == Leaf.gap(SkipReason.GIT)
    is_left_out = is_git or found == Leaf.gap(SkipReason.HIDDEN)
    if not (is_left_out and entry and not entry.skip_reason):
        tree.put(path, entry)


def entry_of(node: Node, like: TreeEntry | None = None) -> TreeEntry:
    """Convert a node to a tree's entry. `like` is the entry that a scan found at the same path."""
    if isinstance(node, Folder):
        likes = like.entries if isinstance(like, Dir) else {}
        entries = {name: entry_of(child, likes.get(name)) for name, child in node.entries.items()}
        return Dir(_mode(stat.S_IFDIR, node, like), entries)
    if isinstance(node, Link):
        return Leaf(stat.S_IFLNK, len(target := os.fsencode(node.target)), target)
    if isinstance(node, File) and node.hashed:
        return Leaf(_mode(stat.S_IFREG, node, like), node.size, bytes.fromhex(node.digest))
    return Leaf.gap(SkipReason.TOO_LARGE if isinstance(node, File) else SkipReason.SPECIAL)


def _mode(type_bits: int, node: File | Folder, like: TreeEntry | None) -> int:
    """Return the entry's mode, preferring the scanned mode if only a umask could explain it.

    A node without a mode got one from the umask of its writer, which may differ from ours.
    """
    mode = type_bits | mode_of(node)
    could_be_umask = like and like.mode & 0o040 and not (like.mode ^ mode) & ~0o2077
    return like.mode if like and could_be_umask and not node.meta else mode
