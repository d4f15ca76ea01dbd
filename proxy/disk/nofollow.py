"""Read and change a folder tree that another process may be changing, never following a link.

`OpenFolder` reads a tree one folder at a time, and `NoFollowDir` reads and changes one by path.
"""

import errno
import os
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import BinaryIO

from proxy import system
from proxy.change.nodes import File, Folder, Link, Meta, Node, Special
from proxy.change.trees import joined
from proxy.disk.files import Files, Kind, kind_of, stat_digest
from proxy.system import file_operations, file_status, renaming
from proxy.util.atomic import write_atomic
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors, relative
from proxy.util.units import MB

_BY_DESCRIPTOR = os.open in os.supports_dir_fd  # Windows has no descriptors for folders.
_FOLDER_FLAGS = file_operations.READ_FLAGS | getattr(os, "O_DIRECTORY", 0)
_READ_ATTEMPTS = 3


class ChangedWhileRead(Exception):
    """A file changed each time that it was read, or is no longer the file that was listed."""


class OpenFolder:
    """A folder that is held open, so that reads still reach it if a link takes its place."""

    def __init__(self, path: str, descriptor: int | None = None) -> None:
        self._path, self._descriptor = path, descriptor

    @contextmanager
    def open_subfolder(self, name: str, *deeper: str) -> Iterator["OpenFolder"]:
        """Open the folder `name` in this folder, and then each of `deeper` in turn."""
        if _BY_DESCRIPTOR:
            with _descend(self._name(name), deeper, self._descriptor) as descriptor:
                yield OpenFolder("", descriptor)
        else:
            path = os.path.join(self._name(name), *deeper)
            _refuse_links(path, path)
            yield OpenFolder(path)

    def subfolder(self, name: str) -> "OpenFolder":
        """Open the folder `name` in this folder. Use the result in a `with`, which closes it."""
        if _BY_DESCRIPTOR:
            return OpenFolder("", os.open(self._name(name), _FOLDER_FLAGS, dir_fd=self._descriptor))
        _refuse_links(path := self._name(name), path)
        return OpenFolder(path)

    def __enter__(self) -> "OpenFolder":
        return self

    def __exit__(self, *_: object) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)

    def open_file(self, name: str) -> int:
        """Return a descriptor for reading `name`, which the caller has to close."""
        return file_operations.open_for_reading(self._name(name), self._descriptor)

    def status_of(self, name: str) -> os.stat_result:
        if self._descriptor is None:
            return file_status.lstat(self._name(name))
        return os.lstat(name, dir_fd=self._descriptor)

    def __contains__(self, name: object) -> bool:
        """Return True if the name exists. The cost does not depend on the size of the folder."""
        try:
            os.lstat(self._name(str(name)), dir_fd=self._descriptor)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def status(self) -> os.stat_result:
        return (
            file_status.lstat(self._path)
            if self._descriptor is None
            else os.fstat(self._descriptor)
        )

    def listing(self, most: int | None = None) -> dict[str, os.DirEntry[str]]:
        with os.scandir(self._path if self._descriptor is None else self._descriptor) as found:
            return {entry.name: entry for entry in islice(found, most)}

    def link_target(self, name: str) -> bytes:
        if self._descriptor is None:
            return os.fsencode(file_operations.link_target(self._name(name)))
        return os.fsencode(os.readlink(self._name(name), dir_fd=self._descriptor))

    def read(self, name: str, largest: int) -> tuple[bytes, os.stat_result, int]:
        """Return a file's content, status and stamp, all from the same moment.

        The stamp is 0 if the file is so new that another write could leave its times unchanged.
        Raise `ChangedWhileRead` if the file keeps changing, is over `largest` bytes or is not
        regular.
        """
        descriptor = self.open_file(name)
        try:
            for _ in range(_READ_ATTEMPTS):
                status = os.fstat(descriptor)
                if not stat.S_ISREG(status.st_mode) or status.st_size > largest:
                    break
                settled = file_status.is_settled(status)
                data = _read_from_start(descriptor, status.st_size)
                is_stable = settled or data == _read_from_start(descriptor, status.st_size)
                if is_stable and (before := stamp_of(status)) == stamp_of(os.fstat(descriptor)):
                    return data, status, before if settled else 0
        finally:
            os.close(descriptor)
        raise ChangedWhileRead

    def chunks(self, name: str, status: os.stat_result) -> Iterator[bytes]:
        """Yield a large file's content. Raise `ChangedWhileRead` once it no longer has `status`."""
        with open(self.open_file(name), "rb") as file:
            while stamp_of(os.fstat(file.fileno())) == stamp_of(status):
                if not (chunk := file.read(MB)):
                    return
                yield chunk
        raise ChangedWhileRead

    def _name(self, name: str) -> str:
        return os.path.join(self._path, name) if self._path else name


