"""What the system says about a path or a file, in the same form on every platform."""

import ctypes
import os
import stat
import struct
import sys
import time

from proxy import system
from proxy.system import libc

if sys.platform == "win32":
    from proxy.system import windows

_AT_SYMLINK_NOFOLLOW = 0x100
_STATX_BTIME, _STATX_MNT_ID = 0x800, 0x1000
_TICK, _COARSE_TICK = 20_000_000, 2_000_000_000  # nanoseconds: a kernel's clock, and FAT's
_PathBuffer = ctypes.c_char * system.MAX_PATH_LENGTH


def canonical(path: str) -> str:
    """Windows has aliases that are not symbolic links: junctions, short names, letter case."""
    return os.path.realpath(path) if system.WINDOWS else path


def is_real(path: str) -> bool:
    """Whether `path` exists, with no link, `.` or `..` in it. False where the system cannot say."""
    name = os.fsencode(path)
    return sys.platform == "linux" and bool(libc.library.realpath(name, _PathBuffer()) == name)


def lstat(path: str) -> os.stat_result:
    if sys.platform == "win32":
        return windows.lstat(path)
    return os.lstat(path)


def entry_status(entry: os.DirEntry[str]) -> os.stat_result:
    """Windows' listings have no inodes, and the size and time of when a file was last closed."""
    return lstat(entry.path) if system.WINDOWS else entry.stat(follow_symlinks=False)


def is_junction(entry: os.DirEntry[str]) -> bool:
    """Python takes one for a folder, and would walk into it."""
    if sys.platform == "win32" and entry.stat(follow_symlinks=False).st_reparse_tag:
        return stat.S_ISLNK(lstat(entry.path).st_mode)
    return False


def change_time(status: os.stat_result) -> int:
    """In nanoseconds. What Windows gives as `st_ctime` depends on the call that asks."""
    return status.st_mtime_ns if system.WINDOWS else status.st_ctime_ns


def is_settled(status: os.stat_result) -> bool:
    """Whether a further write would show in its times."""
    changed = change_time(status)
    return time.time_ns() - changed > (_TICK if changed % 10_000_000 else _COARSE_TICK)


def nearest_mode(mode: int) -> int:
    """Of a file's mode, Windows keeps only whether it may be written."""
    if not system.WINDOWS:
        return stat.S_IMODE(mode)
    return 0o777 if stat.S_ISDIR(mode) else 0o666 if mode & stat.S_IWUSR else 0o444


def birth_time(path: str, status: os.stat_result) -> float:
    if found := _statx(path, _STATX_BTIME, follow=True):
        seconds, nanoseconds = struct.unpack_from("qI", found, 80)
        return float(seconds + nanoseconds / 1e9)
    return float(getattr(status, "st_birthtime", status.st_ctime))


def mount_id(path: str) -> int | None:
    """Tells bind mounts apart, which share a device number. None where the system does not say."""
    found = _statx(path, _STATX_MNT_ID, follow=False)
    return struct.unpack_from("Q", found, 144)[0] if found else None


def _statx(path: str, wanted: int, follow: bool) -> bytes | None:
    if sys.platform == "linux" and hasattr(libc.library, "statx"):
        found, flags = ctypes.create_string_buffer(256), 0 if follow else _AT_SYMLINK_NOFOLLOW
        failed = libc.library.statx(libc.AT_FDCWD, os.fsencode(path), flags, wanted, found)
        if not failed and struct.unpack_from("I", found)[0] & wanted:
            return found.raw
    return None
