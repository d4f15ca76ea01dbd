"""Find an agent's files in a private home, and write them to the real one."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO

from proxy.disk.files import Files
from proxy.disk.nofollow import NoFollowDir
from proxy.sandbox.home.finder import matches
from proxy.system import file_status, flushing
from proxy.util.atomic import write_atomic, write_temporary


def matching_files(files: Files, folder: str, patterns: Iterable[str]) -> Iterator[str]:
    """Yield the regular files under `folder` that match a pattern, following no link."""
    for pattern in patterns:
        yield from _matching(files, folder, pattern.split("/"))


def _matching(files: Files, folder: str, names: list[str]) -> Iterator[str]:
    with suppress(OSError):
        for name in files.entries(folder) if "*" in names[0] else names[:1]:
            if matches(name, names[0]):
                kind = files.kind(path := os.path.join(folder, name))
                if names[1:] and kind == "folder":
                    yield from _matching(files, path, names[1:])
                elif not names[1:] and kind == "file":
                    yield path


def changed_at(files: NoFollowDir, path: str) -> int:
    return status.st_ctime_ns if (status := files.stat(path)) else 0


def settled_change(files: NoFollowDir, path: str) -> int:
    """Return the time of the last change, or 0 while another write could get the same time."""
    status = files.stat(path)
    return status.st_ctime_ns if status and file_status.is_settled(status) else 0


def is_newer(files: NoFollowDir, path: str) -> bool:
    return not os.path.exists(path) or changed_at(files, path) > os.stat(path).st_mtime_ns


def copy_history(files: NoFollowDir, path: str) -> None:
    with files.open(path) as file:
        if path.endswith(".jsonl") and os.path.exists(path):
            add_lines(path, file)
        elif is_newer(files, path):
            write_real(path, file)


def add_lines(path: str, private: BinaryIO) -> None:
    """Append the private log's new lines to the real log.

    Other sessions append to the same log meanwhile, and a run must never remove a line.
    """
    with open(path, "a+b") as real:
        real.seek(0)
        known, last = set(), b"\n"
        for last in real:
            known.add(hash(last.rstrip(b"\n")))
        for line in private:
            if hash(line.rstrip(b"\n")) not in known:
                real.write(line if last.endswith(b"\n") else b"\n" + line)
                real.flush()
                last = line


def write_draft(path: str, content: BinaryIO) -> str:
    return write_temporary(_real_target(path), content, sync=flushing.sync)


def write_real(path: str, content: bytes | BinaryIO) -> None:
    write_atomic(_real_target(path), content, sync=flushing.sync)


def _real_target(path: str) -> str:
    """Return the path with its links resolved, and make the folder that holds that path."""
    real = os.path.realpath(path)
    os.makedirs(os.path.dirname(real), 0o700, exist_ok=True)
    return real


def is_open(database: str) -> bool:
    """Return True if SQLite has the database open, in which case it locks the `-shm` file."""
    if sys.platform != "win32":
        import fcntl

        with suppress(FileNotFoundError), open(f"{database}-shm", "r+b") as index:
            try:
                fcntl.lockf(index, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                return True
    return False
