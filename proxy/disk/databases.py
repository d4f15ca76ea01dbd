"""Find the SQLite databases that a change touches, and tell which of them a program has open."""

import errno
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress

from proxy.change.database_files import (
    MAIN_START,
    START_SIZE,
    candidates,
    files_of,
    proves_database,
)
from proxy.change.nodes import File, walk
from proxy.change.plans import Put, Step
from proxy.change.trees import Leaf, SkipReason, TreeEntry, same
from proxy.disk.files import DISK, Files
from proxy.system import open_files
from proxy.util.errors import EXPECTED

_MAX_REREADS = 3


class DatabaseOpen(OSError):
    """A program is using a database. A later try may work, so a change stays pending."""

    def __init__(self, database: str) -> None:
        super().__init__(
            errno.EBUSY,
            f"The database {database} is open in a program, so it is left alone. "
            "Close it there, and try again.",
        )


def read_start(files: Files, path: str) -> bytes:
    """Return a file's first bytes, or nothing if it is not a readable file."""
    with suppress(*EXPECTED):
        if (status := files.stat(path)) and stat.S_ISREG(status.st_mode):
            if open_files.is_held_by_us(status):
                return MAIN_START  # Only SQLite keeps such a file open in Writegate.
            with files.open(path) as file:
                return file.read(START_SIZE)
    return b""


def is_database(files: Files, database: str) -> bool:
    return any(proves_database(database, p, read_start(files, p)) for p in files_of(database))


def existing_files(files: Files, database: str) -> list[str]:
    return [path for path in files_of(database) if files.kind(path) == "file"]


def touched_by(steps: Iterable[Step], files: Files = DISK) -> list[str]:
    """Return the databases of which the steps write, move or delete a file."""
    suspects: dict[str, list[tuple[str, File]]] = {}
    for path, file in _files_in(steps):
        for database in candidates(path, file.size):
            suspects.setdefault(database, []).append((path, file))
    return [
        database
        for database, found in sorted(suspects.items())
        if is_database(files, database)
        or any(proves_database(database, path, _start_of(file)) for path, file in found)
    ]


def open_among(candidates: Iterable[str], files: Files = DISK) -> list[str]:
    """Return the candidate databases that SQLite's locks or `/proc` show to be open."""
    found: set[str] = set()
    unlocked: dict[str, os.stat_result] = {}
    owners = {path: database for database in candidates for path in files_of(database)}
    for path, database in owners.items():
        if (status := files.stat(path)) and stat.S_ISREG(status.st_mode):
            if open_files.is_held_by_us(status) or _is_locked(files, path):
                found.add(database)
            elif database not in found:
                unlocked[path] = status
    found.update(owners[path] for path in open_files.open_for_writing(unlocked))
    return sorted(found)


def require_closed(steps: Iterable[Step]) -> None:
    """Raise `DatabaseOpen` if the steps touch a database that a program has open."""
    for database in open_among(touched_by(steps)):
        raise DatabaseOpen(database)


def consistent_snapshot(
    first: Mapping[str, TreeEntry],
    read_again: Callable[[Mapping[str, TreeEntry]], Mapping[str, TreeEntry]],
) -> Mapping[str, TreeEntry]:
    """Return a consistent snapshot of a database's files, or else a gap for each file.

    A scan reads the files one after another. If two reads in a row find the same content, the files
    all had that content at one moment. A crash would leave the same state, so SQLite can open the
    snapshot even if a transaction was in progress.
    """
    earlier = first
    for _ in range(_MAX_REREADS):
        now = read_again(earlier)
        if skip_reason := next(
            (entry.skip_reason for entry in now.values() if entry.skip_reason), None
        ):
            return {
                name: entry if entry.skip_reason else Leaf.gap(skip_reason)
                for name, entry in now.items()
            }
        if now.keys() == earlier.keys() and all(same(now[name], earlier[name]) for name in now):
            return now
        earlier = now
    return dict.fromkeys(earlier, Leaf.gap(SkipReason.CHANGING))


def _files_in(steps: Iterable[Step]) -> Iterator[tuple[str, File]]:
    for step in steps:
        if isinstance(step, Put):
            trees = [(step.path, step.old), (step.path, step.new)]
        else:
            trees = [(step.source, step.node), (step.path, step.node)]
        for top, tree in trees:
            yield from ((path, node) for path, node in walk(tree, top) if isinstance(node, File))


def _start_of(file: File) -> bytes:
    if isinstance(file.source, str):
        return read_start(DISK, file.source)
    return file.source[:START_SIZE]


def _is_locked(files: Files, path: str) -> bool:
    try:
        with files.open(path) as file:
            return open_files.is_locked(file.fileno())
    except EXPECTED:
        return False
