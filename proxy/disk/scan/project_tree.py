"""Scan a project folder into a tree of hashes, for checkpoints, outside changes and workspaces.

The scan follows no link, and reads only the files whose stamp (size, times and inode) has changed.
"""

import hashlib
import os
import stat
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from typing import NamedTuple

from proxy.change.database_files import MAIN_START, SUFFIXES, files_of, main_file
from proxy.change.trees import Dir, IgnoreRules, Leaf, SkipReason, Tree, TreeEntry, absolute, joined
from proxy.disk import databases
from proxy.disk.files import DISK, TEMP_NAME, TEMP_PREFIX
from proxy.disk.ignore.enclosed import enclosed_repositories
from proxy.disk.ignore.rules import Exclusions, LiveExclusions
from proxy.disk.nofollow import ChangedWhileRead, OpenFolder, stamp_of
from proxy.system import file_status
from proxy.util.errors import Refusal
from proxy.util.units import MB, format_size

MOST_FILES = 200_000
LARGEST_FILE = 50 * MB
LARGEST_IGNORED = MB
DEEPEST = 128
GIT_SETTINGS = ("config", "hooks")
_is_folder = methodcaller("is_dir", follow_symlinks=False)

# This callback gets each file that a scan reads. It must not raise OSError.
Keep = Callable[[str, Leaf, bytes], object]


class ProjectTooLarge(Refusal):
    """A folder exceeds the limits of a scan."""


@dataclass(frozen=True)
class Coverage:
    """The settings that decide which paths a scan includes.

    A scan includes all that git does not ignore, and small ignored files outside ignored folders.
    Every other path is a gap in the tree, with its reason.
    """

    # These rules come from an earlier tree of any folder. With None, the rules are read from disk.
    rules: IgnoreRules | None = None
    # This filter is given a path, and whether the path is a folder.
    hidden: Callable[[str, bool], object] | None = None
    # This identifies the `hidden` filter. If the previous scan had the same non-empty key, the
    # filter is not asked again about the folders and unchanged files that that scan included.
    filter_key: str = ""
    # If True, git's hooks and config are scanned. Otherwise all of `.git` is a gap.
    git_settings: bool = False
    # If True, and there are no `rules` yet, ignored folders are searched for repositories, which
    # are scanned by their own rules.
    enclosed_repositories: bool = False
    largest_file: int = LARGEST_FILE
    most_files: int = MOST_FILES
    most_read: float = float("inf")  # This is the most bytes that a scan may read.
    # This is True of a folder in which the `hidden` filter need not be asked about anything.
    hides_nothing_in: Callable[[str], bool] = lambda _folder: False


def scan(
    root: str,
    previous: Tree | None = None,
    coverage: Coverage = Coverage(),
    *,
    keep: Keep | None = None,
    touched: Collection[str] | None = None,
) -> Tree:
    """Return the tree of `root`, and pass each file that is read to `keep`.

    `previous` is an earlier scan of this folder, which saves reading unchanged files. With
    `touched`, the caller promises that nothing has changed since, except at or under those paths.
    """
    try:
        return _Scan(root, previous, coverage, keep, touched).tree()
    except ProjectTooLarge:
        if coverage.rules or not coverage.enclosed_repositories:
            raise
    # Many worktrees must not make a project too large that fits without them.
    return scan(root, previous, replace(coverage, enclosed_repositories=False), keep=keep)


def scan_without_reading(root: str, coverage: Coverage = Coverage()) -> Tree:
    """Scan without reading files, so the leaves have no digest. A scan's limits still apply."""
    return _Survey(root, None, coverage, None, None).tree()


class _ScannedFolder(NamedTuple):
    path: str
    folder: OpenFolder
    ignored: bool = False  # An ignored folder is entered only for what git tracks in it.
    in_git: bool = False
    whole: bool = True  # If False, only the touched paths in the folder are examined.


