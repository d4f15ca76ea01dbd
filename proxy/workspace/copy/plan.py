"""Work out what has to be copied into a workspace, and remove from it all that does not belong.

The workspace may be one that another task has used. A file stays only if the manifest proves that
neither it nor its original has changed since it was copied. No command runs in the workspace
meanwhile. All paths are relative, as in a tree.
"""

import os
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from proxy.change.trees import Dir, Leaf, SkipReason, TreeEntry, absolute, joined
from proxy.disk.nofollow import OpenFolder, open_folder, remove_path, stamp_of
from proxy.disk.scan.project_tree import DEEPEST, Coverage
from proxy.system import file_status, xattrs
from proxy.system.cloning import allocated_size
from proxy.workspace.manifest import Manifest, Row, Rows, file_row, folder_row

MOST_ENTRIES = 500_000  # An ignored folder with more entries than this is not copied.
_BLOCK = 4096
_NEVER_COPIED = (SkipReason.HIDDEN, SkipReason.SPECIAL, SkipReason.UNREADABLE)
_ALWAYS_COPIED = (SkipReason.TOO_LARGE, SkipReason.CHANGING)

_Found = os.DirEntry[str] | None


class CopySource(NamedTuple):
    """The place from which a path that the scan left out is copied."""

    top: str
    path: str
    manifest: Manifest | None = None  # This is set if `top` is a task's workspace.

    def child(self, name: str) -> "CopySource":
        return CopySource(self.top, joined(self.path, name), self.manifest)

    def parent(self) -> "CopySource":
        return CopySource(self.top, self.path.rpartition("/")[0], self.manifest)

    def rows(self) -> Rows | None:
        return self.manifest.rows(self.path) if self.manifest else None


class Copies(NamedTuple):
    """Files and links to copy from one folder to another. Each name has its original's name."""

    folder: str
    origin: CopySource
    names: dict[str, str]


