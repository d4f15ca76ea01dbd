"""Going down a tree that someone else may be changing, without ever following a link."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice

from proxy.system import file_operations, file_status
from proxy.util.units import MB

_READS = 3


class Unsteady(Exception):
    """A file changed each time that it was read, or is no longer the file that was listed."""


class OpenFolder:
    """A folder held open. Should a link take its place, what is read is still the folder."""

    def __init__(self, path: str, descriptor: int | None = None) -> None:
        self._path, self._descriptor = path, descriptor

    @contextmanager
    def inner(self, name: str) -> Iterator["OpenFolder"]:
        if sys.platform == "win32":  # which has no descriptors for folders
            if os.path.realpath(path := self._name(name)) != path:
                raise NotADirectoryError(path)
            yield OpenFolder(path)
        else:
            flags = file_operations.READ_FLAGS | os.O_DIRECTORY
            descriptor = os.open(self._name(name), flags, dir_fd=self._descriptor)
            try:
                yield OpenFolder("", descriptor)
            finally:
                os.close(descriptor)

    def __contains__(self, name: object) -> bool:
        """This costs the same however many names the folder holds."""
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
        """A file's content, status and stamp, all of one moment. The stamp is 0 where the file is
        so new that another write would leave its times as they are."""
        descriptor = file_operations.open_for_reading(self._name(name), self._descriptor)
        try:
            for _ in range(_READS):
                status = os.fstat(descriptor)
                if not stat.S_ISREG(status.st_mode) or status.st_size > largest:
                    break
                settled = file_status.is_settled(status)
                data = _content(descriptor, status.st_size)
                steady = settled or data == _content(descriptor, status.st_size)
                if steady and (stamp := stamp_of(status)) == stamp_of(os.fstat(descriptor)):
                    return data, status, stamp if settled else 0
        finally:
            os.close(descriptor)
        raise Unsteady

    def chunks(self, name: str, status: os.stat_result) -> Iterator[bytes]:
        """The content of a file that is too large to read at once, if it still has this status."""
        with open(
            file_operations.open_for_reading(self._name(name), self._descriptor), "rb"
        ) as file:
            while stamp_of(os.fstat(file.fileno())) == stamp_of(status):
                if not (chunk := file.read(MB)):
                    return
                yield chunk
        raise Unsteady

    def _name(self, name: str) -> str:
        return os.path.join(self._path, name) if self._path else name


@contextmanager
def opened(root: str, path: str) -> Iterator[OpenFolder]:
    """The folder at a tree's path, reached from the root through no link."""
    with ExitStack() as stack:
        folder = OpenFolder("")
        for name in (root, *filter(None, path.split("/"))):
            folder = stack.enter_context(folder.inner(name))
        yield folder


def stamp_of(status: os.stat_result) -> int:
    return hash(
        (status.st_size, status.st_mtime_ns, file_status.change_time(status), status.st_ino)
    )


def _content(descriptor: int, size: int) -> bytes:
    os.lseek(descriptor, 0, os.SEEK_SET)
    data = os.read(descriptor, size)
    while len(data) < size and (more := os.read(descriptor, size - len(data))):
        data += more
    return data
