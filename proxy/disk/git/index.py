"""Which paths git tracks. Git reads the index, since it alone knows every kind."""

import os
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress

from proxy.disk.git.command import fields, query
from proxy.disk.git.dirs import git_dir, is_top
from proxy.disk.git.names import as_compared
from proxy.util.errors import EXPECTED


class TrackedPaths:
    """The paths in one index, relative to the repository's top."""

    def __init__(self, paths: Iterable[str], ignore_case: bool) -> None:
        self._ignore_case = ignore_case
        self._paths = sorted(f"{as_compared(path, ignore_case)}/" for path in paths)

    def covers(self, path: str) -> bool:
        """Whether the path is tracked, or is a folder with something tracked in it."""
        start = f"{as_compared(path, self._ignore_case)}/"
        place = bisect_left(self._paths, start)
        return place < len(self._paths) and self._paths[place].startswith(start)


def read(top: str, ignore_case: bool) -> TrackedPaths | None:
    """None if the index cannot be read, which does not mean that nothing is tracked."""
    paths = _paths(top)
    return None if paths is None else TrackedPaths(paths, ignore_case)


def path_of(top: str) -> str:
    return os.path.join(git_dir(top), "index")


def stamp(index_path: str) -> str:
    """A text that changes whenever the index does, or the folder of a missing one comes or goes."""
    try:
        status = os.stat(index_path)
    except OSError:
        return "none" if os.access(os.path.dirname(index_path), os.R_OK | os.X_OK) else "no folder"
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}-{status.st_ino}"


def _paths(top: str) -> list[str] | None:
    if _has_no_index(top):
        return []
    if not os.path.isfile(path_of(top)):
        return None
    with suppress(*EXPECTED):
        listed = fields(query(top, "ls-files", "-z"))
        return [path.decode(errors="surrogateescape") for path in listed]
    # Git is not installed, or the rest of `.git` is damaged. libgit2 reads an ordinary index alone.
    from proxy.util.libgit2 import pygit2

    with suppress(OSError, ValueError, pygit2.GitError):
        return [os.fspath(entry.path) for entry in pygit2.Index(path_of(top))]
    return None


def _has_no_index(top: str) -> bool:
    """Whether it is certain that there is none, as in a new repository or outside any."""
    if not is_top(top):
        return True
    try:
        return "index" not in os.listdir(git_dir(top))
    except OSError:
        return False
