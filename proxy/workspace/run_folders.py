"""The folders under `runs/` in the state folder: each is a live run's, or what one has left."""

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
    """What is known of a run without its process. It is saved before the command starts."""

    folder: str
    task: int
    agent: str
    root: str
    started: int  # nanoseconds, by the clock of the copy's disk
    head: tuple[str, ...] = ()  # the person's branch and commit, as the copy last followed them
    followed: int = 0  # when that wrote to its `.git`
    ended: float = 0  # once all that can be queued has been
    unqueued: tuple[str, ...] = ()  # kept, since nothing else has them
    repositories: tuple[str, ...] = ()  # work trees whose private `.git` is kept
    trimmed: bool = False  # the folder holds no more than those

    @classmethod
    def load(cls, folder: str) -> "RunState | None":
        record = load_record(Path(folder, "run.json"), cls)
        return record and replace(record, folder=folder)  # The state folder may have been moved.

    def awaits_its_project(self, gate: Gate) -> bool:
        """After a restart, a project's disk may be plugged in or unlocked only later."""
        waited = time.time() - self.started / 1e9
        return not os.path.isdir(self.root) and waited < gate.config.current().keep_days * DAY

    def postponed(self, cause: str) -> str:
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
    """The newest first."""
    found = (
        record for record in map(RunState.load, folders(gate)) if record and record.task == task
    )
    return sorted(found, key=lambda record: record.started, reverse=True)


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
    return gate.presence.is_running(_presence(folder))


def note_shown(gate: Gate, change: ChangeSummary) -> None:
    """Tell the change's run that the person has read it, so that no later state replaces it."""
    for record in records(gate, change.task):
        if not record.ended:
            with suppress(OSError), open(os.path.join(record.folder, "shown"), "a") as file:
                file.write(f"{change.id}\n")


def shown(folder: str) -> set[int]:
    with suppress(FileNotFoundError):
        return set(map(int, Path(folder, "shown").read_text().split()))
    return set()


@contextmanager
def new_folder(gate: Gate) -> Iterator[str]:
    """It counts as live meanwhile. Unless it has been given a record, it is dropped afterwards."""
    folder = os.path.join(gate.home, "runs", secrets.token_hex(4))
    gate.presence.enter(_presence(folder))
    try:
        os.makedirs(folder, 0o700)
        yield folder
    finally:
        if not RunState.load(folder):
            with suppress(OSError):  # the next command sweeps it
                remove_tree(folder)
        gate.presence.leave(_presence(folder))


def _presence(folder: str) -> str:
    return f"run-{os.path.basename(folder)}"