@contextmanager
def open_folder(root: str, path: str) -> Iterator[OpenFolder]:
    """Open the folder at the relative `path` under `root`, without following any link."""
    with OpenFolder("").open_subfolder(root, *filter(None, path.split("/"))) as folder:
        yield folder


class NoFollowDir(Files):
    """The files under `top`, addressed by the paths that they would have under `root`.

    A sandboxed command can turn any folder into a link between two calls. So each folder on the way
    is opened from the one above it, and the last name is used from that descriptor. Windows has no
    such calls, and no sandbox that a race could lead out of.
    """

    def __init__(self, top: str, root: str) -> None:
        self.top, self.root = top, root

    def actual_path(self, path: str) -> str:
        """Return the location of `path` under `top`. Using that location may follow links."""
        return self.top + path[len(self.root) :]

    @contextmanager
    def at(self, path: str) -> Iterator[tuple[str, int | None]]:
        """Yield the path's last name and its folder's descriptor, or a full path on Windows."""
        if not _BY_DESCRIPTOR:
            place = self.actual_path(path)
            _refuse_links(os.path.dirname(place), path)
            yield place, None
            return
        *folders, name = relative(path, self.root).split("/")
        try:
            with _descend(self.top, folders) as descriptor:
                yield name or ".", descriptor
        except OSError as error:
            code = errno.ENOTDIR if error.errno == errno.ELOOP else error.errno
            raise OSError(code, error.strerror, path) from None

    def stat(self, path: str) -> os.stat_result | None:
        try:
            with self.at(path) as (name, folder):
                return file_status.lstat(name) if folder is None else os.lstat(name, dir_fd=folder)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def entries(self, path: str) -> dict[str, Kind]:
        with self.at(os.path.join(path, ".")) as (name, folder):
            names = os.listdir(name if folder is None else folder)
        kinds = ((name, self.kind(os.path.join(path, name))) for name in sorted(names))
        return {name: kind for name, kind in kinds if kind}

    def open(self, path: str) -> BinaryIO:
        with self.at(path) as (name, folder):
            descriptor = file_operations.open_for_reading(name, folder)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise Refusal(f"{path} is not a regular file.")
        return open(descriptor, "rb")

    def link_target(self, path: str) -> str:
        with self.at(path) as (name, folder):
            return (
                file_operations.link_target(name)
                if folder is None
                else os.readlink(name, dir_fd=folder)
            )

    def origin(self, path: str) -> None:
        return None

    def leaf(self, path: str) -> Node | None:
        """Return the node at `path`. A file's node has no source, so read it with `open`."""
        if (status := self.stat(path)) is None:
            return None
        meta, kind = Meta(stat.S_IMODE(status.st_mode)), kind_of(status)
        if kind == "file":
            return File(stat_digest(status), status.st_size, meta)
        if kind == "link":
            return Link(self.link_target(path))
        return Folder({}, meta) if kind == "folder" else Special(stat.S_IFMT(status.st_mode))

    def files_under(self, path: str) -> Iterator[str]:
        for name, kind in self.entries(path).items() if self.kind(path) == "folder" else ():
            inner = os.path.join(path, name)
            yield from [inner] if kind == "file" else self.files_under(inner)

    def make_folder(self, path: str, mode: int = 0o777) -> None:
        with self.at(path) as (name, folder):
            os.mkdir(name, mode, dir_fd=folder)

    def remove_file(self, path: str) -> None:
        with self.at(path) as (name, folder):
            os.unlink(name, dir_fd=folder)

    def remove_folder(self, path: str) -> None:
        with self.at(path) as (name, folder):
            os.rmdir(name, dir_fd=folder)

    def set_folder_mode(self, path: str, mode: int) -> None:
        with self.at(os.path.join(path, ".")) as (name, folder):
            os.chmod(name if folder is None else folder, mode)

    def move_in(self, source: str, path: str) -> None:
        """Move `source` to `path`, which must not exist."""
        with self.at(path) as (name, folder):
            renaming.move_to_unused_name(source, name, folder)

    def move_out(self, path: str, target: str) -> None:
        with self.at(path) as (name, folder):
            os.rename(name, target, src_dir_fd=folder)

    def rename(self, source: str, target: str) -> None:
        with self.at(source) as (old, here), self.at(target) as (new, there):
            os.rename(old, new, src_dir_fd=here, dst_dir_fd=there)

    def exchange(self, other: str, path: str) -> bool:
        with self.at(path) as (name, folder):
            return renaming.exchange(other, name, folder)

    def overwrite(self, path: str, data: bytes, draft: str) -> None:
        """Replace one of git's small files. `draft` is an unused temporary path on this disk."""
        for parent in reversed([*ancestors(path)]):
            if len(parent) > len(self.root) and not self.stat(parent):
                self.make_folder(parent)
        with self.at(path) as (name, folder):
            write_atomic(name, data, mode=0o666, temporary=draft, dir_fd=folder)


