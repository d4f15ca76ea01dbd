"""Detect moves of repositories, submodules and worktrees inside a project, and move each whole.

A scan leaves out every `.git`, so a comparison of two trees cannot tell that one has moved. Each
private `.git` therefore holds a label, which names the real repository that it stands for.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from proxy.change.intents import Transform, Transition
from proxy.change.nodes import Folder
from proxy.change.tree_builder import TreeBuilder
from proxy.change.trees import Dir, SkipReason, TreeEntry, entries_in, entry_at, joined
from proxy.disk.files import DISK, Files
from proxy.disk.git.dirs import git_dir
from proxy.util.errors import EXPECTED
from proxy.util.paths import ancestors, relative, within
from proxy.workspace.git.labels import RepositoryLabel, identity_of, label_of
from proxy.workspace.task_set import TaskSet
from proxy.workspace.to_queue import git_pointers
from proxy.workspace.to_queue.earlier_states import new_gaps
from proxy.workspace.workspace import Workspace


class RepositoryMove(NamedTuple):
    """A move of a nested repository. Its paths are relative to the root."""

    source: str
    target: str

    def apply_to_tree(self, top: Dir) -> Dir:
        """Return the tree `top` with this move applied."""
        builder = TreeBuilder(top)
        builder.move(self.source, self.target)
        return builder.top_folder()


def repositories_in(entry: TreeEntry | None, path: str = "") -> Iterator[str]:
    """Yield each folder at or under the entry that holds a `.git`, the outer ones first."""
    if isinstance(entry, Dir):
        if (git := entry.entries.get(".git")) and git.skip_reason == SkipReason.GIT:
            yield path
        for name, inner in entry.entries.items():
            if isinstance(inner, Dir):
                yield from repositories_in(inner, joined(path, name))


def moves(workspace: Workspace, copied: Dir, base: Dir, changes: TaskSet) -> list[RepositoryMove]:
    """Return the repositories that the command has moved and that the set does not move yet.

    A move inside another move is left out. Moves with a free target come first.
    """
    labels = {path: _label(workspace, path).identity for path in repositories_in(copied) if path}
    if not any(labels.values()):
        return []
    with changes.gate.exclusive():
        goal = changes.goal()[0]
        places = _places(workspace, changes.project, DISK) | _places(workspace, goal, changes.files)
    found: dict[str, RepositoryMove] = {}
    for target, identity in labels.items():
        source = places.get(identity)
        # Such a `.git` is left over from a move that was rejected and could not be taken back.
        is_left_over = _has_git(base, target) and not _has_git(goal, target)
        if source and labels.get(source) != identity and not is_left_over:
            found.setdefault(source, RepositoryMove(source, target))
    outer = (
        move
        for move in found.values()
        if not any(move.source.startswith(f"{other}/") for other in found)
    )
    return sorted(outer, key=lambda move: (bool(obstacle(base, move)), move.source))


def obstacle(base: Dir, move: RepositoryMove) -> str:
    """Return the path that has to be removed before the move, or "" if there is none."""
    path = move.target
    while path and not entry_at(base, path):
        path = path.rpartition("/")[0]
    is_parent = path != move.target and isinstance(entry_at(base, path), Dir)
    return "" if is_parent else path


def intent_of(workspace: Workspace, move: RepositoryMove, changes: TaskSet) -> Transform:
    """Return the intent that moves the repository and updates git's pointers to it."""
    with changes.gate.exclusive():
        goal, view = changes.goal()[0], changes.files
    source, target = workspace.absolute(move.source), workspace.absolute(move.target)
    work_trees = map(workspace.absolute, repositories_in(goal))
    rewrites = git_pointers.after_move(view, workspace.root, work_trees, source, target)
    return Transform((Transition(target, Folder(), Folder(), source), *rewrites))


def follow_project(
    workspace: Workspace, base: Dir, goal: Dir, view: Files
) -> Iterator[RepositoryMove]:
    """Repeat in the workspace each repository move that the user made, rejected or undid."""
    gaps = [
        path for path, skip_reason in new_gaps(goal, base).items() if skip_reason == SkipReason.GIT
    ]
    if not gaps:
        return
    places, files = _places(workspace, goal, view), workspace.files
    for source in sorted((gap.rpartition("/")[0] for gap in gaps), key=len):
        target = places.get(_label(workspace, source).identity)
        if not (source and target) or obstacle(base, move := RepositoryMove(source, target)):
            continue
        with suppress(*EXPECTED):  # After a failure, the files are synced one by one.
            real = workspace.absolute(target)
            for parent in reversed([*ancestors(real)]):
                if within(parent, workspace.root) and not files.stat(parent):
                    files.make_folder(parent)
            if not files.stat(real):
                files.rename(workspace.absolute(source), real)
                base = move.apply_to_tree(base)
                yield move


def align_moved_repositories(workspace: Workspace, before: Dir, now: Dir) -> tuple[Dir, Dir]:
    """Adjust two trees of the workspace for the repositories that moved, so that they compare."""
    for target in filter(None, repositories_in(now)):
        label = _label(workspace, target)
        source = (
            relative(label.work_tree, workspace.root)
            if within(label.work_tree, workspace.root)
            else ""
        )
        if not (source and _has_git(before, source)) or _label(workspace, source) == label:
            continue
        before, builder = RepositoryMove(source, target).apply_to_tree(before), TreeBuilder(now)
        # The rules of what git ignores are fixed at the start, and know only the old place.
        for path, entry in entries_in(entry_at(before, target), target):
            if entry.skip_reason in (
                SkipReason.IGNORED_FOLDER,
                SkipReason.IGNORED_FILE,
            ) and builder.at(path):
                builder.put(path, entry)
        now = builder.top_folder()
    return before, now


def _places(workspace: Workspace, goal: Dir, view: Files) -> dict[str, str]:
    """Return where an approval would leave each nested repository, by its identity."""
    origins = {
        path: view.origin(workspace.absolute(path)) for path in repositories_in(goal) if path
    }
    places = {identity_of(git_dir(origin)): path for path, origin in origins.items() if origin}
    places.pop("", None)
    return places


def _label(workspace: Workspace, path: str) -> RepositoryLabel:
    return label_of(workspace.files, os.path.join(workspace.absolute(path), ".git"))


def _has_git(top: Dir, path: str) -> bool:
    folder = entry_at(top, path)
    return isinstance(folder, Dir) and ".git" in folder.entries
