"""Rename and swap files, without replacing a file that someone else has just saved."""

import ctypes
import errno
import os
import stat
import sys

from proxy import system
from proxy.system import libc

if sys.platform == "win32":
    from proxy.system import windows
elif sys.platform == "darwin":
    from proxy.system import macos

_NO_REPLACE, _EXCHANGE = (4 if sys.platform == "darwin" else 1), 2
_NO_LINKS = (errno.EPERM, errno.EACCES, errno.EMLINK, errno.EXDEV, *libc.UNSUPPORTED)


def rename_new(source: str, target: str, folder: int | None = None) -> None:
    """Rename to an unused name. A relative `target` is a name in the open `folder`.

    Some file systems can only check first and then rename. So for a name that somebody else may
    save to, try `rename_exclusively` or `link_in` first.
    """
    if sys.platform == "win32":
        windows.retry_while_in_use(os.rename, source, target)
    elif sys.platform == "darwin" and _is_read_only_folder(mode := os.lstat(source).st_mode):
        os.chmod(source, mode | stat.S_IWUSR)  # macOS does not rename a read-only folder.
        try:
            _rename_new(source, target, folder)
        except OSError:
            os.chmod(source, mode)
            raise
        os.chmod(target, mode, dir_fd=folder)
    else:
        _rename_new(source, target, folder)


def _is_read_only_folder(mode: int) -> bool:
    return stat.S_ISDIR(mode) and not mode & stat.S_IWUSR


def _rename_new(source: str, target: str, folder: int | None) -> None:
    if _rename(source, target, _NO_REPLACE, folder):
        return
    # This file system cannot check and rename in one step.
    try:
        os.lstat(target, dir_fd=folder)
    except OSError:
        os.rename(source, target, dst_dir_fd=folder)
    else:
        raise OSError(errno.EEXIST, os.strerror(errno.EEXIST), target)


def rename_exclusively(source: str, target: str, folder: int | None = None) -> bool:
    """Rename atomically, never replacing a file. Return False if the file system cannot do that."""
    if system.WINDOWS or stat.S_ISDIR(os.lstat(source).st_mode):  # A folder never replaces a file.
        rename_new(source, target, folder)
        return True
    return _rename(source, target, _NO_REPLACE, folder)


def link_in(temporary: str, target: str, folder: int | None = None) -> bool:
    """Move `temporary` to `target`, with no chance of replacing a file there.

    After a crash, the file may have both names. Return False if the file system has neither an
    exclusive rename nor hard links.
    """
    if rename_exclusively(temporary, target, folder):
        return True
    try:
        os.link(temporary, target, dst_dir_fd=folder, follow_symlinks=False)
    except OSError as error:
        if error.errno in _NO_LINKS:
            return False
        raise
    os.unlink(temporary)
    return True


def move_to_unused_name(temporary: str, target: str, folder: int | None = None) -> None:
    """Move `temporary` to an unused name, in the safest way that the file system offers."""
    if not link_in(temporary, target, folder):
        rename_new(temporary, target, folder)


def exchange(path: str, other: str, folder: int | None = None) -> bool:
    """Swap two names atomically, or else return False. Watchers see `path` arrive last."""
    # On macOS, only APFS is known to swap.
    if sys.platform == "darwin" and not macos.is_apfs(path):
        return False
    return _rename(path, other, _EXCHANGE, folder)


def replace_keeping(path: str, new: str, old: str) -> bool:
    """On Windows, move `path` to `old` and `new` to `path`. Return False if unsupported."""
    if sys.platform == "win32":
        try:
            windows.retry_while_in_use(windows.replace_file, path, new, old)
            return True
        except OSError:  # Some shares refuse the call.
            if os.path.lexists(old):
                raise
    return False


def _rename(source: str, target: str, flag: int, folder: int | None) -> bool:
    """Rename with a flag of the system call. Return False if the flag is not supported."""
    old, new = os.fsencode(source), os.fsencode(target)
    at = libc.AT_FDCWD if folder is None else folder
    failed = None
    if sys.platform == "linux":
        if hasattr(libc.library, "renameat2"):
            failed = libc.library.renameat2(libc.AT_FDCWD, old, at, new, flag)
    elif sys.platform == "darwin":
        failed = libc.library.renameatx_np(libc.AT_FDCWD, old, at, new, flag)
    if failed and (code := ctypes.get_errno()) not in libc.UNSUPPORTED:
        raise OSError(code, os.strerror(code), target)
    return bool(failed == 0)