def walk_entries(
    path: str, folder: str, skip: Callable[[str], bool] = lambda _: False
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield every entry under `folder`, with its relative path joined to `path`.

    Only the names and statuses of the entries are safe to use.
    """
    pending = [(path, folder)]
    while pending:
        path, folder = pending.pop()
        with suppress(OSError), os.scandir(folder) as listing:
            for entry in listing:
                yield (inner := joined(path, entry.name)), entry
                if is_folder(entry) and not skip(inner):
                    pending.append((inner, entry.path))


def remove_tree(top: str, keeping: Collection[str] = ()) -> None:
    """Remove a folder that no process uses any more, whatever its modes and depth."""
    above = {folder for path in keeping for folder in ancestors(path)}
    longest = len(top) + system.MAX_PATH_LENGTH // 8
    pending, emptied, moved_up = [top], [], 0
    while pending:
        folder = pending.pop()
        with suppress(FileNotFoundError):
            # Windows does not remove a read-only folder, and `access` does not detect one.
            if system.WINDOWS or not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                with suppress(PermissionError):
                    os.chmod(folder, stat.S_IRWXU)
            with os.scandir(folder) as scan:
                entries = [entry for entry in scan if entry.path not in keeping]
            for entry in entries:
                if not is_folder(entry):
                    file_operations.unlink(entry.path)
                elif len(entry.path) < longest or entry.path in above:
                    pending.append(entry.path)
                else:  # Move the folder up, since the paths under it would soon be too long.
                    moved_up += 1
                    pending.append(os.path.join(top, f".deep-{os.getpid()}-{moved_up}"))
                    os.chmod(entry.path, stat.S_IRWXU)
                    os.rename(entry.path, pending[-1])
            if folder not in above:
                emptied.append(folder)
    for folder in reversed(emptied):
        file_operations.rmdir(folder)


def remove_path(path: str) -> None:
    """Remove whatever is at `path`, if anything. A link is removed, and not followed."""
    with suppress(FileNotFoundError, NotADirectoryError):
        if stat.S_ISDIR(file_status.lstat(path).st_mode):
            remove_tree(path)
        else:
            file_operations.unlink(path)


def is_folder(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False) and not file_status.is_junction(entry)


@contextmanager
def _descend(top: str, names: Iterable[str], start: int | None = None) -> Iterator[int]:
    """Open `top`, then each of `names` from the folder before, and yield the last descriptor."""
    descriptor = os.open(top, _FOLDER_FLAGS, dir_fd=start)
    try:
        for name in names:
            outer, descriptor = descriptor, os.open(name, _FOLDER_FLAGS, dir_fd=descriptor)
            os.close(outer)
        yield descriptor
    finally:
        os.close(descriptor)


def _refuse_links(folder: str, shown: str) -> None:
    """Raise an error about the path `shown` if the way to `folder` passes through a link."""
    if os.path.realpath(folder) != folder:
        raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), shown)


def stamp_of(status: os.stat_result) -> int:
    """Return a hash of a file's size, times and inode, which changes when the file does."""
    return hash(
        (status.st_size, status.st_mtime_ns, file_status.change_time(status), status.st_ino)
    )


def _read_from_start(descriptor: int, size: int) -> bytes:
    os.lseek(descriptor, 0, os.SEEK_SET)
    data = os.read(descriptor, size)
    while len(data) < size and (more := os.read(descriptor, size - len(data))):
        data += more
    return data
