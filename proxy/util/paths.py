"""Questions about resolved, absolute paths. They are plain strings, which walk trees fastest."""

import os
from collections.abc import Iterable, Iterator

# A sandbox has this folder for Writegate's own files. The run keeps its notices up to date there.
PLACE = "/run/writegate"
NOTICES = f"{PLACE}/notices"


def within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies under it."""
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def overlap(some: Iterable[str], others: Iterable[str]) -> bool:
    others = tuple(others)
    return any(within(a, b) or within(b, a) for a in some for b in others)


def relative(path: str, folder: str) -> str:
    """`path` from `folder`, with forward slashes, as globs and patches spell it."""
    return path[len(folder) :].lstrip(os.sep).replace(os.sep, "/")


def ancestors(path: str) -> Iterator[str]:
    """The folders above `path`, nearest first."""
    while (parent := os.path.dirname(path)) != path:
        yield parent
        path = parent


def split(path: str) -> list[str]:
    """The anchor (`/`, `C:\\`), then each name. Joining them gives the path again."""
    drive, rest = os.path.splitdrive(path)
    return [drive + os.sep, *filter(None, rest.replace("/", os.sep).split(os.sep))]


def links_in(path: str) -> list[str]:
    """Where each link on the way to an unresolved path really stands."""
    links = map(os.path.split, filter(os.path.islink, (path, *ancestors(path))))
    return [os.path.join(os.path.realpath(folder), name) for folder, name in links]


def home(*names: str, unless: str = "") -> str:
    """A path under the home folder, or under the folder in the variable `unless`."""
    return os.path.join(os.environ.get(unless) or os.path.expanduser("~"), *names)


def state_folder() -> str:
    return os.path.realpath(state_folder_as_named())


def state_folder_as_named() -> str:
    # Not XDG: MCP clients strip those variables, and proxy and console would miss each other.
    chosen = os.environ.get("WRITEGATE_HOME") or "~/.writegate"
    return os.path.expanduser(chosen)


def tree_order(path: str) -> str:
    """Sorts a folder just before all that it holds, whose keys all start with its own."""
    return path.rstrip(os.sep).replace(os.sep, "\0") + "\0"
