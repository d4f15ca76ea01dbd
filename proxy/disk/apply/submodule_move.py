"""Bring a submodule's HEAD and index to the commit that holds the files that were just written.

Each step can be repeated, so a later process can finish a move that a crash interrupted.
"""

import os
from contextlib import suppress

from proxy.change.landings import SubmoduleMove
from proxy.disk.files import TEMP_NAME
from proxy.disk.git import dirs
from proxy.disk.git.command import git
from proxy.disk.git.repository import Repository
from proxy.util.atomic import write_atomic
from proxy.util.errors import Refusal


def move_submodule(move: SubmoduleMove, *, backwards: bool = False) -> None:
    """Carry out the move. A submodule that the user has moved elsewhere stays where it is."""
    if not move.new:
        if backwards:
            _link(move.top_before, move.git_dir)
        else:
            _unlink_if_empty(move.top, move.git_dir)
    elif not move.old:
        if not backwards:  # An undo removes the `.git` file together with the other files.
            _connect(move)
    elif backwards:
        _move_head(move.top_before, move.new, move.old, move.branch, stays_on=move.branch)
    else:
        stays_on = "" if move.detaches else move.branch
        _move_head(move.top, move.old, move.new, move.branch, stays_on)


def _move_head(top: str, start: str, end: str, branch: str, stays_on: str) -> None:
    if not (repository := Repository.at(top)) or (head := repository.head()).commit != start:
        return
    if os.path.lexists(lock := os.path.join(repository.own, "index.lock")):
        raise Refusal(f"A submodule's index is locked: {lock} exists.")
    with suppress(Refusal):  # If the user has just staged one of these files, their index stays.
        git(top, "read-tree", "-i", "-m", start, end)
    reason = "-m", "writegate: follow the superproject"
    if stays_on and head.branch == branch:
        git(top, "update-ref", *reason, branch, end, start)
    else:
        git(top, "update-ref", *reason, "--no-deref", "HEAD", end)
        if stays_on and _tip_of(top, branch) == end:  # An undo goes back to the branch.
            git(top, "symbolic-ref", "HEAD", branch)
    _refresh_index(top)


def _tip_of(top: str, branch: str) -> str:
    return git(top, "rev-parse", "--quiet", "--verify", branch, accept=(0, 1)).decode().strip()


def _connect(move: SubmoduleMove) -> None:
    """Make a folder of plain files the checkout of its git dir, as `git submodule update` would."""
    if not _link(top := move.top, move.git_dir):
        return
    git(top, "update-ref", "--no-deref", "HEAD", move.new)
    git(top, "read-tree", move.new)
    _refresh_index(top)
    # These copy the address from `.gitmodules`, and reach no network.
    for action in ("init", "sync"):
        with suppress(Refusal):
            name = os.path.basename(top)
            git(os.path.dirname(top), "--literal-pathspecs", "submodule", action, "--", name)


def _link(top: str, git_dir: str) -> bool:
    """Point a folder and a git dir at each other. Return False if the folder is not free for it."""
    if os.path.lexists(os.path.join(top, ".git")) or not os.path.isdir(top):
        return dirs.git_dir(top) == git_dir
    config = os.path.join(git_dir, "config")
    git(os.path.dirname(top), "config", "--file", config, "core.worktree", _way(git_dir, top))
    pointer = os.fsencode(f"gitdir: {_way(top, git_dir)}\n")
    write_atomic(os.path.join(top, ".git"), pointer, mode=0o666)
    return True


def _unlink_if_empty(top: str, git_dir: str) -> None:
    """Remove a lone `.git` file, so that `git submodule update` checks the files out again."""
    with suppress(OSError):
        # The transaction keeps the removed files here until it is recorded.
        names = [name for name in os.listdir(top) if not TEMP_NAME.fullmatch(name)]
        if names == [".git"] and dirs.git_dir(top) == git_dir:
            os.unlink(os.path.join(top, ".git"))


def _refresh_index(top: str) -> None:
    with suppress(Refusal):  # This only saves the next git command from reading the files.
        git(top, "update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")


def _way(start: str, end: str) -> str:
    return os.path.relpath(end, start).replace(os.sep, "/")
