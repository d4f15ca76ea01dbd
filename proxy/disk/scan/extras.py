"""Scan the ignored paths and git history that a checkpoint's main scan leaves out: its *extras*.

The extras are a second tree with the same paths, so they can never make the main scan fail, and no
comparison of main trees sees them. That tree holds only the folders that lead to an extra.
"""

import heapq
import os
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

from proxy.change.database_files import SUFFIXES, candidates, files_of, main_file
from proxy.change.tree_builder import replace_entries
from proxy.change.trees import (
    Dir,
    IgnoreRules,
    Leaf,
    SkipReason,
    Tree,
    TreeEntry,
    absolute,
    joined,
)
from proxy.disk import databases
from proxy.disk.files import DISK, TEMP_NAME
from proxy.disk.ignore.generated import is_generated
from proxy.disk.ignore.matcher import ANY_NAME, IgnoreMatcher
from proxy.disk.ignore.rules import Exclusions
from proxy.disk.nofollow import OpenFolder, open_folder
from proxy.disk.scan.file_saver import Saver, Sink
from proxy.disk.scan.git_history import HistoryScan, is_git_dir
from proxy.disk.scan.project_tree import LARGEST_FILE, LARGEST_IGNORED, Coverage
from proxy.system import file_status
from proxy.util.units import MB

IGNORED = (SkipReason.IGNORED_FOLDER, SkipReason.IGNORED_FILE)
MOST_PATHS = 10_000  # This limit counts ignored paths.
BUSY_SECONDS = 300
# This limit also counts the names in folders that turn out to be too large.
_MOST_LISTED = 10 * MOST_PATHS
_DEEPEST = 50  # A restore refuses to go 100 folders deep, counted from the top of the disk.


