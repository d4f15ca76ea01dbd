"""Look up a dialect: a set of tools with the names and replies of one known file server."""

from functools import cache

from proxy.server.dialects.standard import STANDARD
from proxy.server.tools import Dialect


@cache
def named(name: str) -> Dialect:
    """Return the dialect with this name.

    All but the standard one are imported on first use, to keep startup quick.
    """
    if name == "atlas":
        from proxy.server.dialects.atlas import ATLAS

        return ATLAS
    if name == "file-manager":
        from proxy.server.dialects.file_manager import FILE_MANAGER

        return FILE_MANAGER
    if name == "plain":
        from proxy.server.dialects.plain import PLAIN

        return PLAIN
    return STANDARD


def is_plain_method(method: str) -> bool:
    return method.startswith(("files/", "filesystem/")) and method in named("plain").tools
