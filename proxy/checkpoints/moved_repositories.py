"""Detect nested git repositories that were moved or created outside the gate.

A root's tree holds only the config and the hooks of a `.git`. If such a move were recorded file by
file, its undo would take those two out of the repository, and leave the rest behind.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from proxy.change.tree_builder import TreeBuilder
from proxy.change.tree_diff import Difference, differing
from proxy.change.trees import Dir, Leaf, TreeEntry, absolute, entries_in, entry_at, same
from proxy.disk.files import DISK
from proxy.util.errors import EXPECTED


class MovedRepositories(NamedTuple):
    moves: list[Difference]  # Each repository's move comes after the new folders that it needs.
    before: TreeEntry | None  # This is the earlier tree, with the repositories in their new places.
    extras: TreeEntry | None  # These are the earlier extras, with the same moves applied.


def moved_repositories(
    root: str, before: TreeEntry | None, after: TreeEntry | None, extras: TreeEntry | None
) -> MovedRepositories:
    """Return the repositories that moved between two trees. `extras` belong to the earlier one."""
    tree, extras_tree = TreeBuilder(before), TreeBuilder(extras)
    moves: list[Difference] = []
    found = [difference for difference in differing(before, after) if difference.path]
    gone = [path for d in found if not d.now for path in _repositories_in(d.was, d.path)]
    appeared = [path for d in found if not d.was for path in _repositories_in(d.now, d.path)]
    for source in gone:
        for target in appeared:
            moved = tree.at(source)
            if not moved or tree.at(target):  # One of the two is part of an earlier move.
                continue
            old_settings, new_settings = entry_at(moved, ".git"), entry_at(after, f"{target}/.git")
            saved_history = entry_at(extras, f"{source}/.git")
            git_dir = absolute(root, f"{target}/.git")
            if _is_same_repository(saved_history, git_dir, same(old_settings, new_settings)):
                for parent in _new_parents(target, tree, after):
                    tree.put(parent.path, parent.now)
                    moves.append(parent)
                moves.append(Difference(target, moved, moved, source))
                tree.move(source, target)
                extras_tree.move(source, target)
    return MovedRepositories(moves, tree.top, extras_tree.top)


def new_git_dirs(before: TreeEntry | None, after: TreeEntry | None) -> list[Difference]:
    """Return the creation of each `.git` folder that only the later tree has."""
    return [
        Difference(path, None, entry)
        for found in differing(before, after)
        if not found.was
        for path, entry in entries_in(found.now, found.path)
        if isinstance(entry, Dir) and path.rpartition("/")[2] == ".git"
    ]


def _repositories_in(entry: TreeEntry | None, path: str) -> Iterator[str]:
    """Yield each folder that has a `.git` folder, the outer ones first."""
    for inner, folder in entries_in(entry, path):
        if isinstance(folder, Dir) and isinstance(folder.entries.get(".git"), Dir):
            yield inner


def _is_same_repository(
    saved_history: TreeEntry | None, git_dir: str, has_same_settings: bool
) -> bool:
    """Return whether a git dir has every file of a saved history, or continues its reflog.

    Two repositories often have the same settings, so those decide only if no object was saved.
    """
    objects = entry_at(saved_history, "objects")
    if not (isinstance(objects, Dir) and objects.files):
        return has_same_settings
    return _continues_reflog(saved_history, git_dir) or all(
        os.path.lexists(absolute(git_dir, path))
        for path, entry in entries_in(saved_history)
        if isinstance(entry, Leaf) and entry.is_file
    )


def _continues_reflog(saved_history: TreeEntry | None, git_dir: str) -> bool:
    """Repacking replaces a history's files but keeps its reflog, which a clone does not get."""
    saved = entry_at(saved_history, "logs/HEAD")
    if saved and saved.size:
        with suppress(*EXPECTED), DISK.open(absolute(git_dir, "logs/HEAD")) as reflog:
            return hashlib.sha256(reflog.read(saved.size)).digest() == saved.content
    return False


def _new_parents(path: str, tree: TreeBuilder, after: TreeEntry | None) -> list[Difference]:
    """Return the creation of each folder above a path that `tree` lacks, the outer ones first."""
    parent = path.rpartition("/")[0]
    folder = entry_at(after, parent)
    if tree.is_folder(parent) or not folder:
        return []
    return [*_new_parents(parent, tree, after), Difference(parent, None, Dir(folder.mode, {}))]
