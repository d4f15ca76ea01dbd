"""Save the state of a task's runs in the task's folder, and lend out throwaway folders.

A task's folder is in one of these states:

| State            | Lease | `ended` | `is_whole` | Marked as finished |
|------------------|-------|---------|------------|--------------------|
| live             | yes   | no      | yes        | no                 |
| to be recovered  | no    | no      | yes        | no                 |
| unfinished       | no    | yes     | yes        | no                 |
| being retired    | no    | yes     | no         | no                 |
| finished         | no    | yes     | no         | yes                |
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from proxy.change.records import ChangeSummary
from proxy.disk.nofollow import remove_tree
from proxy.queue.state import Gate
from proxy.store.errors import writing
from proxy.store.prune.priority import DAY
from proxy.system import flushing
from proxy.util.json_records import load_record, save_record
from proxy.util.paths import ancestors


@dataclass(frozen=True)
class RunState:
    """The facts about a task's runs that outlive them. They are saved before a command starts."""

    folder: str
    task: int
    agent: str
    root: str
    started: int  # This is when the workspace was made, in nanoseconds, by the clock of its disk.
    head: tuple[str, ...] = ()  # These are the user's branch and commit that were last followed.
    followed: int = 0  # This is when following HEAD last wrote to the workspace's `.git`.
    ended: float = 0  # This time is set when everything that can be queued has been queued.
    unqueued: tuple[str, ...] = ()  # These paths are kept, because they exist nowhere else.
    repositories: tuple[str, ...] = ()  # The private `.git` of each of these work trees is kept.
    lasting: tuple[str, ...] = ()  # These paths outside the review are kept too.
    is_whole: bool = False  # The folder has the whole workspace, in which a next run can go on.
    trimmed: bool = False  # Writegate 0.2 set this when the folder held only what is kept.

    @classmethod
    def load(cls, folder: str) -> "RunState | None":
        record = load_record(Path(folder, "run.json"), cls)
        return record and replace(record, folder=folder)  # The state folder may have been moved.

    def is_finished(self, gate: Gate) -> bool:
        """Return True if the run has ended, and no next run can or need go on in its workspace."""
        return bool(self.ended) and not (self.is_whole and gate.changes.has_open(self.task))

    def kept_paths(self) -> set[str]:
        """Return the real paths that stay in the workspace when the task is finished."""
        git_dirs = (os.path.join(top, ".git") for top in self.repositories)
        paths = {*self.unqueued, *self.lasting, *git_dirs}
        return {path for path in paths if paths.isdisjoint(ancestors(path))}

    def awaits_its_project(self, gate: Gate) -> bool:
        """Return True if the project is missing, and the run is younger than `keep_days`.

        After a restart, a project's disk may be plugged in or unlocked only later.
        """
        waited = time.time() - self.started / 1e9
        return not os.path.isdir(self.root) and waited < gate.config.current().keep_days * DAY

    def postponed(self, cause: str) -> str:
        """Return the message that says why the run's work is not queued yet, and where it is."""
        return (
            f"Not all of task {self.task}'s work is queued yet. {cause} It is kept in "
            f"{os.path.join(self.folder, 'tree')}, and a later command will queue it."
        )

    def save(self) -> None:
        path = Path(self.folder, "run.json")
        with writing(str(path)):
            # Once the run has ended, what the record lists is about to be all that is left.
            save_record(path, self, flushing.sync if self.ended else None)


def of_task(gate: Gate, task: int) -> RunState | None:
    """Return the state of the task's last run, or None if the task has no folder."""
    if record := RunState.load(gate.runs.of_task(task)):
        return record
    # Writegate 0.2 made a folder for each run, and moved the commits on to the newest one.
    older = (f for f in gate.runs.folders() if not os.path.basename(f).startswith("task-"))
    found = (record for record in map(RunState.load, older) if record and record.task == task)
    return max(found, key=lambda r: (not r.ended, bool(r.repositories), r.started), default=None)


def keeps_unreadable_state(gate: Gate, folder: str) -> bool:
    """Return True if a folder whose `run.json` cannot be loaded may still hold someone's work.

    A power cut can leave the file empty. With no such file, the command never started.
    """
    try:
        age = time.time() - os.stat(os.path.join(folder, "run.json")).st_mtime
    except (FileNotFoundError, NotADirectoryError):
        return False
    days = gate.config.current().keep_days
    return bool(gate.config.problem) or age < days * DAY


def note_shown(gate: Gate, change: ChangeSummary) -> None:
    """Tell the change's run that the user has read the change, so that the run keeps it."""
    if (record := of_task(gate, change.task)) and not record.ended:
        with suppress(OSError), open(os.path.join(record.folder, "shown"), "a") as file:
            file.write(f"{change.id}\n")


def shown(folder: str) -> set[int]:
    """Return the numbers of the run's changes that the user has read."""
    with suppress(FileNotFoundError):
        return set(map(int, Path(folder, "shown").read_text().split()))
    return set()


@contextmanager
def new_folder(gate: Gate) -> Iterator[str]:
    """Yield a new throwaway folder, which is removed after the block."""
    with gate.runs.leased(folder := gate.runs.unused_name()):
        try:
            os.makedirs(folder, 0o700)
            yield folder
        finally:
            with suppress(OSError):  # The next command removes what is left.
                remove_tree(folder)
