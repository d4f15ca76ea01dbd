"""Flushing files and folders to the disk, so that they survive a power cut."""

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
    """Make files or folders survive a power cut."""
    if sys.platform == "linux" and len(paths) > _SYNC_ONE_BY_ONE:
        for path in {os.lstat(path).st_dev: path for path in paths}.values():
            _flush(path, whole_file_system=True)
    else:
        for path in paths:
            _flush(path, whole_file_system=False)
    if sys.platform == "darwin":
        macos.drain_drives(paths)


def _flush(path: str, whole_file_system: bool) -> None:
    try:
        descriptor = os.open(path, os.O_RDWR if system.WINDOWS else os.O_RDONLY)
    except PermissionError:  # a folder that may be written but not listed; on Windows, any
        if sys.platform != "win32":
            os.sync()
        return
    try:
        if sys.platform == "linux" and whole_file_system and libc.library.syncfs(descriptor):
            code = ctypes.get_errno()
            raise OSError(code, os.strerror(code))
        os.fsync(descriptor)
    except OSError as error:
        if (
            error.errno not in libc.UNSUPPORTED
        ):  # SMB and shared folders of VMs cannot sync a folder
            raise OSError(error.errno, error.strerror, path) from None
    finally:
        os.close(descriptor)