class Budget(NamedTuple):
    """The number of bytes that each part of a checkpoint's extras may hold."""

    ignored: int = 100 * MB
    history: int = 250 * MB

    @classmethod
    def within(cls, keep_size: int) -> "Budget":
        """Return a budget in which each part takes at most an eighth of `keep_size`.

        The extras must not be the reason why a checkpoint is too large to keep.
        """
        return cls(*(min(size, keep_size // 8) for size in cls()))


def scan_extras(
    root: str,
    main: Tree,
    gaps: dict[str, SkipReason],
    previous: Tree | None,
    coverage: Coverage,
    budget: Budget,
    sink: Sink | None,
    *,
    renew_large: bool,
) -> Tree:
    """Return the tree of extras for `root`.

    `gaps` are the gaps of `main`, and `previous` is an earlier result for this root. Without
    `renew_large`, a large ignored file that keeps changing is not saved again. A growing log would
    otherwise be saved whole before every shell command.
    """
    scan = _Scan(root, main, Saver(previous, coverage, sink))
    scan.list_ignored(gaps)
    scan.save_ignored(budget.ignored, renew_large)
    scan.save_history(budget.history)
    return Tree(scan.top(), IgnoreRules(root), coverage.filter_key)


def missed_extras(extras: TreeEntry | None, path: str = "") -> dict[str, SkipReason]:
    """Return the paths that the extras should hold but do not, each with the reason.

    Generated folders and denied paths do not count.
    """
    if not isinstance(extras, Dir):
        skip_reason = extras.skip_reason if extras else None
        if skip_reason and skip_reason not in (
            SkipReason.GENERATED,
            SkipReason.GIT,
            SkipReason.HIDDEN,
        ):
            return {path: skip_reason}
        return {}
    has_objects = is_git_dir(path.rpartition("/")[2], extras.entries)
    missed: dict[str, SkipReason] = {}
    for name, entry in extras.entries.items():
        # Saved objects have no gaps, and there are many of them.
        if not (stat.S_ISREG(entry.mode) or (has_objects and name == "objects")):
            missed |= missed_extras(entry, joined(path, name))
    return missed


@dataclass(order=True)
class _FolderProgress:
    """The listing of one ignored folder. The one with the fewest paths so far continues next."""

    paths: int
    # Each folder that is still to be listed comes with the top of its nested repository, if any.
    waiting: list[tuple[str, str]] = field(compare=False)


class _Scan:
    def __init__(self, root: str, main: Tree, saver: Saver) -> None:
        self._root, self._main, self._saver = root, main, saver
        self._entries: dict[str, TreeEntry] = {}  # Folders are empty here, and `top` fills them.
        self._files: dict[str, os.stat_result] = {}
        self._git_dirs: list[str] = []
        self._paths = self._listed = 0
        self._generated: dict[str, bool] = {"": False}  # This caches `_is_in_generated` by folder.

    def top(self) -> Dir | None:
        top = replace_entries(None, self._entries)
        return top if isinstance(top, Dir) else None

    def list_ignored(self, gaps: dict[str, SkipReason]) -> None:
        """List the ignored paths. Folders take turns, so a huge one cannot use up the budget."""
        unfinished = []
        for path, skip_reason in sorted(gaps.items()):
            if skip_reason == SkipReason.GIT:
                # The main tree has one such gap in each `.git` folder.
                self._git_dirs.append(path.rpartition("/")[0])
                self._add_parents(self._git_dirs[-1])
            elif skip_reason in IGNORED:
                self._add_parents(path)
                if self._is_in_generated(path.rpartition("/")[0]):
                    self._entries[path] = Leaf.gap(SkipReason.GENERATED)
                elif skip_reason == SkipReason.IGNORED_FOLDER:
                    unfinished.append(_FolderProgress(0, [(path, "")]))
                else:
                    with suppress(OSError):
                        self._files[path] = file_status.lstat(absolute(self._root, path))
        while unfinished:
            progress = heapq.heappop(unfinished)
            self._list(progress, *progress.waiting.pop(0))
            if progress.waiting:
                heapq.heappush(unfinished, progress)

    def save_ignored(self, room: int, renew_large: bool) -> None:
        """Save the ignored files that fit in `room` bytes, smallest first."""
        by_folder: dict[str, list[str]] = {}
        for path, status in sorted(self._files.items(), key=lambda f: (f[1].st_size, f[0])):
            room -= status.st_size
            if status.st_size > LARGEST_FILE:
                self._entries[path] = Leaf.gap(SkipReason.TOO_LARGE)
            elif room < 0:
                self._entries[path] = Leaf.gap(SkipReason.OVER_BUDGET)
            elif unchanged := self._saver.unchanged(path, status):
                self._entries[path] = unchanged
            elif not renew_large and self._is_large_and_busy(path, status):
                self._entries[path] = Leaf.gap(SkipReason.NOT_RENEWED)
            else:
                # This gap stays if the file cannot be read below.
                self._entries[path] = Leaf.gap(SkipReason.UNREADABLE)
                by_folder.setdefault(path.rpartition("/")[0], []).append(path)
        for folder, paths in by_folder.items():
            with suppress(OSError), open_folder(self._root, folder) as parent:
                for path in paths:
                    try:
                        self._entries[path] = self._saver.leaf(path, parent, self._files[path])
                    except FileNotFoundError:
                        del self._entries[path]
        self._keep_databases_whole([path for paths in by_folder.values() for path in paths])

    def save_history(self, room: int) -> None:
        """Save the git histories that fit in `room` bytes, outermost repository first."""
        history = HistoryScan(self._saver, room)
        for path in sorted(self._git_dirs, key=lambda path: (path.count("/"), path)):
            try:
                with open_folder(self._root, path) as folder:
                    self._entries[path] = history.git_dir(path, folder, folder.status().st_mode)
            except OSError:
                self._entries[path] = Leaf.gap(SkipReason.UNREADABLE)

    def _keep_databases_whole(self, just_read: list[str]) -> None:
        """Make the files of each SQLite database one consistent snapshot, or else all gaps."""
        suspects = {main_file(path) for path in self._files if path.endswith(SUFFIXES)}
        suspects.update(db for p in just_read for db in candidates(p, self._files[p].st_size))
        for database in suspects:
            if databases.is_database(DISK, absolute(self._root, database)):
                paths = [path for path in files_of(database) if path in self._files]
                first = {path: self._entries.pop(path) for path in paths if path in self._entries}
                read_again = partial(self._database_files, database)
                self._entries |= databases.consistent_snapshot(first, read_again)

    def _database_files(
        self, database: str, earlier: Mapping[str, TreeEntry]
    ) -> Mapping[str, TreeEntry]:
        if any(entry.skip_reason for entry in earlier.values()):
            return earlier
        found = {}
        with suppress(OSError), open_folder(self._root, database.rpartition("/")[0]) as parent:
            for path in files_of(database):
                status = DISK.stat(absolute(self._root, path))
                if not status or stat.S_ISDIR(status.st_mode):
                    continue
                if self._saver.is_hidden(path, is_folder=False):
                    found[path] = Leaf.gap(SkipReason.HIDDEN)
                elif status.st_size > LARGEST_FILE:
                    found[path] = Leaf.gap(SkipReason.TOO_LARGE)
                else:
                    found[path] = self._saver.leaf(path, parent, status)
            return found
        return dict.fromkeys(earlier, Leaf.gap(SkipReason.CHANGING))

    def _list(self, progress: _FolderProgress, path: str, repository: str) -> None:
        try:
            with open_folder(self._root, path) as folder:
                name = path.rpartition("/")[2]
                if skip_reason := self._reason_to_skip(path, folder, repository):
                    self._entries[path] = Leaf.gap(skip_reason)
                    return
                if is_git_dir(name, folder):
                    self._git_dirs.append(path)
                    return
                # One folder may take half of the paths that are left, so others still get some.
                most = min((MOST_PATHS - self._paths) // 2, _MOST_LISTED - self._listed)
                listing = folder.listing(most=max(most, 0) + 1)
                self._listed += len(listing)
                if len(listing) > most:
                    self._entries[path] = Leaf.gap(SkipReason.OVER_BUDGET)
                    return
                self._entries[path] = Dir(folder.status().st_mode, {})
                self._paths += len(listing)
                progress.paths += len(listing)
                repository = path if ".git" in listing else repository
                progress.waiting += (
                    (inner, repository) for inner in self._record_entries(path, listing)
                )
        except FileNotFoundError:
            return
        except OSError:
            self._entries[path] = Leaf.gap(SkipReason.UNREADABLE)

    def _record_entries(self, folder: str, listing: dict[str, os.DirEntry[str]]) -> Iterator[str]:
        """Record the entries of a listing that are not folders, and yield the folders."""
        for name in sorted(listing):
            if TEMP_NAME.fullmatch(name):
                continue
            try:
                status = file_status.entry_status(listing[name])
            except FileNotFoundError:
                continue
            path, is_folder = joined(folder, name), stat.S_ISDIR(status.st_mode)
            if self._saver.is_hidden(path, is_folder):
                self._entries[path] = Leaf.gap(SkipReason.HIDDEN)
            elif is_folder:
                yield path
            else:
                self._files[path] = status

    def _reason_to_skip(self, path: str, folder: OpenFolder, repository: str) -> SkipReason | None:
        if path.count("/") >= _DEEPEST:
            return SkipReason.TOO_DEEP
        if not is_generated(path.rpartition("/")[2], folder):
            return None
        # In a nested repository, a folder named `build` may be source.
        real = absolute(self._root, path)
        if repository and not IgnoreMatcher(absolute(self._root, repository)).ignored(real, True):
            return None
        return SkipReason.GENERATED

    def _is_large_and_busy(self, path: str, status: os.stat_result) -> bool:
        """Return True if a large file was saved before, and has changed in the last few minutes."""
        before = self._saver.previous(path)
        if not isinstance(before, Leaf) or not (
            before.is_file or before.skip_reason == SkipReason.NOT_RENEWED
        ):
            return False
        # Only reading the file can show whether it has changed.
        if not before.stamp and before.size == status.st_size:
            return False
        return status.st_size > LARGEST_IGNORED and time.time() - status.st_mtime < BUSY_SECONDS

    def _add_parents(self, path: str) -> None:
        while path:
            path = path.rpartition("/")[0]
            if path in self._entries:
                return
            if folder := self._main.at(path):
                self._entries[path] = Dir(folder.mode, {})

    def _is_in_generated(self, path: str) -> bool:
        """Return True if a folder of the main tree is a generated folder, or lies in one.

        The main scan enters a generated folder if git tracks something in it, or if the pattern
        matches only its contents. A virtual environment ignores itself in that way.
        """
        if path not in self._generated:
            above, _, name = path.rpartition("/")
            folder = self._main.at(path)
            self._generated[path] = self._is_in_generated(above) or (
                isinstance(folder, Dir)
                and is_generated(name, folder.entries)
                and self._exclusions.matches(joined(path, ANY_NAME), True)
            )
        return self._generated[path]

    @cached_property
    def _exclusions(self) -> Exclusions:
        return Exclusions(replace(self._main.rules, answers={}))
