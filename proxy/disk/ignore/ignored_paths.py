"""Tell which paths a search or a watch skips: those that git ignores and does not track."""

import os
from functools import lru_cache

from proxy.disk.files import DISK, Files
from proxy.disk.git import dirs, index
from proxy.disk.ignore.matcher import IgnoreMatcher
from proxy.util.paths import relative

_CACHED_FOLDERS = 4096


class IgnoredPaths:
    """The ignored, untracked paths under one folder.

    Each ignore file is read once. An index is read again whenever it has changed.
    """

    def __init__(self, top: str, files: Files = DISK) -> None:
        self._patterns = IgnoreMatcher(top, files)
        self._repository_of = lru_cache(_CACHED_FOLDERS)(self._find_repository)
        self._indexes: dict[str, tuple[str, index.TrackedPaths | None]] = {}

    def ignored(self, path: str, is_folder: bool) -> bool:
        return self._patterns.ignored(path, is_folder) and not self._may_be_tracked(path)

    def _may_be_tracked(self, path: str) -> bool:
        if not (repository := self._repository_of(os.path.dirname(path))):
            return False
        top, index_path = repository
        name = relative(path, top)
        if name.partition("/")[0] == ".git":
            return False
        version = index.index_version(index_path)
        if top not in self._indexes or self._indexes[top][0] != version:
            self._indexes[top] = version, index.read(top, self._patterns.ignores_case(top))
        tracked = self._indexes[top][1]
        return tracked is None or tracked.covers(name)

    def _find_repository(self, folder: str) -> tuple[str, str] | None:
        """Return the top of the folder's repository, and the path of its index."""
        top = dirs.top_of(folder)
        return (top, index.path_of(top)) if top else None
