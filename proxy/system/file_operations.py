"""Open, create and remove files and links, in the same way on every platform."""

import os
import stat
import sys
from collections.abc import Callable

from proxy.system import file_status

if sys.platform == "win32":
    from proxy.system import windows
elif sys.platform == "darwin":
    from proxy.system import macos

if sys.platform == "win32":
    READ_FLAGS = os.O_RDONLY | os.O_BINARY
else:
    # If a file becomes a link or a pipe after it was checked, opening it must not follow or hang.
    READ_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


def open_for_reading(path: str, folder: int | None = None) -> int:
    if sys.platform == "win32":
        return windows.open_for_reading(path)
    return os.open(path, READ_FLAGS, dir_fd=folder)


def link_target(path: str) -> str:
    if sys.platform == "win32":
        return windows.link_target(path)
    return os.readlink(path)


def make_link(target: str, path: str) -> None:
    if sys.platform == "win32":
        windows.make_link(target, path)
    else:
        os.symlink(target, path)


def make_special(path: str, mode: int) -> None:
    """Create a pipe, a socket or another special file. On Windows, do nothing."""
    if sys.platform == "darwin":
        (macos.make_socket if stat.S_ISSOCK(mode) else os.mkfifo)(path)
    elif sys.platform != "win32":
        os.mknod(path, mode)


def set_owner(path: str, owner: tuple[int, int]) -> None:
    if sys.platform != "win32":
        status = os.lstat(path)
        if (status.st_uid, status.st_gid) != owner:
            os.lchown(path, *owner)


def unlink(path: str) -> None:
    if sys.platform == "win32":
        # Windows refuses to remove a read-only file.
        if not file_status.lstat(path).st_mode & stat.S_IWUSR:
            os.chmod(path, stat.S_IWRITE)
        windows.retry_while_in_use(os.unlink, path)
    else:
        _remove(os.unlink, path)


def rmdir(path: str) -> None:
    if sys.platform == "win32":
        windows.retry_while_in_use(os.rmdir, path)
    else:
        _remove(os.rmdir, path)


def _remove(remove: Callable[[str], None], path: str) -> None:
    try:
        remove(path)
    except PermissionError:
        if sys.platform == "darwin" and macos.read_access_list(path):
            # Writegate may have created the path with an access list that denies deletion.
            macos.write_access_list(path, b"")
            remove(path)
        else:
            raise
