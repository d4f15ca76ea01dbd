"""Get a file's status, times, mode and mount id, in the same form on every platform."""

import ctypes
import os
import stat
import struct
import sys
import time
from collections.abc import Callable
from operator import attrgetter, methodcaller

from proxy import system
from proxy.system import libc

if sys.platform == "win32":
    from proxy.system import windows

_AT_SYMLINK_NOFOLLOW = 0x100
_STATX_BTIME, _STATX_MNT_ID = 0x800, 0x1000
# These are the time resolutions of a kernel's clock and of FAT, in nanoseconds.
_TICK, _COARSE_TICK = 20_000_000, 2_000_000_000
_PathBuffer = ctypes.c_char * system.MAX_PATH_LENGTH


def canonical(path: str) -> str:
    """On Windows, resolve a path's aliases, such as junctions, short names and letter case."""
    return os.path.realpath(path) if system.WINDOWS else path


def is_real(path: str) -> bool:
    """Return True if `path` exists and has no link, `.` or `..` in it. Only Linux can say so."""
    name = os.fsencode(path)
    return sys.platform == "linux" and bool(libc.library.realpath(name, _PathBuffer()) == name)


def lstat(path: str) -> os.stat_result:
    if sys.platform == "win32":
        return windows.lstat(path)
    return os.lstat(path)


def is_junction(entry: os.DirEntry[str]) -> bool:
    """Return True for a Windows junction, which Python treats as a folder and would walk into."""
    if sys.platform == "win32" and entry.stat(follow_symlinks=False).st_reparse_tag:
        return stat.S_ISLNK(lstat(entry.path).st_mode)
    return False


# The status of a listed entry, without following a link, and the time of a file's last change, in
# nanoseconds. Both are called for every file of a project, so they are not Python functions.
entry_status: Callable[[os.DirEntry[str]], os.stat_result]
change_time: Callable[[os.stat_result], int]
if sys.platform == "win32":
    # Its listings have no inodes, and give the size and time of the last close.
    entry_status = lambda entry: lstat(entry.path)  # noqa: E731
    change_time = attrgetter("st_mtime_ns")  # Its `st_ctime` depends on which call is made.
else:
    entry_status = methodcaller("stat", follow_symlinks=False)
    change_time = attrgetter("st_ctime_ns")


def is_settled(status: os.stat_result) -> bool:
    """Return True if the last change is old enough that another write would change the times."""
    changed = change_time(status)
    return time.time_ns() - changed > (_TICK if changed % 10_000_000 else _COARSE_TICK)


def nearest_mode(mode: int) -> int:
    """Return the permission bits that the system keeps. Windows keeps only whether a file is
    writable.
    """
    if not system.WINDOWS:
        return stat.S_IMODE(mode)
    if stat.S_ISDIR(mode):
        return 0o777
    return 0o666 if mode & stat.S_IWUSR else 0o444


def birth_time(path: str, status: os.stat_result) -> float:
    if found := _statx(path, _STATX_BTIME, follow=True):
        seconds, nanoseconds = struct.unpack_from("qI", found, 80)
        return float(seconds + nanoseconds / 1e9)
    return float(getattr(status, "st_birthtime", status.st_ctime))


def mount_id(path: str) -> int | None:
    """Return the id of the path's mount, or None if the system does not give one.

    The id tells apart bind mounts, which share a device number.
    """
    found = _statx(path, _STATX_MNT_ID, follow=False)
    return struct.unpack_from("Q", found, 144)[0] if found else None


def _statx(path: str, wanted: int, follow: bool) -> bytes | None:
    if sys.platform == "linux" and hasattr(libc.library, "statx"):
        found, flags = ctypes.create_string_buffer(256), 0 if follow else _AT_SYMLINK_NOFOLLOW
        failed = libc.library.statx(libc.AT_FDCWD, os.fsencode(path), flags, wanted, found)
        if not failed and struct.unpack_from("I", found)[0] & wanted:
            return found.raw
    return None
