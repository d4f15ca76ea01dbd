"""A run's copy, reached from outside without following anything that the command made."""

import errno
import os
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from proxy import system
from proxy.change.nodes import File, Folder, Link, Meta, Node, Special
from proxy.change.trees import joined
from proxy.disk.files import Files, Kind, kind_of, stamp
from proxy.system import file_operations, file_status, renaming
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors, relative

_BY_DESCRIPTOR = os.open in os.supports_dir_fd
_FOLDER_FLAGS = file_operations.READ_FLAGS | getattr(os, "O_DIRECTORY", 0)


class Confined(Files):
    """The files under `top`, by the paths that they have under `root`.

    The command can turn any folder into a link between two of our calls. So each folder on the way
    is opened from the one above it, and the last name is used from that descriptor. Windows has no
    such calls, and no sandbox that a race could lead out of.
    """

    def __init__(self, top: str, root: str) -> None:
        self.top, self.root = top, root

    def place_of(self, path: str) -> str:
        """Where a path really is. It is for showing, and for what no link can mislead."""
        return self.top + path[len(self.root) :]

    @contextmanager
    def at(self, path: str) -> Iterator[tuple[str, int | None]]:
        """A name, and the open folder from which to use it."""
        if not _BY_DESCRIPTOR:
            folder = os.path.dirname(place := self.place_of(path))
            if os.path.realpath(folder) != folder:
                raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), path)
            yield place, None
            return
        *folders, name = relative(path, self.root).split("/")
        descriptor = os.open(self.top, _FOLDER_FLAGS)
        try:
            for folder in folders:
                outer, descriptor = descriptor, os.open(folder, _FOLDER_FLAGS, dir_fd=descriptor)
                os.close(outer)
            yield name or ".", descriptor
        except OSError as error:
            code = errno.ENOTDIR if error.errno == errno.ELOOP else error.errno
            raise OSError(code, error.strerror, path) from None
        finally:
            os.close(descriptor)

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
        """A file's content is only to be had from `open`."""
        if (status := self.stat(path)) is None:
            return None
        meta, kind = Meta(stat.S_IMODE(status.st_mode)), kind_of(status)
        if kind == "file":
            return File(stamp(status), status.st_size, meta)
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

    def remove_folder(self, path: str) -> None:
        with self.at(path) as (name, folder):
            os.rmdir(name, dir_fd=folder)

    def set_folder_mode(self, path: str, mode: int) -> None:
        with self.at(os.path.join(path, ".")) as (name, folder):
            os.chmod(name if folder is None else folder, mode)

    def move_in(self, source: str, path: str) -> None:
        """Never over something."""
        with self.at(path) as (name, folder):
            renaming.move_in(source, name, folder)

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
        """For git's small files. `draft` is a free name of our own, on the same disk."""
        for parent in reversed([*ancestors(path)]):
            if len(parent) > len(self.root) and not self.stat(parent):
                self.make_folder(parent)
        with open(draft, "wb") as file:
            file.write(data)
        with self.at(path) as (name, folder):
            os.replace(draft, name, dst_dir_fd=folder)


def below(
    path: str, folder: str, skip: Callable[[str], bool] = lambda _: False
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """All that a folder holds, by its path from `path`. Only names and statuses are safe to use."""
    pending = [(path, folder)]
    while pending:
        path, folder = pending.pop()
        with suppress(OSError), os.scandir(folder) as listing:
            for entry in listing:
                yield (inner := joined(path, entry.name)), entry
                if _is_folder(entry) and not skip(inner):
                    pending.append((inner, entry.path))


def remove_tree(top: str, keeping: Collection[str] = ()) -> None:
    """Drop a folder in which nothing runs any more, whatever its modes and however deep."""
    above = {folder for path in keeping for folder in ancestors(path)}
    longest = len(top) + system.MAX_PATH_LENGTH // 8
    pending, emptied, lifted = [top], [], 0
    while pending:
        folder = pending.pop()
        with suppress(FileNotFoundError):
            if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                os.chmod(folder, stat.S_IRWXU)
            with os.scandir(folder) as scan:
                entries = [entry for entry in scan if entry.path not in keeping]
            for entry in entries:
                if not _is_folder(entry):
                    file_operations.unlink(entry.path)
                elif len(entry.path) < longest or entry.path in above:
                    pending.append(entry.path)
                else:  # soon no path could name what is under it
                    lifted += 1
                    pending.append(os.path.join(top, f".deep-{os.getpid()}-{lifted}"))
                    os.chmod(entry.path, stat.S_IRWXU)
                    os.rename(entry.path, pending[-1])
            emptied += [folder] * (folder not in above)
    for folder in reversed(emptied):
        os.rmdir(folder)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False) and not file_status.is_junction(entry)
