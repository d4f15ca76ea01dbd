"""Wrap the Windows file calls, so that they behave like those of Linux and macOS."""

import ctypes
import errno
import os
import re
import stat
import sys
import time
from collections.abc import Callable
from ctypes import byref, wintypes
from typing import Any, cast

assert sys.platform == "win32"

import _winapi  # noqa: E402
import msvcrt  # noqa: E402

# These times are in seconds. A virus scanner or an indexer is soon done with a file.
_RETRY_SECONDS, _RETRY_PAUSE = 1.0, 0.05
_DENIED, _LOCKED = 5, (32, 33)
_READ, _SHARE_WRITE, _SHARE_ALL, _EXISTING = 0x80000000, 2, 7, 3
_INVALID = wintypes.HANDLE(-1).value
_DACL, _PROTECTED, _UNPROTECTED, _FILE_OBJECT, _SDDL = 4, 0x80000000, 0x20000000, 1, 1
_HIDDEN_OR_SYSTEM = stat.FILE_ATTRIBUTE_HIDDEN | stat.FILE_ATTRIBUTE_SYSTEM
_ACCESS_LIST, _ATTRIBUTES = "windows.access-list", "windows.attributes"

_kernel: Any = ctypes.WinDLL("kernel32", use_last_error=True)
_security: Any = ctypes.WinDLL("advapi32", use_last_error=True)
_kernel.CreateFileW.restype = _kernel.FindFirstFileW.restype = wintypes.HANDLE
_kernel.ReOpenFile.restype = wintypes.HANDLE


def lstat(path: str) -> os.stat_result:
    """Return a path's status, with a junction shown as a link and Python's guessed modes removed.

    Python guesses from a name's ending that a file is executable. It also reports a folder as
    read-only when Explorer has only given the folder an icon.
    """
    status = os.lstat(path)
    if status.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT and not os.path.ismount(path):
        mode = stat.S_IFLNK | 0o777
    elif stat.S_ISDIR(status.st_mode):
        mode = stat.S_IFDIR | 0o777
    else:
        mode = status.st_mode & ~0o111 if stat.S_ISREG(status.st_mode) else status.st_mode
    if mode == status.st_mode:
        return status
    fields, named_fields = cast(Any, status.__reduce__()[1])
    return os.stat_result((mode, *fields[1:]), named_fields)


def name_on_disk(path: str) -> str | None:
    """Return the path's last name in its long form and its stored case, following no link."""
    found = wintypes.WIN32_FIND_DATAW()
    if (search := _kernel.FindFirstFileW(path, byref(found))) == _INVALID:
        return None
    _kernel.FindClose(wintypes.HANDLE(search))
    return str(found.cFileName)


def open_for_reading(path: str) -> int:
    """Open a file and let others replace it meanwhile, which Python's `open` does not."""
    how = wintypes.DWORD(_READ), _SHARE_ALL, None, _EXISTING, 0, None
    if (handle := _kernel.CreateFileW(path, *how)) != _INVALID:
        return msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT)
    error = _last_error(path)
    if os.path.isdir(path):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
    raise _in_use(error) if error.winerror in _LOCKED else error


def has_writer(descriptor: int) -> bool:
    """Return True if any process has the file open for writing.

    The test reopens the file without sharing it with writers, which fails if there is one.
    """
    handle = wintypes.HANDLE(msvcrt.get_osfhandle(descriptor))
    second = _kernel.ReOpenFile(handle, wintypes.DWORD(_READ), _SHARE_ALL & ~_SHARE_WRITE, 0)
    if second == _INVALID:
        return ctypes.get_last_error() in _LOCKED
    _kernel.CloseHandle(wintypes.HANDLE(second))
    return False


def retry_while_in_use(action: Callable[..., object], *arguments: str) -> None:
    """Call `action`, and retry briefly while a file is in use.

    Windows does not rename or remove a file that a program has open, nor a folder above that file.
    """
    deadline = time.monotonic() + _RETRY_SECONDS
    while True:
        try:
            action(*arguments)
            return
        except OSError as error:
            if error.winerror not in (_DENIED, *_LOCKED):
                raise
            if time.monotonic() > deadline:
                raise _in_use(error) from None
        time.sleep(_RETRY_PAUSE)


