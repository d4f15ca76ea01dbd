"""A file's extended attributes. Its access list counts as one on every system, as on Linux."""

import errno
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress

if sys.platform == "win32":
    from proxy.system import windows

    def read_xattrs(path: str) -> dict[str, bytes]:
        return windows.read_extras(path)

    def write_xattrs(path: str, wanted: dict[str, bytes]) -> None:
        for name, value in wanted.items() - read_xattrs(path).items():
            windows.write_extra(path, name, value)

elif sys.platform == "darwin":
    import xattr

    from proxy.system import macos

    def read_xattrs(path: str) -> dict[str, bytes]:
        found = {}
        for name in _names(xattr.listxattr, path):
            with suppress(PermissionError):  # the system keeps some of its own to itself
                found[name] = xattr.getxattr(path, name)
        if access_list := macos.read_access_list(path):
            found[macos.ACCESS_LIST] = access_list
        return found

    def write_xattrs(path: str, wanted: dict[str, bytes]) -> None:
        present, wanted = read_xattrs(path), dict(wanted)
        access_list = wanted.pop(macos.ACCESS_LIST, b"")
        differs = access_list != present.pop(macos.ACCESS_LIST, b"")
        for name in present.keys() - wanted.keys():
            with suppress(PermissionError):
                xattr.removexattr(path, name)
        for name, value in wanted.items() - present.items():
            try:
                xattr.setxattr(path, name, value)
            except PermissionError:
                if not name.startswith("com.apple."):  # only the system sets `macl` and others
                    raise
        if differs:  # last, since it may deny the rest
            macos.write_access_list(path, access_list)

else:

    def read_xattrs(path: str) -> dict[str, bytes]:
        return {name: os.getxattr(path, name) for name in _names(os.listxattr, path)}

    def write_xattrs(path: str, wanted: dict[str, bytes]) -> None:
        present = read_xattrs(path)
        for name in present.keys() - wanted.keys():
            with suppress(PermissionError):  # a security label that the system insists on
                os.removexattr(path, name)
        for name, value in wanted.items() - present.items():
            os.setxattr(path, name, value)


def _names(listing: Callable[[str], Iterable[str]], path: str) -> Iterable[str]:
    try:
        return listing(path)
    except OSError as error:
        if error.errno not in (errno.ENOTSUP, errno.EOPNOTSUPP):
            raise
        return ()
