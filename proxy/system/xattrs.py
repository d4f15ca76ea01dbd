"""Read and write a file's extended attributes, which include its access list on every system."""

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
            with suppress(PermissionError):  # macOS keeps some of its own attributes private.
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
                # Only macOS itself may set `com.apple.macl` and others.
                if not name.startswith("com.apple."):
                    raise
        if differs:  # The access list is set last, since it may deny the other writes.
            macos.write_access_list(path, access_list)

else:

    def read_xattrs(path: str) -> dict[str, bytes]:
        return {name: os.getxattr(path, name) for name in _names(os.listxattr, path)}

    def write_xattrs(path: str, wanted: dict[str, bytes]) -> None:
        present = read_xattrs(path)
        for name in present.keys() - wanted.keys():
            with suppress(PermissionError):  # The system may refuse to remove a security label.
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