def replace_file(path: str, new: str, old: str) -> None:
    """Move `path` to `old`, and put `new` in its place, keeping its streams and creation time."""
    if not _kernel.ReplaceFileW(path, new, old, 0, None, None):
        raise _last_error(path)


def link_target(path: str) -> str:
    target = re.sub(r"^\\\\\?\\UNC\\", r"\\\\", os.readlink(path))
    return re.sub(r"^\\\\\?\\(?=[A-Za-z]:)", "", target)


def make_link(target: str, path: str) -> None:
    """Create a symbolic link, or a junction if that fails, since only links need a privilege."""
    try:
        os.symlink(target, path)
    except OSError:
        if not (os.path.isabs(target) and os.path.isdir(target)):
            raise
        _winapi.CreateJunction(target, path)


def read_extras(path: str) -> dict[str, bytes]:
    """Return the attributes and access list that a new file in the same folder would not get."""
    extras = {}
    if hidden := os.lstat(path).st_file_attributes & _HIDDEN_OR_SYSTEM:
        extras[_ATTRIBUTES] = bytes([hidden])
    if not _is_inherited(entries := _access_list(path)):
        extras[_ACCESS_LIST] = entries.encode()
    return extras


def write_extra(path: str, name: str, value: bytes) -> None:
    if name == _ACCESS_LIST:
        _set_access_list(path, value.decode())
    elif name == _ATTRIBUTES and not _kernel.SetFileAttributesW(path, value[0]):
        raise _last_error(path)


def _access_list(path: str) -> str:
    """Return the access list as text, such as `D:PAI(A;;FA;;;SY)`, or "" if the disk has none."""
    size, text = wintypes.DWORD(), wintypes.LPWSTR()
    _security.GetFileSecurityW(path, _DACL, None, 0, byref(size))
    descriptor = ctypes.create_string_buffer(size.value)
    as_text = _security.ConvertSecurityDescriptorToStringSecurityDescriptorW
    if not (
        size.value
        and _security.GetFileSecurityW(path, _DACL, descriptor, size, byref(size))
        and as_text(descriptor, _SDDL, _DACL, byref(text), None)
    ):
        return ""
    try:
        return text.value or ""
    finally:
        _kernel.LocalFree(text)


def _is_inherited(entries: str) -> bool:
    return not entries.startswith("D:P") and all(_inheritance(entries))


def _inheritance(entries: str) -> list[bool]:
    """Return, for each entry of an access list, whether it is inherited from a folder above."""
    return ["ID" in re.findall("..", flags) for flags in re.findall(r"\(\w+;(\w*);", entries)]


def _set_access_list(path: str, entries: str) -> None:
    descriptor, acl, flag = wintypes.LPVOID(), wintypes.LPVOID(), wintypes.BOOL()
    from_text = _security.ConvertStringSecurityDescriptorToSecurityDescriptorW
    if not from_text(entries, _SDDL, byref(descriptor), None):
        raise _last_error(path)
    try:
        _security.GetSecurityDescriptorDacl(descriptor, byref(flag), byref(acl), byref(flag))
        parts = wintypes.DWORD(_DACL | (_UNPROTECTED if any(_inheritance(entries)) else _PROTECTED))
        if code := _security.SetNamedSecurityInfoW(
            path, _FILE_OBJECT, parts, None, None, acl, None
        ):
            raise ctypes.WinError(code)
    finally:
        _kernel.LocalFree(descriptor)


def _last_error(path: str) -> OSError:
    code = ctypes.get_last_error()
    return OSError(None, ctypes.FormatError(code).rstrip("."), path, code)


def _in_use(error: OSError) -> OSError:
    cause = "Another program has it open"
    if error.winerror == _DENIED:
        cause += ", or access is denied"
    return OSError(errno.EBUSY, cause, error.filename)
