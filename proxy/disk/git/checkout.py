"""Tell which branch the user's files belong to, also while git is in the middle of changing them.

`git switch` writes the files first, then the index, and HEAD last. So HEAD alone can name one
branch while the files already belong to another.
"""

import os
import re
import time
from contextlib import suppress
from typing import NamedTuple

from proxy.disk.git import dirs
from proxy.disk.git.command import fields, query
from proxy.disk.git.repository import Repository
from proxy.util.errors import Refusal

_HEADS = "refs/heads/"
_LOCKS = ("index.lock", "HEAD.lock")
_LOCK_WAIT_SECONDS = 1.5  # A lock is waited for until it is this old.
# Git holds no lock between writing the index and moving HEAD. It is given this long to do so.
_GAP_SECONDS = 0.5
_WRITTEN_WITH_HEAD = ("HEAD", "logs/HEAD", "reftable/tables.list")
_MOST_REFLOG_ENTRIES = 2000
_SWITCH = re.compile(r"checkout: moving from (\S+) to (\S+)")
_RENAME = re.compile(rf"(?i)branch: renamed {_HEADS}(\S+) to {_HEADS}(\S+)")


class Position(NamedTuple):
    """Where the user is. Two positions differ if HEAD has moved in between, even there and back."""

    branch: str  # This is a short name such as "main", or empty if HEAD is detached.
    commit: str
    operation: str  # This names the git command that is under way, if there is one.
    stamp: object
    lock: str = ""  # If git holds this lock file, the files may belong to no branch at all.


class Checkout:
    """One work tree of the user's. Git is asked again only when the git dir has changed."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._last: Position | None = None
        self._successors: dict[str, tuple[Position, str]] = {}

    def position(self) -> Position:
        """Return where the user is. This waits a moment for a git command that is writing."""
        while True:
            lock, stamp = self._wait_for_git(), self.stamp()
            if (last := self._last) and last.stamp == stamp:
                return last._replace(lock=lock)
            head, operation = self._repository.head(), self._repository.operation()
            self._last = Position(head.branch.removeprefix(_HEADS), head.commit, operation, stamp)

    def successor(self, branch: str, now: Position, since: float) -> str:
        """Return the branch that has taken the place of `branch`, which the user has left.

        That is a branch to which they switched without changing the commit, or a new name.
        Without such a branch, return `branch`. Only what happened after the time `since` counts.
        """
        if (known := self._successors.get(key := f"{branch} {since}")) and known[0] == now:
            return known[1]
        tips = branches_of(self._repository)
        if now.branch and tips.get(branch, "") == now.commit:
            found = now.branch
        else:
            names = self._names_after(branch, now, since) if now.commit else []
            found = next((name for name in reversed(names) if name in tips), branch)
        self._successors[key] = now, found
        return found

    def _names_after(self, branch: str, now: Position, since: float) -> list[str]:
        """Return the names that have stood for the branch since the user last left it.

        The reflog remembers a switch that no Writegate process was there to see. It names a
        branch also where HEAD was only detached at it, which shows in the next switch or in `now`.
        """
        options = "-z", "--no-show-signature", "--date=unix", "--format=%H %gd %gs"
        log = query(
            self._repository.top, "log", "-g", f"-{_MOST_REFLOG_ENTRIES}", *options, "HEAD", "--"
        )
        names, previous, is_followed = list[str](), "", False
        for entry in reversed(fields(log)):
            commit, selector, action = os.fsdecode(entry).split(" ", 2)
            move = _SWITCH.fullmatch(action) or _RENAME.fullmatch(action)
            if move and int(selector.removeprefix("HEAD@{").rstrip("}")) >= int(since):
                if move[1] == branch:
                    names, is_followed = [], True
                elif move[1] in names:
                    names, is_followed = names[: names.index(move[1]) + 1], True
                else:
                    if is_followed and move[1] == previous:  # A detached HEAD goes by its commit.
                        names.pop()
                    is_followed = False
                is_followed = is_followed and commit == previous
                if is_followed:
                    names.append(move[2])
            previous = commit
        return names[:-1] if is_followed and not now.branch else names

    def held_lock(self) -> str:
        """Return the name of a lock that git holds while it changes the files, if there is one."""
        return next((name for name in _LOCKS if self._written_at(name)), "")

    def stamp(self) -> object:
        """Return a value that changes whenever the position may have. This starts no process."""
        # An operation such as a rebase shows as a file or a folder in the git dir.
        names = {name for name in os.listdir(self._repository.own) if not name.endswith(".lock")}
        return self._repository.head_stamp(), self._written_at("HEAD"), names

    def _wait_for_git(self) -> str:
        """Wait until git seems to have finished. Return the path of a lock that it still holds."""
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS + _GAP_SECONDS
        while True:
            if lock := self.held_lock():
                taken = self._written_at(lock)  # This is 0 if git has just released the lock.
                is_writing = not taken or abs(time.time() - taken) < _LOCK_WAIT_SECONDS
            else:
                index = self._written_at("index")
                is_recent = abs(time.time() - index) < _GAP_SECONDS
                is_writing = is_recent and index > max(map(self._written_at, _WRITTEN_WITH_HEAD))
            if not is_writing or time.monotonic() > deadline:
                path = lock and os.path.join(self._repository.own, lock)
                return "" if lock == "index.lock" and _has_content(path) else path
            time.sleep(0.02)

    def _written_at(self, name: str) -> float:
        with suppress(OSError):
            return os.stat(os.path.join(self._repository.own, name)).st_mtime
        return 0


def _has_content(index_lock: str) -> bool:
    """Tell the lock of `git commit -a`, which stays while the editor is open, from a switch's.

    A command that changes the files writes the new index only after them.
    """
    with suppress(OSError):
        return os.path.getsize(index_lock) > 0
    return False


def branches_of(repository: Repository) -> dict[str, str]:
    """Return the commit of each of the user's branches, by short name."""
    listed = query(repository.top, "for-each-ref", "--format=%(refname) %(objectname)", _HEADS)
    pairs = (os.fsdecode(line).rpartition(" ") for line in listed.splitlines())
    return {name.removeprefix(_HEADS): commit for name, _, commit in pairs}


_known: dict[tuple[str, str], Checkout] = {}


def checkout_around(folder: str) -> Checkout | None:
    """Return the work tree that holds a folder, or None if the folder is in no repository."""
    if not (top := dirs.top_of(folder)):
        return None
    if (key := (top, dirs.git_dir(top))) not in _known:
        if not (repository := Repository.at(top)):
            raise Refusal(f"git cannot read the repository in {top}.")
        _known[key] = Checkout(repository)
    return _known[key]
