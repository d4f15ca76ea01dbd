"""Read git's index, to learn which paths are tracked and what size and time each file last had.

Git does the reading, since only git knows every kind of index. It runs no filter or hook for that.
"""

import os
import re
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from proxy.change.nodes import File
from proxy.disk.git.command import fields, query, query_or_nothing
from proxy.disk.git.dirs import git_dir, is_top
from proxy.disk.git.names import comparison_form
from proxy.util.errors import EXPECTED

_MAX_SINGLE_QUERIES = 16  # After this many queries, one complete listing is quicker.
_INDEX_ENTRY = re.compile(
    rb"\d+ (\w+) \d\t([^\0]*)\0[^\0]*?mtime: (\d+):(\d+)[^\0]*?size: (\d+)[^\n]*\n"
)


class TrackedPaths:
    """The paths in one index, relative to the repository's top."""

    def __init__(self, paths: Iterable[str], ignore_case: bool) -> None:
        self._ignore_case = ignore_case
        self._paths = sorted(f"{comparison_form(path, ignore_case)}/" for path in paths)

    def covers(self, path: str) -> bool:
        """Return True if the path is tracked, or is a folder with something tracked in it."""
        start = f"{comparison_form(path, self._ignore_case)}/"
        place = bisect_left(self._paths, start)
        return place < len(self._paths) and self._paths[place].startswith(start)


class IndexStats:
    """The sizes and times that git recorded when it last found files to match their blobs.

    They show that a file is committed even where git converts the file by a filter or an encoding.
    """

    def __init__(self, top: str) -> None:
        self._top, self._queries = top, 0
        self._stats: dict[str, tuple[str, int, int]] = {}

    def matches_blob(self, name: str, file: File, blob_id: str) -> bool:
        """Return True if the file's size and time show that it is the checked-out blob."""
        self._queries += 1
        if self._queries < _MAX_SINGLE_QUERIES:
            self._list("--", name)
        elif self._queries == _MAX_SINGLE_QUERIES:
            self._list()
        modified = file.meta.modified if file.meta else None
        return self._stats.get(name) == (blob_id, modified, file.size % 2**32)

    def _list(self, *arguments: str) -> None:
        listing = query_or_nothing(self._top, "ls-files", "-z", "--stage", "--debug", *arguments)
        for object_id, name, seconds, nanoseconds, size in _INDEX_ENTRY.findall(listing):
            modified = int(seconds) * 10**9 + int(nanoseconds)
            self._stats[os.fsdecode(name)] = object_id.decode(), modified, int(size)


def read(top: str, ignore_case: bool) -> TrackedPaths | None:
    """Return the tracked paths. None means that the index is unreadable, not that it is empty."""
    try:
        return _read_version(top, ignore_case, index_version(path_of(top)))
    except LookupError:  # A failure is not cached, since its cause may lie outside the index.
        return None


@lru_cache(4)
def _read_version(top: str, ignore_case: bool, _version: str) -> TrackedPaths:
    if (paths := _paths(top)) is None:
        raise LookupError(top)
    return TrackedPaths(paths, ignore_case)


def path_of(top: str) -> str:
    return os.path.join(git_dir(top), "index")


def index_version(index_path: str) -> str:
    """Return a text that changes when the index does, or a missing index's folder comes or goes."""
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
    # Git is not installed, or the rest of `.git` is damaged. libgit2 needs only the index file.
    from proxy.util.libgit2 import pygit2

    with suppress(OSError, ValueError, pygit2.GitError):
        return [os.fspath(entry.path) for entry in pygit2.Index(path_of(top))]
    return None


def _has_no_index(top: str) -> bool:
    """Return True if there is certainly no index, as in a new repository or outside any."""
    if not is_top(top):
        return True
    try:
        return "index" not in os.listdir(git_dir(top))
    except OSError:
        return False
