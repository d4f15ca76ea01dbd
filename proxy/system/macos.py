"""Copy access lists, flush drives, create socket files and recognise APFS, on macOS."""

import ctypes
import errno
import os
import socket
import sys
from collections.abc import Iterable
from tempfile import TemporaryDirectory

assert sys.platform == "darwin"

import fcntl  # noqa: E402

# This is the attribute that holds a file's access list. Only the kernel sees the attribute.
ACCESS_LIST = "com.apple.system.Security"
_EXTENDED = 0x100
_STATFS_SIZE, _TYPE_NAME = 2168, slice(72, 88)

_libc = ctypes.CDLL(None, use_errno=True)
_libc.acl_get_link_np.restype = _libc.acl_copy_int.restype = ctypes.c_void_p
_libc.acl_init.restype = ctypes.c_void_p
_libc.acl_size.restype = _libc.acl_copy_ext.restype = ctypes.c_ssize_t
# On Intel, the plain name `statfs` still means the call with 32-bit inodes.
_statfs = getattr(_libc, "statfs$INODE64", None) or _libc.statfs


def is_apfs(path: str) -> bool:
    found = ctypes.create_string_buffer(_STATFS_SIZE)
    return not _statfs(os.fsencode(path), found) and found.raw[_TYPE_NAME].startswith(b"apfs\0")


def flush_drive_caches(paths: Iterable[str]) -> None:
    """Flush the cache of each drive that holds one of the paths, which `fsync` does not do."""
    by_device = {os.lstat(path).st_dev: path for path in paths if os.access(path, os.R_OK)}
    for path in by_device.values():
        descriptor = os.open(path, os.O_RDONLY)
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            # Any other error means that the file system has only `fsync`.
            if error.errno in (errno.EIO, errno.ENOSPC):
                raise OSError(error.errno, error.strerror, path) from None
        finally:
            os.close(descriptor)


def read_access_list(path: str) -> bytes:
    """Return the file's access list in binary form, or no bytes if the file has none."""
    if not (acl := ctypes.c_void_p(_libc.acl_get_link_np(os.fsencode(path), _EXTENDED))):
        return b""
    try:
        packed = ctypes.create_string_buffer(_libc.acl_size(acl))
        _check(_libc.acl_copy_ext(packed, acl, ctypes.c_ssize_t(len(packed))) > 0, path)
        return packed.raw
    finally:
        _libc.acl_free(acl)


def write_access_list(path: str, packed: bytes) -> None:
    acl = ctypes.c_void_p(_libc.acl_copy_int(packed) if packed else _libc.acl_init(0))
    _check(bool(acl), path)
    try:
        _check(not _libc.acl_set_link_np(os.fsencode(path), _EXTENDED, acl), path)
    finally:
        _libc.acl_free(acl)


def make_socket(path: str) -> None:
    """Create a socket file by binding it at a short path and moving it.

    Only root may use `mknod`, and `bind` takes only a short path.
    """
    with TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as end:
        end.bind(short := os.path.join(folder, "s"))
        os.rename(short, path)


def _check(worked: bool, path: str) -> None:
    if not worked:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code), path)
