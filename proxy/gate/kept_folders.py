"""Count the workspaces in a prune, and remove those that are too old or do not fit."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from proxy.disk.nofollow import remove_path, walk_entries
from proxy.queue.state import Gate
from proxy.store import run_directory
from proxy.store.errors import Busy
from proxy.store.prune.priority import DAY, PruneCandidate, Purpose, SpaceBudget
from proxy.system.cloning import allocated_size

_OWNER = "workspaces"  # All these folders share the budget with the projects as if they were one.


class KeptFolders:
    """The folders of tasks, and the idle workspaces, during one prune.

    A finished task's home folder is counted apart from the rest, so that its caches cannot push
    out the task's commits.
    """

    def __init__(self, gate: Gate, now: float) -> None:
        self._gate, self._runs = gate, gate.runs
        self.sizes: dict[str, int] = {}
        self._in_use: list[str] = []
        self._ages: dict[str, float] = {}
        self._idle = self._runs.idle_folders()
        for folder in self._runs.folders():
            home = os.path.join(folder, run_directory.HOME)
            self.sizes |= {folder: _size_of(folder, run_directory.HOME), home: _size_of(home)}
            if finished := self._finished(folder):
                self._ages |= dict.fromkeys((folder, home), now - finished.time)
            else:
                self._in_use += folder, home
        for folder in self._idle:
            with suppress(FileNotFoundError):  # A task has just taken it.
                self._ages[folder] = now - os.stat(folder).st_mtime
                self.sizes[folder] = _size_of(folder)

    def offer(self, budget: SpaceBudget, oldest: float) -> Iterator[PruneCandidate]:
        """Protect what has to stay, and yield the rest. `oldest` is an age in seconds."""
        budget.protect(_OWNER, Purpose.WAITING, [*self._in_use, *self.pinned()])
        for path, age in self._ages.items():
            purpose = Purpose.IDLE_WORKSPACE if path in self._idle else Purpose.TASK_WORK
            if age < min(DAY, oldest) and purpose == Purpose.TASK_WORK:
                budget.protect(_OWNER, purpose, [path])
            elif age <= oldest:
                keep = partial(budget.take, [path])
                yield PruneCandidate(_OWNER, purpose, age, self.sizes[path], keep)

    def pinned(self) -> set[str]:
        """Return the digests of the saved content that the workspaces need at this moment."""
        pinned = map(run_directory.PinnedDigests, self._runs.folders())
        return {digest.hex() for digests in pinned for digest in digests}

    def drop(self, kept: set[str]) -> list[str]:
        """Remove the folders that are not `kept`, and return them."""
        removed = [path for path in self._idle if path in self._ages and path not in kept]
        for path in removed:
            remove_folder(self._gate, path)
        for folder in self._runs.folders():
            parts = [os.path.join(folder, run_directory.HOME), folder]
            if folder not in self._ages or kept.issuperset(parts):
                continue
            with suppress(Busy), self._runs.lock(folder).held(wait=False):
                if self._finished(folder):
                    doomed = parts[:1] if folder in kept else parts
                    remove_folder(self._gate, doomed[-1])
                    removed += doomed
            if not os.path.lexists(folder):
                self._runs.forget_lock(folder)
        return removed

    def _finished(self, folder: str) -> run_directory.Finished | None:
        """Return None if the folder's task is unfinished, also if an undo has made it so."""
        finished = run_directory.finished(folder)
        if finished and not self._gate.changes.has_open(finished.task):
            return None if self._runs.is_leased(folder) else finished
        return None


def remove_folder(gate: Gate, folder: str) -> None:
    """Remove a folder that nobody uses. After a crash, the rest of it is a throwaway folder."""
    with gate.runs.leased(doomed := gate.runs.unused_name()):
        os.makedirs(os.path.dirname(doomed), 0o700, exist_ok=True)
        with suppress(FileNotFoundError):
            os.rename(folder, doomed)
        remove_path(doomed)


def _size_of(folder: str, without: str = "") -> int:
    size = 0
    for _, entry in walk_entries("", folder, without.__eq__):
        with suppress(OSError):
            size += allocated_size(entry.stat(follow_symlinks=False))
    return size
