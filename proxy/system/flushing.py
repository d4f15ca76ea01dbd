"""Flush files and folders to the disk, so that they survive a power cut."""

import ctypes
import os
import sys
from collections.abc import Collection

from proxy import system
from proxy.system import libc

if sys.platform == "darwin":
    from proxy.system import macos

_SYNC_ONE_BY_ONE = 32


def sync(paths: Collection[str]) -> None:
    """Flush these files or folders. For many paths on Linux, flush their whole file systems."""
    if sys.platform == "linux" and len(paths) > _SYNC_ONE_BY_ONE:
        for path in {os.lstat(path).st_dev: path for path in paths}.values():
            _flush(path, whole_file_system=True)
    else:
        for path in paths:
            _flush(path, whole_file_system=False)
    if sys.platform == "darwin":
        macos.flush_drive_caches(paths)


def _flush(path: str, whole_file_system: bool) -> None:
    try:
        descriptor = os.open(path, os.O_RDWR if system.WINDOWS else os.O_RDONLY)
    except PermissionError:
        # A folder may be writable but not readable. On Windows, no folder can be opened.
        if sys.platform != "win32":
            os.sync()
        return
    try:
        if sys.platform == "linux" and whole_file_system and libc.library.syncfs(descriptor):
            code = ctypes.get_errno()
            raise OSError(code, os.strerror(code))
        os.fsync(descriptor)
    except OSError as error:
        # SMB and the shared folders of virtual machines cannot flush a folder.
        if error.errno not in libc.UNSUPPORTED:
            raise OSError(error.errno, error.strerror, path) from None
    finally:
        os.close(descriptor)
