"""Represent files, folders, links and special files as values that compare by their content."""

import hashlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from proxy import system

# A digest with this prefix is made from a file's size and time, and not from its content.
STAMP = "~"


@dataclass(frozen=True, slots=True)
class Meta:
    """A node's metadata, which is ignored when nodes are compared."""

    mode: int
    owner: tuple[int, int] | None = None
    xattrs: dict[str, str] = field(default_factory=dict)  # The values are in hexadecimal.
    modified: int | None = None  # The time is in nanoseconds.
    links: int = 1


@dataclass(frozen=True, slots=True)
class File:
    """A regular file, identified by its digest. The bytes are read only when they are needed."""

    digest: str  # This is the SHA-256, or a stamp of size and time if the content was not read.
    size: int
    # None means the system's defaults for a new file.
    meta: Meta | None = field(default=None, compare=False)
    # This is either the content or the path of a file that holds the content.
    source: bytes | str = field(default=b"", compare=False, repr=False)
    # A file that a text tool wrote is always shown as text.
    typed: bool = field(default=False, compare=False)

    @classmethod
    def of(cls, data: bytes, meta: Meta | None = None) -> "File":
        return cls(hashlib.sha256(data).hexdigest(), len(data), meta, data)

    @property
    def hashed(self) -> bool:
        """Return True if the digest is a hash of the content, and not a stamp."""
        return not self.digest.startswith(STAMP)

    def replacing(self, old: "Node | None") -> "File":
        """Return this content with the mode, owner and attributes of the file `old`."""
        if isinstance(old, File):
            return replace(self, meta=old.meta and replace(old.meta, modified=None, links=1))
        return self


@dataclass(frozen=True, slots=True)
class Link:
    """A symbolic link itself, and not the link's target."""

    target: str
    meta: Meta | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Special:
    """A named pipe or a socket."""

    type_bits: int
    meta: Meta | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Folder:
    """A folder, with its child nodes by name."""

    entries: dict[str, "Node"] = field(default_factory=dict)
    meta: Meta | None = field(default=None, compare=False)


Node = File | Link | Special | Folder
Read = Callable[[File], bytes]


def walk(node: Node | None, path: str = "") -> Iterator[tuple[str, Node]]:
    """Yield a node and its descendants with their paths, each folder before its contents."""
    if node is not None:
        yield path, node
    if isinstance(node, Folder):
        for name, child in node.entries.items():
            yield from walk(child, os.path.join(path, name))


def files_in(node: Node | None) -> Iterator[File]:
    return (found for _, found in walk(node) if isinstance(found, File))


def size_of(node: Node | None) -> int:
    return sum(file.size for file in files_in(node))


def transform(node: Node, change: Callable[[Node], Node]) -> Node:
    """Return a copy of a tree with `change` applied to every node, children first."""
    if isinstance(node, Folder):
        entries = {name: transform(child, change) for name, child in node.entries.items()}
        node = replace(node, entries=entries)
    return change(node)


def noun(node: Node) -> str:
    """Return the word that messages use for the node's type."""
    return {File: "file", Link: "link", Folder: "folder", Special: "pipe or socket"}[type(node)]


def mode_of(node: Node) -> int:
    """Return the node's permission bits, or the defaults for a new node if it has none."""
    if isinstance(node, Link):
        return 0o777
    default = 0o777 if isinstance(node, Folder) else 0o666
    return node.meta.mode if node.meta else default & ~system.UMASK


def with_node(
    top: Node | None, names: list[str], node: Node | None, like: Node | None = None
) -> Node | None:
    """Return `top` with another node at the path `names`, or without it if `node` is None.

    A folder that has to be made gets its mode from the tree `like`. A folder that is left empty
    is removed, unless `like` has that folder too.
    """
    if not names:
        return node
    if top is None and node is None:
        return None
    name, *deeper = names
    folder = top if isinstance(top, Folder) else Folder({}, like.meta if like else None)
    inner_like = like.entries.get(name) if isinstance(like, Folder) else None
    entries = dict(folder.entries)
    if child := with_node(entries.get(name), deeper, node, inner_like):
        entries[name] = child
    else:
        entries.pop(name, None)
    return replace(folder, entries=entries) if entries or isinstance(like, Folder) else None
