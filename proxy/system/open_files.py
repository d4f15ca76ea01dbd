"""Tell whether a process has a file open for writing, or holds a lock on the file."""

import errno
import os
import struct
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress

if sys.platform == "win32":
    from proxy.system import windows
else:
    import fcntl


def is_held_by_us(status: os.stat_result) -> bool:
    """Return True if this process has the file open for writing, and so may hold locks on it.

    Ask this before opening a database. Closing any descriptor of a file releases all the POSIX
    locks that the process has on that file, including the locks that SQLite took.
    """
    if sys.platform != "win32":
        for descriptor in map(int, _names_in("/dev/fd")):
            with suppress(OSError):
                if os.path.samestat(os.fstat(descriptor), status):
                    access = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE
                    if access != os.O_RDONLY:
                        return True
    return False


def is_locked(descriptor: int) -> bool:
    """Return True if another process holds a POSIX lock on any part of the file. Take no lock.

    Windows has no such query. There, return True if any process has the file open for writing.
    """
    if sys.platform == "win32":
        return windows.has_writer(descriptor)
    else:  # noqa: RET505 (mypy skips only a branch of a platform check)
        if sys.platform == "darwin":
            layout, type_field = "qqihh", 3
        else:
            layout, type_field = "hhqqi4x", 0
        query = [0] * 5  # The zeros mean the range from the start of the file to its end.
        query[type_field] = fcntl.F_WRLCK
        try:
            answer = fcntl.fcntl(descriptor, fcntl.F_GETLK, struct.pack(layout, *query))
        except OSError:  # The file system has no locks.
            return False
        return bool(struct.unpack(layout, answer)[type_field] != fcntl.F_UNLCK)


def open_for_writing(files: Mapping[str, os.stat_result]) -> Iterator[str]:
    """Yield those of the paths that `/proc` shows to be open for writing.

    This finds an idle connection, which holds no lock. Readers do not count, since a backup, an
    indexer or a scan may read any file at any time.
    """
    if sys.platform != "linux" or not files:
        return
    names = {os.path.basename(path) for path in files}
    for process in filter(str.isdigit, _names_in("/proc")):
        for descriptor in _names_in(f"/proc/{process}/fd"):
            link = f"/proc/{process}/fd/{descriptor}"
            with suppress(OSError):
                # The name is checked first, since `stat` would hang on a dead network disk.
                if os.path.basename(os.readlink(link)) in names and os.lstat(link).st_mode & 0o200:
                    opened = os.stat(link)
                    yield from (
                        p for p, status in files.items() if os.path.samestat(status, opened)
                    )


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def is_open_for_writing(descriptor: int) -> bool:
    """Return True if any process has the file open for writing. Only Linux can say so."""
    if sys.platform == "linux":
        import signal

        try:
            # The default signal for a broken lease would end this process.
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        except OSError as error:
            return error.errno == errno.EAGAIN
    return False