@dataclass
class CopyPlan:
    """What has to be written. Each folder is listed before the folders in it."""

    new_folders: list[str] = field(default_factory=list)
    modes: list[tuple[str, int]] = field(default_factory=list)  # These folders get a new mode.
    leaves: list[tuple[str, dict[str, Leaf]]] = field(default_factory=list)
    copies: list[Copies] = field(default_factory=list)
    repositories: dict[str, CopySource] = field(default_factory=dict)  # Each is a `.git` to create.
    too_large: list[str] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)
    files: int = 0
    size: int = 0

    def add_file(self, size: int) -> None:
        self.files += 1
        self.size += -(-size // _BLOCK) * _BLOCK

    def extend(self, other: "CopyPlan") -> None:
        self.new_folders += other.new_folders
        self.modes += other.modes
        self.copies += other.copies
        self.absent += other.absent
        self.files += other.files
        self.size += other.size


def original_stamp(status: os.stat_result, name: str, their_rows: Rows | None) -> int:
    """Return the stamp of the project's file that a file is, or is an unchanged copy of.

    `their_rows` is given if the file is in a task's workspace. The stamp of what a command wrote
    there is 0, so that no other task ever gets it.
    """
    if their_rows is None:
        return stamp_of(status)
    row = their_rows.get(name)
    return row[0] if row and row == file_row(row[0], status) else 0


class _PastLimit(Exception):
    pass


@dataclass
class CopyPlanner:
    """Compares a workspace with what it should hold, and fills in `plan` and `manifest`."""

    top: str
    coverage: Coverage
    earlier: Manifest  # This says what the workspace holds so far.
    manifest: Manifest  # This gets the rows of what stays.
    origin_of: Callable[[str], CopySource]
    largest_copy: int  # An ignored path over this size is not copied.
    kept: Collection[str] = ()  # These paths are left as they are.
    plan: CopyPlan = field(default_factory=CopyPlan)

    def add_tree(self, goal: Dir) -> None:
        parent, name = os.path.split(self.top)
        with (
            open_folder(parent, "") as folder,
            self._folder("", goal.mode, folder, folder.listing().get(name)) as there,
        ):
            self._add_scanned("", goal, there)

    def add_path(self, path: str, entry: TreeEntry) -> None:
        """Add one path, which the workspace lacks. Its parent folder has to be there."""
        parent, _, name = path.rpartition("/")
        rows = self.manifest.rows(parent)
        self._add_scanned(parent, Dir(0, {name: entry}), None)
        self.manifest.put(parent, rows | self.manifest.rows(parent))

    def _add_scanned(self, path: str, goal: Dir, there: OpenFolder | None) -> None:
        listing, earlier = there.listing() if there else {}, self.earlier.rows(path)
        rows: Rows = {}
        leaves: dict[str, Leaf] = {}
        for name, entry in goal.entries.items():
            found = listing.pop(name, None)
            if isinstance(entry, Dir):
                with self._folder(joined(path, name), entry.mode, there, found) as inner:
                    self._add_scanned(joined(path, name), entry, inner)
                rows[name] = folder_row(entry.mode)
            elif skip_reason := entry.skip_reason:
                if joined(path, name) not in self.kept:
                    self._add_gap(joined(path, name), skip_reason, there, found, earlier, rows)
            elif row := _reusable_row(entry.stamp, found, earlier.get(name)):
                rows[name] = row
            else:
                self._remove(joined(path, name), found)
                leaves[name] = entry
                self.plan.add_file(entry.size)
        for name, found in listing.items():
            if joined(path, name) not in self.kept:
                self._remove(joined(path, name), found)
        self.manifest.put(path, rows)
        if leaves:
            self.plan.leaves.append((path, leaves))

    def _add_gap(
        self,
        path: str,
        skip_reason: SkipReason,
        there: OpenFolder | None,
        found: _Found,
        earlier: Rows,
        rows: Rows,
    ) -> None:
        """Add a path that the scan left out, as a whole or not at all."""
        origin, (parent, _, name) = self.origin_of(path), path.rpartition("/")
        if skip_reason == SkipReason.GIT:
            self.plan.repositories[path] = origin
        if skip_reason in _NEVER_COPIED or (skip_reason == SkipReason.GIT and not origin.manifest):
            self._remove(path, found)
            if skip_reason in _NEVER_COPIED:
                self.plan.absent.append(path)
            return
        whole, self.plan = self.plan, CopyPlan()
        self._entries_left: float = MOST_ENTRIES
        self._bytes_left: float = self.largest_copy
        if skip_reason in _ALWAYS_COPIED or origin.manifest:
            self._entries_left = self._bytes_left = float("inf")
        source, source_name = origin.parent(), origin.path.rpartition("/")[2]
        try:
            with open_folder(source.top, source.path) as folder:
                names = {name: (source_name, folder.status_of(source_name))}
                listing = {name: found} if found else {}
                rows |= self._add_entries(parent, source, folder, names, there, listing, earlier)
        except (_PastLimit, FileNotFoundError, NotADirectoryError, PermissionError) as error:
            self.manifest.drop(path)
            remove_path(absolute(self.top, path))
            (whole.too_large if isinstance(error, _PastLimit) else whole.absent).append(path)
        else:
            whole.extend(self.plan)
        self.plan = whole

    def _add_entries(
        self,
        path: str,
        origin: CopySource,
        source: OpenFolder,
        entries: dict[str, tuple[str, os.stat_result]],
        there: OpenFolder | None,
        listing: dict[str, os.DirEntry[str]],
        earlier: Rows,
    ) -> Rows:
        """Make the entries in `listing` match `entries`, and return the rows of those that stay."""
        is_open = self.coverage.hides_nothing_in(path) or "/.git/" in f"/{path}/"
        hidden, their_rows = None if is_open else self.coverage.hidden, origin.rows()
        was_shown = self.earlier.filter_key == self.coverage.filter_key
        rows: Rows = {}
        names: dict[str, str] = {}
        self._entries_left -= len(entries)
        for name, (source_name, status) in entries.items():
            mode, row = status.st_mode, earlier.get(name)
            if is_folder := stat.S_ISDIR(mode):
                is_known = row == folder_row(mode)
            elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
                stamp = original_stamp(status, source_name, their_rows)
                is_known = bool(stamp and row and row[0] == stamp)
                self._bytes_left -= (size := min(status.st_size, allocated_size(status)))
            else:
                continue
            if hidden and not (is_known and was_shown) and hidden(joined(path, name), is_folder):
                self.plan.absent.append(joined(path, name))
            elif is_folder:
                inner = joined(path, name), origin.child(source_name)
                if self._add_copied_folder(*inner, mode, source, there, listing.get(name)):
                    listing.pop(name, None)
                    rows[name] = folder_row(mode)
            elif row := _reusable_row(stamp, listing.get(name), row):
                del listing[name]
                rows[name] = row
            else:
                names[name] = source_name
                self.plan.add_file(size)
        if self._entries_left < 0 or self._bytes_left < 0:
            raise _PastLimit
        for name, found in listing.items():
            self._remove(joined(path, name), found)
        if names:
            self.plan.copies.append(Copies(path, origin, names))
        return rows

    def _add_copied_folder(
        self,
        path: str,
        origin: CopySource,
        mode: int,
        source_parent: OpenFolder,
        parent: OpenFolder | None,
        found: _Found,
    ) -> bool:
        """Add a folder that the scan did not enter. Return False if it cannot be read."""
        if path.count("/") >= DEEPEST + DEEPEST // 2:
            return False
        try:
            source = source_parent.subfolder(origin.path.rpartition("/")[2])
        except OSError:
            return False
        with source, self._folder(path, mode, parent, found) as there:
            entries = {}
            for name, entry in source.listing().items():
                try:
                    entries[name] = name, file_status.entry_status(entry)
                except (FileNotFoundError, PermissionError):
                    continue
            listing, earlier = there.listing() if there else {}, self.earlier.rows(path)
            rows = self._add_entries(path, origin, source, entries, there, listing, earlier)
        if rows and rows == earlier:
            self.manifest.take_over(path, self.earlier)
        else:
            self.manifest.put(path, rows)
        return True

    @contextmanager
    def _folder(
        self, path: str, mode: int, parent: OpenFolder | None, found: _Found
    ) -> Iterator[OpenFolder | None]:
        """Yield the workspace's folder at `path`, ready to be written, or None if it is new."""
        status = found and file_status.entry_status(found)
        if not (parent and found and status and stat.S_ISDIR(status.st_mode)):
            self._remove(path, found)
            self.plan.new_folders.append(path)
            self.plan.modes.append((path, mode))
            self.plan.size += _BLOCK
            yield None
            return
        place, is_closed = absolute(self.top, path), ~status.st_mode & stat.S_IRWXU
        if is_closed:
            os.chmod(place, stat.S_IRWXU)
        if is_closed or status.st_mode != mode:
            self.plan.modes.append((path, mode))
        with suppress(FileNotFoundError):
            xattrs.write_xattrs(place, {})  # An earlier command may have set an access list.
        with parent.subfolder(found.name) as folder:
            yield folder

    def _remove(self, path: str, found: _Found) -> None:
        if found:
            remove_path(absolute(self.top, path))


def _reusable_row(stamp: int, found: _Found, row: Row | None) -> Row | None:
    """Return `row` if it shows that `found` is an unchanged copy of the file with this stamp."""
    if stamp and found and row == file_row(stamp, file_status.entry_status(found)):
        return row
    return None
