"""Read files and folders through the `Files` interface, which every read and every plan uses."""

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


def stat_digest(status: os.stat_result) -> str:
    """Return a stand-in for a file's digest, made of its size and modification time."""
    return f"{STAMP}{status.st_size}-{status.st_mtime_ns}"


class Files:
    """A read-only view of the disk. Paths must be resolved already, and no method follows a link.

    On every file system, a path counts as missing if its folder lists the name in another spelling.
    """

    def stat(self, path: str) -> os.stat_result | None:
        try:
            status = file_status.lstat(path)
            return status if case_folding.is_exact(path) else None
        except (FileNotFoundError, NotADirectoryError):
            return None

    def other_spelling(self, path: str) -> str | None:
        """Return the existing path that the disk treats as `path`, if its spelling differs."""
        if case_folding.may_have_other_spellings(os.path.dirname(path)) and os.path.lexists(path):
            return listed if (listed := case_folding.on_disk(path)) != path else None
        return None

    def entries(self, path: str) -> dict[str, Kind]:
        """Return the kind of each entry of a folder, sorted by name."""
        with os.scandir(path) as scan:
            return dict(sorted((entry.name, _entry_kind(entry)) for entry in scan))

    def open(self, path: str) -> BinaryIO:
        return open_regular(path)

    def read_if_small(self, path: str, most: int) -> bytes | None:
        """Return a file's content if it has at most `most` bytes. On None, use `open` instead."""
        with self.open(path) as file:
            return data if len(data := file.read(most + 1)) <= most else None

    def link_target(self, path: str) -> str:
        return file_operations.link_target(path)

    def writable(self, path: str) -> bool:
        return os.access(path, os.W_OK)

    def origin(self, path: str) -> str | None:
        """Return the path on disk from which `path` is read, if there is one."""
        return path

    def leaf(self, path: str) -> Node | None:
        """Return the node at `path`, without reading a file's content or a folder's entries."""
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
            return File(stat_digest(status), status.st_size, meta, path)
        if kind == "folder":
            return Folder({}, meta)
        if kind == "link":
            return Link(self.link_target(path), meta)
        return Special(stat.S_IFMT(status.st_mode), meta)

    def kind(self, path: str) -> Kind | None:
        status = self.stat(path)
        return kind_of(status) if status else None

    def outline(self, path: str) -> Node | None:
        """Return the whole tree at `path`, without reading any file's content."""
        node = self.leaf(path)
        if isinstance(node, Folder):
            children = {name: self.outline(os.path.join(path, name)) for name in self.entries(path)}
            return replace(node, entries={name: n for name, n in children.items() if n})
        return node

    def node(self, path: str, budget: float = float("inf")) -> Node | None:
        """Return the whole tree at `path`, with its files hashed if they fit in `budget` bytes."""
        node = self.outline(path)
        return transform(node, _with_digest) if node and size_of(node) <= budget else node


class _Disk(Files):
    def read_if_small(self, path: str, most: int) -> bytes | None:
        """Read without a file object, which would cost a search more time than the read does."""
        descriptor, size = _open_descriptor(path)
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
    """Return `path` if it is a folder, or else the nearest existing folder above it."""
    return next(filter(os.path.isdir, (path, *ancestors(path))), path)


def open_regular(path: str) -> BinaryIO:
    return open(path, "rb", opener=lambda name, _: _open_descriptor(name)[0])


def _open_descriptor(path: str) -> tuple[int, int]:
    """Open a regular file, and return its descriptor and size."""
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
    """Return a file's content. Content that is read from disk is checked against its digest."""
    if isinstance(file.source, bytes):
        return file.source
    with open_content(file) as stream:
        data = stream.read()
    if file.hashed and hashlib.sha256(data).hexdigest() != file.digest:
        raise Refusal(f"{file.source} has changed or is damaged.")
    return data


def _with_digest(node: Node) -> Node:
    if not isinstance(node, File) or node.hashed:
        return node
    with open_content(node) as stream:
        digest = hashlib.sha256()
        while chunk := stream.read(MB):
            digest.update(chunk)
        return replace(node, digest=digest.hexdigest(), size=stream.tell())