class _Scan:
    def __init__(
        self,
        root: str,
        previous: Tree | None,
        coverage: Coverage,
        keep: Keep | None,
        touched: Collection[str] | None,
    ) -> None:
        self._root, self._previous, self._coverage, self._keep = root, previous, coverage, keep
        key = previous.filter_key if previous else None
        self._same_filter = key == coverage.filter_key and bool(key or not coverage.hidden)
        self._whole = touched is None or "" in touched or not self._same_filter
        self._touched = set(touched or ())
        self._touched_and_parents = {
            p[:end] for p in self._touched for end, c in enumerate(f"{p}/") if c == "/"
        }
        self._files = self._bytes_read = 0
        # This holds the databases that were read, by folder.
        self._main_files: dict[str, set[str]] = {}
        self._exclusions = (
            Exclusions(coverage.rules, root)
            if coverage.rules
            else LiveExclusions(root, previous.rules if previous else None, whole=self._whole)
        )

    def tree(self) -> Tree:
        top = None
        if status := DISK.stat(self._root):
            with OpenFolder("").open_subfolder(self._root) as folder:
                before = self._previous.top if self._previous else None
                top = self._scan_folder(
                    _ScannedFolder("", folder, whole=self._whole), status.st_mode, before
                )
        return Tree(top, self._exclusions.rules, self._coverage.filter_key)

    def _scan_folder(self, place: _ScannedFolder, mode: int, before: TreeEntry | None) -> Dir:
        listing = place.folder.listing()
        known: Mapping[str, TreeEntry] = before.entries if isinstance(before, Dir) else {}
        entries: dict[str, TreeEntry] = {}
        if not place.in_git:
            self._exclusions.enter(place.path, listing)
        elif os.path.basename(place.path) == ".git":
            listing = {name: listing[name] for name in GIT_SETTINGS if name in listing}
            entries["objects"] = known.get("objects") or Leaf.gap(SkipReason.GIT)
        self._count(len(listing) - sum(map(_is_folder, listing.values())))
        can_reuse_entries = self._same_filter and not place.ignored
        is_partial = not (place.whole or self._exclusions.changed)
        for name, found in listing.items():
            earlier = known.get(name)
            if is_partial and earlier and joined(place.path, name) not in self._touched_and_parents:
                entries[name] = earlier
                self._count(earlier.files if isinstance(earlier, Dir) else 0)
                continue
            try:
                status = file_status.entry_status(found)
            except FileNotFoundError:
                continue
            except OSError:
                entries[name] = Leaf.gap(SkipReason.UNREADABLE)
                continue
            if (
                can_reuse_entries
                and earlier is not None
                and earlier.stamp == stamp_of(status)
                and earlier.mode == status.st_mode
                and earlier.size <= LARGEST_IGNORED
            ):
                entries[name] = earlier
            elif entry := self._entry(place, name, status, earlier):
                entries[name] = entry
        self._keep_databases_whole(place, entries)
        if isinstance(before, Dir) and before.mode == mode and entries == known:
            return before
        return Dir(mode, entries)

    def _keep_databases_whole(self, place: _ScannedFolder, entries: dict[str, TreeEntry]) -> None:
        """Make the files of each database in a folder one consistent snapshot, or else all gaps."""
        suspects = {main_file(name) for name in entries if name.endswith(SUFFIXES)} - {""}
        if not suspects and place.path not in self._main_files:
            return
        folder = absolute(self._root, place.path)
        found = {n for n in suspects if databases.is_database(DISK, os.path.join(folder, n))}
        for database in found.union(self._main_files.get(place.path, ())):
            names = [n for n in files_of(database) if not isinstance(entries.get(n), Dir)]
            first = {name: entries.pop(name) for name in names if name in entries}
            entries |= databases.consistent_snapshot(
                first, partial(self._database_files, place, names)
            )

    def _database_files(
        self, place: _ScannedFolder, names: list[str], earlier: Mapping[str, TreeEntry]
    ) -> dict[str, TreeEntry]:
        """Read a database's files. Side files are included with the main file, even if ignored."""
        found: dict[str, TreeEntry] = {}
        for name in names:
            status = DISK.stat(absolute(self._root, joined(place.path, name)))
            main = found.get(names[0])
            is_side_file = main is not None and not main.skip_reason
            if status and (
                entry := self._entry(place, name, status, earlier.get(name), is_side_file)
            ):
                found[name] = entry
        return found

    def _entry(
        self,
        place: _ScannedFolder,
        name: str,
        status: os.stat_result,
        before: TreeEntry | None,
        even_if_ignored: bool = False,
    ) -> TreeEntry | None:
        if name.startswith(TEMP_PREFIX) and TEMP_NAME.fullmatch(name):
            return None
        path, mode = joined(place.path, name), status.st_mode
        is_folder, in_git = stat.S_ISDIR(mode), place.in_git or name == ".git"
        if self._is_hidden(path, is_folder, before):
            return Leaf.gap(SkipReason.HIDDEN)
        if name == ".git" and not self._coverage.git_settings:
            return Leaf.gap(SkipReason.GIT)
        can_be_ignored = not in_git and (is_folder or status.st_size > LARGEST_IGNORED)
        ignored = place.ignored or (can_be_ignored and self._exclusions.matches(path, is_folder))
        if ignored and is_folder and self._leads_to_repository(place, path):
            ignored = not self._exclusions.is_enclosed(path)
        elif ignored and not (even_if_ignored or self._exclusions.is_tracked(path)):
            return Leaf.gap(SkipReason.IGNORED_FOLDER if is_folder else SkipReason.IGNORED_FILE)
        try:
            if stat.S_ISREG(mode):
                return self._file(place, name, status, before)
            if stat.S_ISLNK(mode):
                target = place.folder.link_target(name)
                return Leaf(stat.S_IFLNK, len(target), target)
            if not is_folder:
                return Leaf.gap(SkipReason.SPECIAL)
            if path.count("/") >= DEEPEST:
                return Leaf.gap(SkipReason.TOO_DEEP)
            whole = place.whole or path in self._touched or not isinstance(before, Dir)
            with place.folder.subfolder(name) as folder:
                return self._scan_folder(
                    _ScannedFolder(path, folder, ignored, in_git, whole), mode, before
                )
        except FileNotFoundError:
            return None
        except ChangedWhileRead:
            return Leaf.gap(SkipReason.CHANGING)
        except OSError:
            return Leaf.gap(SkipReason.UNREADABLE)

    def _leads_to_repository(self, place: _ScannedFolder, ignored: str) -> bool:
        if self._coverage.enclosed_repositories and not (self._coverage.rules or place.ignored):
            for top in enclosed_repositories(self._root, ignored):
                self._exclusions.add_enclosed(top)
        return self._exclusions.leads_to_enclosed(ignored)

    def _is_hidden(self, path: str, is_folder: bool, before: TreeEntry | None) -> bool:
        if self._same_filter and is_folder and isinstance(before, Dir):
            return False
        return bool(self._coverage.hidden and self._coverage.hidden(path, is_folder))

    def _file(
        self, place: _ScannedFolder, name: str, status: os.stat_result, before: TreeEntry | None
    ) -> TreeEntry:
        if status.st_size > self._coverage.largest_file:
            return Leaf.gap(SkipReason.TOO_LARGE)
        if before and before.stamp == stamp_of(status) and before.mode == status.st_mode:
            return before
        self._bytes_read += status.st_size
        if self._bytes_read > self._coverage.most_read:
            limit = format_size(int(self._coverage.most_read))
            raise ProjectTooLarge(f"{self._root} holds over {limit} that git does not ignore.")
        return self._leaf(place, name, status)

    def _leaf(self, place: _ScannedFolder, name: str, status: os.stat_result) -> Leaf:
        data, status, stamp = place.folder.read(name, self._coverage.largest_file)
        leaf = Leaf(status.st_mode, len(data), hashlib.sha256(data).digest(), stamp)
        if data.startswith(MAIN_START):  # A journal may have appeared since the folder was listed.
            self._main_files.setdefault(place.path, set()).add(name)
        if self._keep:
            self._keep(joined(place.path, name), leaf, data)
        return leaf

    def _count(self, files: int) -> None:
        self._files += files
        if self._files > (limit := self._coverage.most_files):
            raise ProjectTooLarge(
                f"{self._root} holds over {limit:,} files outside ignored folders."
            )


class _Survey(_Scan):
    """A scan that reads no file, so that its leaves have no digest."""

    def _leaf(self, place: _ScannedFolder, name: str, status: os.stat_result) -> Leaf:
        return Leaf(status.st_mode, status.st_size, b"")
