"""A folder's whole state, compact enough for 200,000 files. Nodes are made only where needed."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

import msgspec

from proxy.change.nodes import File, Folder, Link, Meta, Node

Row = tuple[bytes, int, int, bytes]  # an entry's name, mode, size and content
Source = Callable[[str, str], bytes | str]  # where a file is read from, by its path and digest


class SkipReason(StrEnum):
    """Why a path was left out. The values are stored."""

    IGNORED_FOLDER = "ignored-folder"
    IGNORED_FILE = "ignored-file"  # a large one, or one in an ignored folder
    GIT = "git"
    HIDDEN = "hidden"  # by the caller's filter
    SPECIAL = "special"  # a pipe, a socket or a device
    UNREADABLE = "unreadable"
    TOO_LARGE = "too-large"
    TOO_DEEP = "too-deep"
    CHANGING = "changing"  # it changed each time that it was read
    # Only a checkpoint's extras have the reasons below.
    GENERATED = "generated"  # an ignored folder that a tool can make again
    OVER_BUDGET = "over-budget"
    NO_ROOM = "no-room"  # the state folder's disk was nearly full
    NOT_RENEWED = "not-renewed"  # a large ignored file that keeps changing since it was saved


class Leaf(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A file, a link, or a gap: a path that was left out, so that nothing is known of it."""

    mode: int  # with the type bits; 0 for a gap
    size: int
    content: bytes  # a file's SHA-256, a link's target, or a gap's reason
    stamp: int = 0  # of its size, times and inode when it was read; 0 where they prove nothing

    @classmethod
    def gap(cls, why: SkipReason) -> "Leaf":
        return cls(0, 0, why.encode())

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def why(self) -> SkipReason | None:
        return None if self.mode else SkipReason(self.content.decode())


class Dir:
    """A folder. It never changes, so trees share the branches that they have in common."""

    size = stamp = 0
    why = None

    def __init__(self, mode: int, entries: "Mapping[str, TreeEntry]", content: bytes = b"") -> None:
        self.mode, self.entries = mode, entries
        if content:
            self.content = content

    @cached_property
    def content(self) -> bytes:
        """Equal for two folders that hold the same, all the way down."""
        return hashlib.sha256(msgspec.msgpack.encode(self.rows())).digest()

    @cached_property
    def files(self) -> int:
        """How many files and links it holds, at any depth."""
        return sum(e.files if isinstance(e, Dir) else e.mode > 0 for e in self.entries.values())

    def rows(self) -> list[Row]:
        return sorted((os.fsencode(n), e.mode, e.size, e.content) for n, e in self.entries.items())


TreeEntry = Leaf | Dir


@dataclass(frozen=True)
class IgnoreRules:
    """What git ignored in a folder at one moment. Paths are absolute."""

    top: str
    texts: dict[str, str] = field(default_factory=dict)  # of each ignore file
    repositories: dict[str, str] = field(default_factory=dict)  # each with its index's stamp
    tracked: set[str] = field(default_factory=set)  # matched by a pattern, but in the index
    answers: dict[str, bool] = field(default_factory=dict)  # what the patterns have said so far


@dataclass(frozen=True)
class Tree:
    """What one scan found. Paths in it are relative, with forward slashes; the top's is empty."""

    top: Dir | None  # None where the folder itself is gone
    rules: IgnoreRules
    filter_key: str = ""

    def at(self, path: str) -> TreeEntry | None:
        return entry_at(self.top, path)

    def left_out(self) -> dict[str, SkipReason]:
        return dict(_gaps(self.top, "")) if self.top else {}


def _gaps(branch: Dir, path: str) -> Iterator[tuple[str, SkipReason]]:
    for name, entry in branch.entries.items():
        if isinstance(entry, Dir):
            yield from _gaps(entry, joined(path, name))
        elif not entry.mode:
            yield joined(path, name), SkipReason(entry.content.decode())


def entry_at(top: TreeEntry | None, path: str) -> TreeEntry | None:
    """The entry at a path, or the gap that the path lies in."""
    for name in filter(None, path.split("/")):
        if not isinstance(top, Dir):
            return top if top and top.why else None
        top = top.entries.get(name)
    return top


def same(one: TreeEntry | None, other: TreeEntry | None) -> bool:
    if one is None or other is None or one is other:
        return one is other
    return one.mode == other.mode and one.content == other.content


def joined(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def absolute(root: str, path: str) -> str:
    return os.path.join(root, path.replace("/", os.sep)) if path else root


def entries_in(entry: TreeEntry | None, path: str = "") -> Iterator[tuple[str, TreeEntry]]:
    """An entry and all under it, each folder before what it holds."""
    stack = [(path, entry)] if entry else []
    while stack:
        path, entry = stack.pop()
        yield path, entry
        if isinstance(entry, Dir):
            stack += ((joined(path, name), child) for name, child in entry.entries.items())


def node_of(entry: TreeEntry | None, path: str, source: Source) -> Node | None:
    """Without its gaps."""
    if entry is None or entry.why:
        return None
    meta = Meta(stat.S_IMODE(entry.mode))
    if isinstance(entry, Dir):
        names = sorted(entry.entries)
        nodes = ((name, node_of(entry.entries[name], joined(path, name), source)) for name in names)
        return Folder({name: node for name, node in nodes if node}, meta)
    if stat.S_ISLNK(entry.mode):
        return Link(os.fsdecode(entry.content))
    digest = entry.content.hex()
    return File(digest, entry.size, meta, source(path, digest))
