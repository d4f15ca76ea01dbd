"""Repositories, submodules and linked worktrees under the root, which move only as a whole.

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
from proxy.workspace.private_repository import RepositoryLabel, identity_of, label_of
from proxy.workspace.task_set import TaskSet
from proxy.workspace.to_queue import git_pointers
from proxy.workspace.to_queue.earlier_states import new_gaps
from proxy.workspace.workspace import Workspace


class RepositoryMove(NamedTuple):
    """Its paths are a tree's."""

    source: str
    target: str

    def made_in(self, top: Dir) -> Dir:
        builder = TreeBuilder(top)
        builder.move(self.source, self.target)
        return builder.top_folder()


def repositories_in(entry: TreeEntry | None, path: str = "") -> Iterator[str]:
    """Each folder at or under the entry that holds a `.git`, the outer ones first."""
    if isinstance(entry, Dir):
        if (git := entry.entries.get(".git")) and git.why == SkipReason.GIT:
            yield path
        for name, inner in entry.entries.items():
            if isinstance(inner, Dir):
                yield from repositories_in(inner, joined(path, name))


def moves(copy: Workspace, copied: Dir, agreed: Dir, changes: TaskSet) -> list[RepositoryMove]:
    """What the command has moved and the set has not, apart from what lies inside another move.
    Those with a free target come first."""
    labels = {path: _label(copy, path).identity for path in repositories_in(copied) if path}
    if not any(labels.values()):
        return []
    with changes.gate.exclusive():
        goal = changes.goal()[0]
        places = _places(copy, changes.project, DISK) | _places(copy, goal, changes.files)
    found: dict[str, RepositoryMove] = {}
    for target, identity in labels.items():
        source = places.get(identity)
        # Such a `.git` is left over from a move that was rejected and could not be taken back.
        is_left_over = _has_git(agreed, target) and not _has_git(goal, target)
        if source and labels.get(source) != identity and not is_left_over:
            found.setdefault(source, RepositoryMove(source, target))
    outer = (
        move
        for move in found.values()
        if not any(move.source.startswith(f"{other}/") for other in found)
    )
    return sorted(outer, key=lambda move: (bool(obstacle(agreed, move)), move.source))


def obstacle(agreed: Dir, move: RepositoryMove) -> str:
    """The path that has to be removed before the move, if there is one."""
    path = move.target
    while path and not entry_at(agreed, path):
        path = path.rpartition("/")[0]
    is_parent = path != move.target and isinstance(entry_at(agreed, path), Dir)
    return "" if is_parent else path


def intent_of(copy: Workspace, move: RepositoryMove, changes: TaskSet) -> Transform:
    with changes.gate.exclusive():
        goal, view = changes.goal()[0], changes.files
    source, target = copy.absolute(move.source), copy.absolute(move.target)
    work_trees = map(copy.absolute, repositories_in(goal))
    rewrites = git_pointers.after_move(view, copy.root, work_trees, source, target)
    return Transform((Transition(target, Folder(), Folder(), source), *rewrites))


def follow_project(
    copy: Workspace, agreed: Dir, goal: Dir, view: Files
) -> Iterator[RepositoryMove]:
    """Move in the copy what the person has moved, or has put back by a rejection or an undo."""
    if not (
        gaps := [path for path, why in new_gaps(goal, agreed).items() if why == SkipReason.GIT]
    ):
        return
    places, files = _places(copy, goal, view), copy.files
    for source in sorted((gap.rpartition("/")[0] for gap in gaps), key=len):
        target = places.get(_label(copy, source).identity)
        if not (source and target) or obstacle(agreed, move := RepositoryMove(source, target)):
            continue
        with suppress(*EXPECTED):  # Then its files are brought in one by one.
            real = copy.absolute(target)
            for parent in reversed([*ancestors(real)]):
                if within(parent, copy.root) and not files.stat(parent):
                    files.make_folder(parent)
            if not files.stat(real):
                files.rename(copy.absolute(source), real)
                agreed = move.made_in(agreed)
                yield move


def in_their_new_places(copy: Workspace, before: Dir, now: Dir) -> tuple[Dir, Dir]:
    """Two trees of the copy, made comparable where a repository has moved between them."""
    for target in filter(None, repositories_in(now)):
        label = _label(copy, target)
        source = relative(label.work_tree, copy.root) if within(label.work_tree, copy.root) else ""
        if not (source and _has_git(before, source)) or _label(copy, source) == label:
            continue
        before, builder = RepositoryMove(source, target).made_in(before), TreeBuilder(now)
        # The rules of what git ignores are fixed at the start, and know only the old place.
        for path, entry in entries_in(entry_at(before, target), target):
            if entry.why in (SkipReason.IGNORED_FOLDER, SkipReason.IGNORED_FILE) and builder.at(
                path
            ):
                builder.put(path, entry)
        now = builder.top_folder()
    return before, now


def _places(copy: Workspace, goal: Dir, view: Files) -> dict[str, str]:
    """Where approval would leave each nested repository, by its identity."""
    origins = {path: view.origin(copy.absolute(path)) for path in repositories_in(goal) if path}
    places = {identity_of(git_dir(origin)): path for path, origin in origins.items() if origin}
    places.pop("", None)
    return places


def _label(copy: Workspace, path: str) -> RepositoryLabel:
    return label_of(copy.files, os.path.join(copy.absolute(path), ".git"))


def _has_git(top: Dir, path: str) -> bool:
    folder = entry_at(top, path)
    return isinstance(folder, Dir) and ".git" in folder.entries
