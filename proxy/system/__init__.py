"""All that differs between Linux, macOS and Windows."""

import ctypes
import errno
import os
import stat
import struct
import sys
import time
import unicodedata
from collections.abc import Callable, Collection

WINDOWS = sys.platform == "win32"
IGNORES_CASE = sys.platform != "linux"
MAX_PATH_LENGTH = {"win32": 260, "darwin": 1024}.get(sys.platform, 4096)
DEFAULT_EDITOR = "notepad" if WINDOWS else "vi"
# On Windows, Python would give a folder of mode 700 an access list that no `chmod` takes away.
PRIVATE_FOLDER = 0o777 if WINDOWS else 0o700

UMASK = os.umask(0o077)
os.umask(UMASK)

_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = (-2 if sys.platform == "darwin" else -100), 0x100
_STATX_BTIME, _STATX_MNT_ID = 0x800, 0x1000
_NO_REPLACE, _EXCHANGE = (4 if sys.platform == "darwin" else 1), 2
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)
_NO_LINKS = (errno.EPERM, errno.EACCES, errno.EMLINK, errno.EXDEV, *_UNSUPPORTED)
_SYNC_ONE_BY_ONE = 32
_TICK, _COARSE_TICK = 20_000_000, 2_000_000_000  # nanoseconds: a kernel's clock, and FAT's

if sys.platform == "win32":
    from proxy.system import windows

    READ_FLAGS = os.O_RDONLY | os.O_BINARY
else:
    # Should a file become a link or a pipe after it was checked, neither follow it nor hang.
    READ_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    _libc = ctypes.CDLL(None, use_errno=True)
    _libc.realpath.restype = ctypes.c_char_p
    _PathBuffer = ctypes.c_char * MAX_PATH_LENGTH

if sys.platform == "darwin":
    from proxy.system import macos


def fold_case(path: str) -> str:
    """A spelling that is equal for all names that the system may take for the same file."""
    return unicodedata.normalize("NFC", path).casefold() if IGNORES_CASE else path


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
    return sys.platform == "linux" and bool(_libc.realpath(name, _PathBuffer()) == name)


def lstat(path: str) -> os.stat_result:
    if sys.platform == "win32":
        return windows.lstat(path)
    return os.lstat(path)


def entry_status(entry: os.DirEntry[str]) -> os.stat_result:
    """Windows' listings have no inodes, and the size and time of when a file was last closed."""
    return lstat(entry.path) if WINDOWS else entry.stat(follow_symlinks=False)


def is_junction(entry: os.DirEntry[str]) -> bool:
    """Python takes one for a folder, and would walk into it."""
    if sys.platform == "win32" and entry.stat(follow_symlinks=False).st_reparse_tag:
        return stat.S_ISLNK(lstat(entry.path).st_mode)
    return False


def change_time(status: os.stat_result) -> int:
    """In nanoseconds. What Windows gives as `st_ctime` depends on the call that asks."""
    return status.st_mtime_ns if WINDOWS else status.st_ctime_ns


def is_settled(status: os.stat_result) -> bool:
    """Whether a further write would show in its times."""
    changed = change_time(status)
    return time.time_ns() - changed > (_TICK if changed % 10_000_000 else _COARSE_TICK)


def nearest_mode(mode: int) -> int:
    """Of a file's mode, Windows keeps only whether it may be written."""
    if not WINDOWS:
        return stat.S_IMODE(mode)
    return 0o777 if stat.S_ISDIR(mode) else 0o666 if mode & stat.S_IWUSR else 0o444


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


def rename_new(source: str, target: str, folder: int | None = None) -> None:
    """Rename to a free name. A relative `target` is a name in the open `folder`.

    Some file systems can only look first and then rename. So for a name that somebody else may
    save to, try `rename_exclusively` or `link_in` first.
    """
    if sys.platform == "win32":
        windows.patiently(os.rename, source, target)
    elif sys.platform == "darwin" and _is_closed_folder(mode := os.lstat(source).st_mode):
        os.chmod(source, mode | stat.S_IWUSR)  # macOS does not rename a read-only folder
        try:
            _rename_new(source, target, folder)
        except OSError:
            os.chmod(source, mode)
            raise
        os.chmod(target, mode, dir_fd=folder)
    else:
        _rename_new(source, target, folder)


def _is_closed_folder(mode: int) -> bool:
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
    """Rename in one step that cannot replace a file. False if the file system has no such step."""
    if WINDOWS or stat.S_ISDIR(os.lstat(source).st_mode):  # A folder never replaces a file.
        rename_new(source, target, folder)
        return True
    return _rename(source, target, _NO_REPLACE, folder)


def link_in(temporary: str, target: str, folder: int | None = None) -> bool:
    """Move what has a temporary name to `target`, with no chance of replacing a file there.

    After a crash, the file may have both names. Returns False if the file system has neither an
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


def move_in(temporary: str, target: str, folder: int | None = None) -> None:
    """Move what has a temporary name to a free name, in the safest way that the disk has."""
    if not link_in(temporary, target, folder):
        rename_new(temporary, target, folder)


def exchange(path: str, other: str, folder: int | None = None) -> bool:
    """Swap two names in one step, if the file system can. Watchers last see `path` arrive."""
    if sys.platform == "darwin" and not macos.is_apfs(path):  # no other is known to swap
        return False
    return _rename(path, other, _EXCHANGE, folder)


def replace_keeping(path: str, new: str, old: str) -> bool:
    """Windows' swap: put `new` at `path`, and what was there at `old`. False if it cannot."""
    if sys.platform == "win32":
        try:
            windows.patiently(windows.replace_file, path, new, old)
            return True
        except OSError:  # Some shares refuse the call.
            if os.path.lexists(old):
                raise
    return False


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
    if sys.platform == "win32":
        if not lstat(path).st_mode & stat.S_IWUSR:  # it refuses to remove a read-only file
            os.chmod(path, stat.S_IWRITE)
        windows.patiently(os.unlink, path)
    else:
        _remove(os.unlink, path)


def rmdir(path: str) -> None:
    if sys.platform == "win32":
        windows.patiently(os.rmdir, path)
    else:
        _remove(os.rmdir, path)


def _remove(remove: Callable[[str], None], path: str) -> None:
    try:
        remove(path)
    except PermissionError:
        if sys.platform == "darwin" and macos.read_access_list(path):
            macos.write_access_list(path, b"")  # we may have built it with one that denies this
            remove(path)
        else:
            raise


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
        descriptor = os.open(path, os.O_RDWR if WINDOWS else os.O_RDONLY)
    except PermissionError:  # a folder that may be written but not listed; on Windows, any
        if sys.platform != "win32":
            os.sync()
        return
    try:
        if sys.platform == "linux" and whole_file_system and _libc.syncfs(descriptor):
            code = ctypes.get_errno()
            raise OSError(code, os.strerror(code))
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:  # SMB and shared folders of VMs cannot sync a folder
            raise OSError(error.errno, error.strerror, path) from None
    finally:
        os.close(descriptor)


def set_owner(path: str, owner: tuple[int, int]) -> None:
    if sys.platform != "win32":
        status = os.lstat(path)
        if (status.st_uid, status.st_gid) != owner:
            os.lchown(path, *owner)


def make_special(path: str, mode: int) -> None:
    if sys.platform == "darwin":
        (macos.make_socket if stat.S_ISSOCK(mode) else os.mkfifo)(path)
    elif sys.platform != "win32":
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
