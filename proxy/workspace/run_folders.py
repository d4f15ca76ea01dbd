"""Create and list the folders under `runs/` in the state folder, and save each run's state."""

import os
import secrets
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


@dataclass(frozen=True)
class RunState:
    """The facts about a run that outlive its process. They are saved before the command starts."""

    folder: str
    task: int
    agent: str
    root: str
    started: int  # This is in nanoseconds, by the clock of the workspace's disk.
    head: tuple[str, ...] = ()  # These are the user's branch and commit that were last followed.
    followed: int = 0  # This is when following HEAD last wrote to the workspace's `.git`.
    ended: float = 0  # This time is set when everything that can be queued has been queued.
    unqueued: tuple[str, ...] = ()  # These paths are kept, because they exist nowhere else.
    repositories: tuple[str, ...] = ()  # The private `.git` of each of these work trees is kept.
    trimmed: bool = False  # This is True when the folder holds only what is kept.

    @classmethod
    def load(cls, folder: str) -> "RunState | None":
        record = load_record(Path(folder, "run.json"), cls)
        return record and replace(record, folder=folder)  # The state folder may have been moved.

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


def folders(gate: Gate) -> list[str]:
    top = os.path.join(gate.home, "runs")
    with suppress(FileNotFoundError):
        return [os.path.join(top, name) for name in sorted(os.listdir(top))]
    return []


def records(gate: Gate, task: int) -> list[RunState]:
    """Return the states of the task's runs, the newest first."""
    found = (
        record for record in map(RunState.load, folders(gate)) if record and record.task == task
    )
    return sorted(found, key=lambda record: record.started, reverse=True)


def of_task(gate: Gate, task: int) -> RunState | None:
    """Return the state of the task's last run, or None if the task has no folder."""
    if record := RunState.load(gate.runs.of_task(task)):
        return record
    # Writegate 0.2 made a folder for each run, and moved the commits on to the newest one.
    return max(records(gate, task), key=lambda record: bool(record.repositories), default=None)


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


def is_live(gate: Gate, folder: str) -> bool:
    return gate.presence.is_running(_presence_key(folder))


def note_shown(gate: Gate, change: ChangeSummary) -> None:
    """Tell the change's run that the user has read the change, so that the run keeps it."""
    for record in records(gate, change.task):
        if not record.ended:
            with suppress(OSError), open(os.path.join(record.folder, "shown"), "a") as file:
                file.write(f"{change.id}\n")


def shown(folder: str) -> set[int]:
    """Return the numbers of the run's changes that the user has read."""
    with suppress(FileNotFoundError):
        return set(map(int, Path(folder, "shown").read_text().split()))
    return set()


@contextmanager
def new_folder(gate: Gate) -> Iterator[str]:
    """Yield a new run folder, which counts as live during the block.

    Afterwards the folder is removed, unless a `RunState` has been saved in it.
    """
    folder = os.path.join(gate.home, "runs", secrets.token_hex(4))
    gate.presence.enter(_presence_key(folder))
    try:
        os.makedirs(folder, 0o700)
        yield folder
    finally:
        if not RunState.load(folder):
            with suppress(OSError):  # The next command removes what is left.
                remove_tree(folder)
        gate.presence.leave(_presence_key(folder))


def _presence_key(folder: str) -> str:
    return f"run-{os.path.basename(folder)}"
