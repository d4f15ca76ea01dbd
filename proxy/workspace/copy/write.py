"""Carry out the plan for copying a project into a workspace, if the disk has room for it."""

import errno
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

from proxy.change.database_files import files_of
from proxy.change.trees import Leaf, absolute, joined
from proxy.disk.files import DISK
from proxy.disk.nofollow import OpenFolder, open_folder, stamp_of
from proxy.store.blob_batch import KEEP_FREE_BYTES
from proxy.system import file_operations, file_status
from proxy.system.cloning import FileCopier, write_new
from proxy.util.errors import Refusal
from proxy.util.units import KB, format_size
from proxy.workspace.copy.plan import Copies, CopyPlan, original_stamp
from proxy.workspace.databases import copy_together, database_of
from proxy.workspace.manifest import Manifest, Row, Rows, file_row

# A file that gives one of these errors has gone or changed since the plan, or cannot be read.
_NOT_THERE = (
    *(errno.ENOENT, errno.EACCES, errno.EPERM, errno.ENOTDIR),
    *(errno.ELOOP, errno.ENAMETOOLONG, errno.ENXIO),
)


def require_room(root: str, folder: str, size: int, entries: int = 0) -> None:
    """Refuse unless the disk of `folder` can take `size` more bytes in `entries` files."""
    disk = shutil.disk_usage(folder)
    free = max(0, disk.free - min(KEEP_FREE_BYTES, disk.total // 4))
    advice = "Make room, try `writegate prune`, or set WRITEGATE_HOME to a folder on another disk."
    if size > free:
        raise Refusal(
            f"A copy of {root} needs {format_size(size)}, and the disk of the state folder has "
            f"{format_size(free)} to spare. {advice}"
        )
    if sys.platform != "win32":
        usage = os.statvfs(folder)
        if usage.f_files and entries > usage.f_favail:
            raise Refusal(
                f"A copy of {root} needs {entries:,} files, and the disk of the state folder has "
                f"room for {usage.f_favail:,}. {advice}"
            )


@dataclass
class CopyWriter:
    """Writes a plan's folders and files into the workspace `top`, and adds them to `manifest`."""

    root: str
    top: str
    plan: CopyPlan
    manifest: Manifest
    read: Callable[[str], bytes]  # This returns the content that has a digest.
    progress: Callable[[int, int], object]
    _copier: FileCopier = field(default_factory=FileCopier)
    _done: int = 0

    def check_room(self, drafts: str) -> None:
        entries = self.plan.files + len(self.plan.new_folders)
        try:
            require_room(self.root, drafts, self.plan.size, entries)
        except Refusal:
            if not self._can_clone(os.path.join(drafts, "clone")):
                raise
            require_room(self.root, drafts, entries * KB, entries)

    def write(self) -> None:
        for path in self.plan.new_folders:
            with _unless_not_there():
                os.mkdir(absolute(self.top, path), 0o700)
        for path, leaves in self.plan.leaves:
            self._write_leaves(path, leaves)
        for copies in self.plan.copies:
            self._copy_all(copies)

    def set_modes(self) -> None:
        """Give the folders their modes. This comes last, since a folder may be read-only."""
        for path, mode in reversed(self.plan.modes):
            with _unless_not_there():
                os.chmod(absolute(self.top, path), stat.S_IMODE(mode))

    def _can_clone(self, draft: str) -> bool:
        scanned = (joined(path, name) for path, leaves in self.plan.leaves for name in leaves)
        copied = (joined(c.origin.path, name) for c in self.plan.copies for name in c.names)
        for path in (*scanned, *copied):
            with suppress(OSError, Refusal), DISK.open(absolute(self.root, path)) as file:
                if (status := os.fstat(file.fileno())).st_size:
                    if is_cloned := self._copier.clone(file.fileno(), status, draft):
                        os.unlink(draft)
                    return is_cloned
        return False

    def _write_leaves(self, path: str, leaves: dict[str, Leaf]) -> None:
        rows: Rows = {}
        with ExitStack() as opened:
            source = None
            with _unless_not_there():
                source = opened.enter_context(open_folder(self.root, path))
            folder = absolute(self.top, path)
            for name, leaf in leaves.items():
                status = self._write_leaf(source, name, leaf, f"{folder}{os.sep}{name}")
                rows[name] = file_row(leaf.stamp, status)
                self._count()
        self.manifest.add(path, rows)

    def _write_leaf(
        self, source: OpenFolder | None, name: str, leaf: Leaf, place: str
    ) -> os.stat_result:
        """Copy the project's file if it is still as it was scanned, or else the saved content."""
        if stat.S_ISLNK(leaf.mode):
            file_operations.make_link(os.fsdecode(leaf.content), place)
            return file_status.lstat(place)
        if source and leaf.stamp:
            with _unless_not_there(), _opened(source, name) as (descriptor, status):
                if stamp_of(status) == leaf.stamp and status.st_mode == leaf.mode:
                    copy = self._copier.copy(descriptor, status, place)
                    if stamp_of(os.fstat(descriptor)) == leaf.stamp:
                        return copy
                    file_operations.unlink(place)
        data, like = self.read(leaf.content.hex()), None
        # A file keeps its time, so that build outputs stay up to date and git need not read it.
        if source:
            with _unless_not_there(), _opened(source, name) as (descriptor, status):
                is_same_size = stat.S_ISREG(status.st_mode) and status.st_size == len(data)
                like = status if is_same_size and os.read(descriptor, len(data)) == data else None
        return write_new(place, data, leaf.mode, like)

    def _copy_all(self, copies: Copies) -> None:
        rows: Rows = {}
        origin, their_rows = copies.origin, copies.origin.rows()
        with _unless_not_there(), open_folder(origin.top, origin.path) as source:
            folder, original = absolute(self.top, copies.folder), absolute(origin.top, origin.path)
            for name, source_name in copies.names.items():
                self._count()
                place = f"{folder}{os.sep}{name}"
                try:
                    status = source.status_of(source_name)
                    path = f"{original}{os.sep}{source_name}"
                    if their_rows is None and (database := self._database(path, status, copies)):
                        rows |= self._copy_database(database, folder, copies.folder, rows)
                    else:
                        rows[name] = self._copy(source, source_name, status, place, their_rows)
                except OSError as error:
                    if error.errno not in _NOT_THERE:
                        raise
                    self.plan.absent.append(joined(copies.folder, name))
        self.manifest.add(copies.folder, rows)

    def _copy(
        self,
        source: OpenFolder,
        name: str,
        status: os.stat_result,
        place: str,
        their_rows: Rows | None,
    ) -> Row:
        is_settled = file_status.is_settled(status)
        stamp = original_stamp(status, name, their_rows)
        if stat.S_ISLNK(status.st_mode):
            file_operations.make_link(os.fsdecode(source.link_target(name)), place)
            copy, after = file_status.lstat(place), source.status_of(name)
        else:
            descriptor = source.open_file(name)
            try:
                if not stat.S_ISREG(status.st_mode):
                    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
                copy, after = self._copier.copy(descriptor, status, place), os.fstat(descriptor)
            finally:
                os.close(descriptor)
        is_exact = is_settled and file_row(0, after) == file_row(0, status)
        return file_row(stamp if is_exact else 0, copy)

    def _database(self, path: str, status: os.stat_result, copies: Copies) -> str | None:
        """Return the database that a file belongs to, unless the file gets another name."""
        name = os.path.basename(path)
        if stat.S_ISREG(status.st_mode) and copies.names.get(name) == name:
            return database_of(path, status.st_size)
        return None

    def _copy_database(self, database: str, folder: str, path: str, done: Rows) -> Rows:
        """Copy all files of a database together, or none if one of them must not be read."""
        names = files_of(os.path.basename(database))
        if names[0] in done or any(joined(path, name) in self.plan.absent for name in names):
            return {}
        copy_together(database, os.path.join(folder, names[0]))
        statuses = {name: DISK.stat(os.path.join(folder, name)) for name in names}
        return {name: file_row(0, status) for name, status in statuses.items() if status}

    def _count(self) -> None:
        self._done += 1
        self.progress(self._done, self.plan.files)


@contextmanager
def _opened(folder: OpenFolder, name: str) -> Iterator[tuple[int, os.stat_result]]:
    descriptor = folder.open_file(name)
    try:
        yield descriptor, os.fstat(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _unless_not_there() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _NOT_THERE:
            raise
