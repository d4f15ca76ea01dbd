"""Compare and split absolute paths, and locate the home folder and Writegate's state folder.

Paths are plain strings, which are the fastest for walking trees. Unless a function says otherwise,
their links are already resolved.
"""

import os
from collections.abc import Iterable, Iterator

# A sandbox has this folder for Writegate's own files. The run keeps its notices up to date there.
SANDBOX_FOLDER = "/run/writegate"
NOTICES = f"{SANDBOX_FOLDER}/notices"

_MAX_LINKS = 40


def within(path: str, folder: str) -> bool:
    """Return True if `path` is `folder` or lies under `folder`."""
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def overlap(some: Iterable[str], others: Iterable[str]) -> bool:
    """Return True if a path in one collection equals or lies under a path in the other."""
    others = tuple(others)
    return any(within(a, b) or within(b, a) for a in some for b in others)


def relative(path: str, folder: str) -> str:
    """Return `path` relative to `folder`, with forward slashes, as in globs and patches."""
    return path[len(folder) :].lstrip(os.sep).replace(os.sep, "/")


def ancestors(path: str) -> Iterator[str]:
    """Yield the folders above `path`, nearest first."""
    while (parent := os.path.dirname(path)) != path:
        yield parent
        path = parent


def split(path: str) -> list[str]:
    """Return a path's anchor (`/`, `C:\\`) and then each name. Joined, these give the path."""
    drive, rest = os.path.splitdrive(path)
    return [drive + os.sep, *filter(None, rest.replace("/", os.sep).split(os.sep))]


def links_in(path: str) -> list[str]:
    """Return the real location of each symbolic link along an unresolved path."""
    links = map(os.path.split, filter(os.path.islink, (path, *ancestors(path))))
    return [os.path.join(os.path.realpath(folder), name) for folder, name in links]


def links_to(path: str) -> Iterator[str]:
    """Yield each link that is followed to resolve `path`, including links in links' targets."""
    folder, names, passed = "/", split(os.path.abspath(path))[1:], 0
    while names and passed < _MAX_LINKS:
        step = os.path.normpath(os.path.join(folder, names.pop(0)))
        if os.path.islink(step):
            yield step
            folder, passed = "/", passed + 1
            names[:0] = split(os.path.join(os.path.dirname(step), os.readlink(step)))[1:]
        else:
            folder = step


def home(*names: str, override_variable: str = "") -> str:
    """Return a path under the home folder.

    If the environment variable `override_variable` is set, its value replaces the home folder.
    """
    return os.path.join(os.environ.get(override_variable) or os.path.expanduser("~"), *names)


def default_state_folder() -> str:
    """Return the state folder that is used when `WRITEGATE_HOME` is not set."""
    return home(".writegate")


def state_folder() -> str:
    """Return the real path of the folder where Writegate stores its queue and saved content."""
    return os.path.realpath(state_folder_as_named())


def state_folder_as_named() -> str:
    """Return the path of the state folder without resolving its links."""
    # The XDG variables are not used. MCP clients remove them from the environment, so the proxy and
    # the console would choose different folders.
    chosen = os.environ.get("WRITEGATE_HOME") or default_state_folder()
    return os.path.expanduser(chosen)


def tree_order(path: str) -> str:
    """Return a sort key that puts a folder just before its contents.

    The keys of the folder's contents all start with the folder's key.
    """
    return path.rstrip(os.sep).replace(os.sep, "\0") + "\0"
