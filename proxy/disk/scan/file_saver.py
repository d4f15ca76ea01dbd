"""Read and save single files, for the scans of ignored paths and of git's history."""

import hashlib
import os
import stat
from collections.abc import Iterator
from typing import Protocol

from proxy.change.trees import Leaf, SkipReason, Tree, TreeEntry
from proxy.disk.nofollow import ChangedWhileRead, OpenFolder, stamp_of
from proxy.disk.scan.project_tree import LARGEST_FILE, Coverage, ProjectTooLarge
from proxy.util.errors import Refusal


class Sink(Protocol):
    """A store for file content. Both methods raise `Refusal` when there is no space left."""

    def keep(self, path: str, leaf: Leaf, data: bytes) -> None: ...

    def keep_chunks(self, chunks: Iterator[bytes], size: int) -> bytes:
        """Save content that comes in chunks, and return its SHA-256."""


class Saver:
    """A reader that saves files as leaves, skipping those unchanged since the previous scan."""

    def __init__(self, previous: Tree | None, coverage: Coverage, sink: Sink | None) -> None:
        """Without a `sink`, a file that would have to be read raises `ProjectTooLarge`."""
        self._previous, self._hidden, self._sink = previous, coverage.hidden, sink
        self.same_filter = previous is not None and previous.filter_key == coverage.filter_key

    def previous(self, path: str) -> TreeEntry | None:
        return self._previous.at(path) if self._previous else None

    def is_hidden(self, path: str, is_folder: bool) -> bool:
        if not self._hidden:
            return False
        before = self.previous(path) if self.same_filter else None
        if before and before.mode and stat.S_ISDIR(before.mode) == is_folder:
            return False
        return bool(self._hidden(path, is_folder))

    def unchanged(self, path: str, status: os.stat_result) -> Leaf | None:
        """Return the previous scan's leaf for `path` if the file has not changed since."""
        before = self.previous(path)
        if not isinstance(before, Leaf):
            return None
        return before if (before.stamp, before.mode) == (stamp_of(status), status.st_mode) else None

    def leaf(self, path: str, parent: OpenFolder, status: os.stat_result) -> Leaf:
        """Return a file's or link's leaf, or a gap. Raise FileNotFoundError if it is gone."""
        name = path.rpartition("/")[2]
        try:
            if stat.S_ISLNK(status.st_mode):
                return Leaf(stat.S_IFLNK, len(target := parent.link_target(name)), target)
            if not stat.S_ISREG(status.st_mode):
                return Leaf.gap(SkipReason.SPECIAL)
            return self.unchanged(path, status) or self._save(path, parent, status)
        except FileNotFoundError:
            raise
        except ChangedWhileRead:
            return Leaf.gap(SkipReason.CHANGING)
        except OSError:
            return Leaf.gap(SkipReason.UNREADABLE)

    def _save(self, path: str, parent: OpenFolder, status: os.stat_result) -> Leaf:
        if not self._sink:
            raise ProjectTooLarge(f"{path} has changed.")
        name = path.rpartition("/")[2]
        try:
            if status.st_size > LARGEST_FILE:  # Only a pack is this large, and git never edits one.
                digest = self._sink.keep_chunks(parent.chunks(name, status), status.st_size)
                return Leaf(status.st_mode, status.st_size, digest, stamp_of(status))
            data, status, stamp = parent.read(name, LARGEST_FILE)
            leaf = Leaf(status.st_mode, len(data), hashlib.sha256(data).digest(), stamp)
            self._sink.keep(path, leaf, data)
        except Refusal:
            return Leaf.gap(SkipReason.NO_ROOM)
        return leaf
