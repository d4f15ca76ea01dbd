"""The one view of the files that every read and every plan goes through."""

import errno
import hashlib
import io
import os
import re
import stat
from dataclasses import replace
from typing import BinaryIO, Literal

from proxy.change.nodes import (
    STAMP,
    File,
    Folder,
    Link,
    Meta,
    Node,
    Special,
    size_of,
    transform,
)
from proxy.system import case_folding, file_operations, file_status
from proxy.system.xattrs import read_xattrs
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors
from proxy.util.units import MB

Kind = Literal["file", "folder", "link", "special"]

TEMP_PREFIX = ".writegate-"
TEMP_NAME = re.compile(re.escape(TEMP_PREFIX) + r"[0-9a-f]{12}-\d+\.(new|old|copy|move)")
_KINDS: dict[int, Kind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}


def kind_of(status: os.stat_result) -> Kind:
    return _KINDS.get(stat.S_IFMT(status.st_mode), "special")


def stamp(status: os.stat_result) -> str:
    return f"{STAMP}{status.st_size}-{status.st_mtime_ns}"


class Files:
    """The disk as it is. Paths are resolved already, and no method follows a link.

    On every disk, nothing stands at a name that its folder lists with another spelling.
    """

    def stat(self, path: str) -> os.stat_result | None:
        try:
            status = file_status.lstat(path)
            return status if case_folding.is_exact(path) else None
        except (FileNotFoundError, NotADirectoryError):
            return None

    def twin(self, path: str) -> str | None:
        """The path that the disk would take this one for, where that is spelled otherwise."""
        if case_folding.is_loose(os.path.dirname(path)) and os.path.lexists(path):
            return listed if (listed := case_folding.on_disk(path)) != path else None
        return None

    def entries(self, path: str) -> dict[str, Kind]:
        """In the order of their names."""
        with os.scandir(path) as scan:
            return dict(sorted((entry.name, _entry_kind(entry)) for entry in scan))

    def open(self, path: str) -> BinaryIO:
        return open_regular(path)

    def small(self, path: str, most: int) -> bytes | None:
        """All of a file that has at most `most` bytes. None leaves it to `open`."""
        with self.open(path) as file:
            return data if len(data := file.read(most + 1)) <= most else None

    def link_target(self, path: str) -> str:
        return file_operations.link_target(path)

    def writable(self, path: str) -> bool:
        return os.access(path, os.W_OK)

    def origin(self, path: str) -> str | None:
        """The path on disk that `path` is read from, if any."""
        return path

    def leaf(self, path: str) -> Node | None:
        """The node at `path`, with a file not read and a folder not entered."""
        if (status := self.stat(path)) is None:
            return None
        kind = kind_of(status)
        readable = kind in ("file", "folder") and os.access(path, os.R_OK)
        xattrs = read_xattrs(path) if readable else {}
        meta = Meta(
            stat.S_IMODE(status.st_mode),
            (status.st_uid, status.st_gid),
            {name: value.hex() for name, value in xattrs.items()},
            status.st_mtime_ns,
            status.st_nlink if kind == "file" else 1,
        )
        if kind == "file":
            return File(stamp(status), status.st_size, meta, path)
        if kind == "folder":
            return Folder({}, meta)
        if kind == "link":
            return Link(self.link_target(path), meta)
        return Special(stat.S_IFMT(status.st_mode), meta)

    def kind(self, path: str) -> Kind | None:
        status = self.stat(path)
        return kind_of(status) if status else None

    def outline(self, path: str) -> Node | None:
        """The whole tree at `path`, with no file read."""
        node = self.leaf(path)
        if isinstance(node, Folder):
            children = {name: self.outline(os.path.join(path, name)) for name in self.entries(path)}
            return replace(node, entries={name: n for name, n in children.items() if n})
        return node

    def node(self, path: str, budget: float = float("inf")) -> Node | None:
        """The whole tree at `path`. Its files are hashed, unless they exceed `budget` bytes."""
        node = self.outline(path)
        return transform(node, _hashed) if node and size_of(node) <= budget else node


class _Disk(Files):
    def small(self, path: str, most: int) -> bytes | None:
        """With no file object, which would cost a search more than its reading does."""
        descriptor, size = _opened(path)
        try:
            data = os.read(descriptor, size + 1) if size <= most else b""
        finally:
            os.close(descriptor)
        return data if len(data) == size else None


DISK: Files = _Disk()


def _entry_kind(entry: os.DirEntry[str]) -> Kind:
    if entry.is_file(follow_symlinks=False):
        return "file"
    if entry.is_dir(follow_symlinks=False):
        return "link" if file_status.is_junction(entry) else "folder"
    return "link" if entry.is_symlink() else "special"


def nearest_folder(path: str) -> str:
    """The path itself, or where it is gone, the folder above it that is still there."""
    return next(filter(os.path.isdir, (path, *ancestors(path))), path)


def open_regular(path: str) -> BinaryIO:
    return open(path, "rb", opener=lambda name, _: _opened(name)[0])


def _opened(path: str) -> tuple[int, int]:
    """A regular file's descriptor and size."""
    status = os.fstat(descriptor := file_operations.open_for_reading(path))
    if stat.S_ISREG(status.st_mode):
        return descriptor, status.st_size
    os.close(descriptor)
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
    raise Refusal(f"{path} is not a regular file.")


def open_content(file: File) -> BinaryIO:
    if isinstance(file.source, bytes):
        return io.BytesIO(file.source)
    try:
        return open_regular(file.source)
    except FileNotFoundError:
        raise Refusal("The content is no longer saved: it was pruned or removed.") from None


def read(file: File) -> bytes:
    """A file's content, checked against its digest."""
    if isinstance(file.source, bytes):
        return file.source
    with open_content(file) as stream:
        data = stream.read()
    if file.hashed and hashlib.sha256(data).hexdigest() != file.digest:
        raise Refusal(f"{file.source} has changed or is damaged.")
    return data


def _hashed(node: Node) -> Node:
    if not isinstance(node, File) or node.hashed:
        return node
    with open_content(node) as stream:
        digest = hashlib.sha256()
        while chunk := stream.read(MB):
            digest.update(chunk)
        return replace(node, digest=digest.hexdigest(), size=stream.tell())
