"""All that differs between Linux, macOS and Windows."""

import ctypes
import errno
import os
import stat
import struct
import sys
from collections.abc import Collection
from contextlib import suppress

WINDOWS = sys.platform == "win32"
IGNORES_CASE = sys.platform != "linux"
MAX_PATH_LENGTH = 260 if WINDOWS else 4096
DEFAULT_EDITOR = "notepad" if WINDOWS else "vi"

UMASK = os.umask(0o077)
os.umask(UMASK)

_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = (-2 if sys.platform == "darwin" else -100), 0x100
_STATX_BTIME, _STATX_MNT_ID = 0x800, 0x1000
_NO_REPLACE, _EXCHANGE = (4 if sys.platform == "darwin" else 1), 2
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)
_SYNC_ONE_BY_ONE = 32

if sys.platform == "win32":
    READ_FLAGS = os.O_RDONLY | os.O_BINARY
else:
    # Should a file become a link or a pipe after it was checked, neither follow it nor hang.
    READ_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    _libc = ctypes.CDLL(None, use_errno=True)
    _libc.realpath.restype = ctypes.c_char_p
    _PathBuffer = ctypes.c_char * MAX_PATH_LENGTH

if sys.platform == "linux":
    _xattr = os
elif sys.platform == "darwin":
    import xattr as _xattr


def fold_case(path: str) -> str:
    """A spelling that is equal for all names that the system may take for the same file."""
    return path.casefold() if IGNORES_CASE else path


def desktop_environment() -> dict[str, str]:
    """Ours, with the way to the desktop's message bus, which MCP clients strip."""
    if sys.platform == "linux" and os.path.isdir(folder := f"/run/user/{os.getuid()}"):
        return {"XDG_RUNTIME_DIR": folder, **os.environ}
    return dict(os.environ)


def canonical(path: str) -> str:
    """Windows has aliases that are not symbolic links: junctions, short names, letter case."""
    return os.path.realpath(path) if WINDOWS else path


def is_real(path: str) -> bool:
    """Whether `path` exists, with no link, `.` or `..` in it. False where the system cannot say."""
    name = os.fsencode(path)
    return sys.platform != "win32" and bool(_libc.realpath(name, _PathBuffer()) == name)


def rename_new(source: str, target: str, folder: int | None = None) -> None:
    """Rename, but never over something. A relative `target` is a name in the open `folder`."""
    if _rename(source, target, _NO_REPLACE, folder):
        return
    # This file system cannot check and rename in one step.
    try:
        os.lstat(target, dir_fd=folder)
    except OSError:
        os.rename(source, target, dst_dir_fd=folder)
    else:
        raise OSError(errno.EEXIST, os.strerror(errno.EEXIST), target)


def exchange(path: str, other: str, folder: int | None = None) -> bool:
    """Swap two names in one step, if the file system can. Watchers last see `path` arrive."""
    return _rename(path, other, _EXCHANGE, folder)


def _rename(source: str, target: str, flag: int, folder: int | None) -> bool:
    """False where `flag` is not supported."""
    old, new = os.fsencode(source), os.fsencode(target)
    at, failed = _AT_FDCWD if folder is None else folder, None
    if sys.platform == "linux":
        if hasattr(_libc, "renameat2"):
            failed = _libc.renameat2(_AT_FDCWD, old, at, new, flag)
    elif sys.platform == "darwin":
        failed = _libc.renameatx_np(_AT_FDCWD, old, at, new, flag)
    if failed and (code := ctypes.get_errno()) not in _UNSUPPORTED:
        raise OSError(code, os.strerror(code), target)
    return bool(failed == 0)


def is_open_for_writing(descriptor: int) -> bool:
    """Whether any process could still write to this file. False where the system cannot say."""
    if sys.platform == "linux":
        import fcntl
        import signal

        try:
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # the usual signal would end us
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        except OSError as error:
            return error.errno == errno.EAGAIN
    return False


def unlink(path: str) -> None:
    if WINDOWS and not os.path.islink(path):  # which refuses to remove a read-only file
        os.chmod(path, stat.S_IWRITE)
    os.unlink(path)


def sync(paths: Collection[str]) -> None:
    """Make files or folders survive a power cut."""
    if sys.platform == "linux" and len(paths) > _SYNC_ONE_BY_ONE:
        for path in {os.lstat(path).st_dev: path for path in paths}.values():
            _flush(path, whole_file_system=True)
    else:
        for path in paths:
            _flush(path, whole_file_system=False)


def _flush(path: str, whole_file_system: bool) -> None:
    try:
        descriptor = os.open(path, os.O_RDWR if WINDOWS else os.O_RDONLY)
    except PermissionError:  # a folder that may be written but not listed; on Windows, any
        if sys.platform != "win32":
            os.sync()
        return
    try:
        if sys.platform == "darwin":
            import fcntl

            with suppress(OSError):  # network volumes have only fsync
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        elif sys.platform == "linux" and whole_file_system and _libc.syncfs(descriptor):
            code = ctypes.get_errno()
            raise OSError(code, os.strerror(code))
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:  # SMB and shared folders of VMs cannot sync a folder
            raise OSError(error.errno, error.strerror, path) from None
    finally:
        os.close(descriptor)


def read_xattrs(path: str) -> dict[str, bytes]:
    if sys.platform != "win32":
        try:
            return {name: _xattr.getxattr(path, name) for name in _xattr.listxattr(path)}
        except OSError as error:
            if error.errno != errno.ENOTSUP:
                raise
    return {}


def write_xattrs(path: str, wanted: dict[str, bytes]) -> None:
    if sys.platform != "win32":
        present = read_xattrs(path)
        for name in present.keys() - wanted.keys():
            with suppress(PermissionError):  # a security label that the system insists on
                _xattr.removexattr(path, name)
        for name, value in wanted.items() - present.items():
            _xattr.setxattr(path, name, value)


def set_owner(path: str, owner: tuple[int, int]) -> None:
    if sys.platform != "win32":
        status = os.lstat(path)
        if (status.st_uid, status.st_gid) != owner:
            os.lchown(path, *owner)


def make_special(path: str, mode: int) -> None:
    if sys.platform != "win32":
        os.mknod(path, mode)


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
    if sys.platform == "linux" and hasattr(_libc, "statx"):
        found, flags = ctypes.create_string_buffer(256), 0 if follow else _AT_SYMLINK_NOFOLLOW
        failed = _libc.statx(_AT_FDCWD, os.fsencode(path), flags, wanted, found)
        if not failed and struct.unpack_from("I", found)[0] & wanted:
            return found.raw
    return None
