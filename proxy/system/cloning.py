"""Copy a file, as a clone where the disk can share its blocks, and otherwise with its holes."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress

from proxy import system
from proxy.system import file_status, libc
from proxy.util.units import MB

if sys.platform == "linux":
    import fcntl

_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
_FICLONE = 0x40049409
_CLONE_NOOWNERCOPY = 2
_CANNOT_CLONE = (*libc.UNSUPPORTED, errno.EXDEV, errno.ENOTTY, errno.EPERM)


class FileCopier:
    """Copies files to one disk, and remembers from which disks it cannot clone."""

    def __init__(self) -> None:
        self._cannot_clone: set[int] = set()

    def copy(self, source: int, status: os.stat_result, target: str) -> os.stat_result:
        """Copy the open file `source` with its mode and times, and return the copy's status."""
        if self.clone(source, status, target):
            return _finish(target, status.st_mode, status)
        descriptor = os.open(target, _CREATE, 0o600)
        try:
            if allocated_size(status) < status.st_size:
                for start, end in _data_ranges(source, status.st_size):
                    os.lseek(source, start, os.SEEK_SET)
                    os.lseek(descriptor, start, os.SEEK_SET)
                    _copy_bytes(source, descriptor, end - start)
                os.ftruncate(descriptor, status.st_size)
            else:
                _copy_bytes(source, descriptor, status.st_size)
            return _finish(target if system.WINDOWS else descriptor, status.st_mode, status)
        finally:
            os.close(descriptor)

    def clone(self, source: int, status: os.stat_result, target: str) -> bool:
        """Create `target` as a clone. Return False, and create nothing, if that is not possible."""
        if status.st_dev in self._cannot_clone or not status.st_size:
            return False
        try:
            _clone(source, target)
        except OSError as error:
            if error.errno not in _CANNOT_CLONE:
                raise
            self._cannot_clone.add(status.st_dev)
            return False
        return True


def allocated_size(status: os.stat_result) -> int:
    """Return the bytes that a file takes on its disk, which are fewer for a sparse file."""
    if sys.platform == "win32":
        return status.st_size
    return status.st_blocks * 512


def write_new(
    path: str, data: bytes, mode: int, like: os.stat_result | None = None
) -> os.stat_result:
    """Create a file with the times of `like`, if given, and return the file's status."""
    descriptor = os.open(path, _CREATE, 0o600)
    try:
        _write_all(descriptor, data)
        return _finish(path if system.WINDOWS else descriptor, mode, like)
    finally:
        os.close(descriptor)


def _clone(source: int, target: str) -> None:
    if sys.platform == "linux":
        descriptor = os.open(target, _CREATE, 0o600)
        try:
            fcntl.ioctl(descriptor, _FICLONE, source)
        except OSError:
            os.unlink(target)
            raise
        finally:
            os.close(descriptor)
    elif sys.platform == "darwin":
        name = os.fsencode(target)
        if libc.library.fclonefileat(source, libc.AT_FDCWD, name, _CLONE_NOOWNERCOPY):
            raise OSError(errno.ENOTSUP, os.strerror(errno.ENOTSUP), target)
    else:
        raise OSError(errno.ENOTSUP, os.strerror(errno.ENOTSUP), target)


def _data_ranges(source: int, size: int) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each part of a file that is not a hole."""
    end = 0
    if sys.platform != "win32":
        try:
            while end < size:
                start = os.lseek(source, end, os.SEEK_DATA)
                end = os.lseek(source, start, os.SEEK_HOLE)
                yield start, end
            return
        except OSError as error:
            if error.errno == errno.ENXIO:  # The rest of the file is a hole.
                return
    yield end, size  # The disk does not tell where the holes are.


def _copy_bytes(source: int, target: int, size: int) -> None:
    while size > 0 and (data := os.read(source, min(size, MB))):
        _write_all(target, data)
        size -= len(data)


def _write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def _finish(file: int | str, mode: int, like: os.stat_result | None) -> os.stat_result:
    if like:
        with suppress(OverflowError):
            os.utime(file, ns=(like.st_atime_ns, like.st_mtime_ns))
    os.chmod(file, stat.S_IMODE(mode))
    return os.stat(file) if isinstance(file, int) else file_status.lstat(file)
