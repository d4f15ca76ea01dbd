"""Represent a scanned folder as an immutable tree, compact enough for 200,000 files.

Entries are converted to the larger nodes of `nodes.py` only where needed.
"""

import hashlib
import os
import stat
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

import msgspec

from proxy.change.nodes import File, Folder, Link, Meta, Node

Row = tuple[bytes, int, int, bytes]  # A row holds an entry's name, mode, size and content.
# Given a file's path and digest, a source returns the content or a path to read it from.
Source = Callable[[str, str], bytes | str]


class SkipReason(StrEnum):
    """Why a scan left a path out. The values are stored."""

    IGNORED_FOLDER = "ignored-folder"
    IGNORED_FILE = "ignored-file"  # The ignored file is large, or is in an ignored folder.
    GIT = "git"
    HIDDEN = "hidden"  # The caller's filter hides the path.
    SPECIAL = "special"  # The path is a pipe, a socket or a device.
    UNREADABLE = "unreadable"
    TOO_LARGE = "too-large"
    TOO_DEEP = "too-deep"
    CHANGING = "changing"  # The file changed each time that it was read.
    # Only a checkpoint's extras have the reasons below.
    GENERATED = "generated"  # A tool can generate this ignored folder again.
    OVER_BUDGET = "over-budget"
    NO_ROOM = "no-room"  # The state folder's disk was nearly full.
    NOT_RENEWED = "not-renewed"  # This large ignored file has kept changing since it was saved.


class Leaf(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A file, a link, or a gap. A gap is a path that a scan left out, whose content is unknown."""

    mode: int  # The mode includes the type bits, and is 0 for a gap.
    size: int
    content: bytes  # This is a file's SHA-256, a link's target, or a gap's reason.
    # The stamp sums up the file's size, times and inode when the file was read. It is 0 if those
    # cannot prove that the file is unchanged.
    stamp: int = 0

    @classmethod
    def gap(cls, skip_reason: SkipReason) -> "Leaf":
        return cls(0, 0, skip_reason.encode())

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def skip_reason(self) -> SkipReason | None:
        """Return the reason why the path was left out, or None if the leaf is not a gap."""
        return None if self.mode else SkipReason(self.content.decode())


class Dir:
    """A folder in a tree. A `Dir` never changes, so trees share the folders they have in common."""

    size = stamp = 0
    skip_reason = None

    def __init__(self, mode: int, entries: "Mapping[str, TreeEntry]", content: bytes = b"") -> None:
        self.mode, self.entries = mode, entries
        if content:
            self.content = content

    @cached_property
    def content(self) -> bytes:
        """Return a hash of the folder's contents at every depth."""
        return hashlib.sha256(msgspec.msgpack.encode(self.rows())).digest()

    @cached_property
    def files(self) -> int:
        """Return the number of files and links in the folder, at any depth."""
        total = 0
        for entry in self.entries.values():
            if isinstance(entry, Dir):
                total += entry.files
            elif entry.mode:
                total += 1
        return total

    def rows(self) -> list[Row]:
        return sorted((os.fsencode(n), e.mode, e.size, e.content) for n, e in self.entries.items())


TreeEntry = Leaf | Dir


@dataclass(frozen=True)
class IgnoreRules:
    """What git ignored in a folder at one moment. Paths are absolute."""

    top: str
    texts: dict[str, str] = field(default_factory=dict)  # This holds the text of each ignore file.
    # This maps each repository to the stamp of its index.
    repositories: dict[str, str] = field(default_factory=dict)
    # These paths match an ignore pattern, but are in git's index.
    tracked: set[str] = field(default_factory=set)
    # This caches the results of matching paths against the patterns.
    answers: dict[str, bool] = field(default_factory=dict)


@dataclass(frozen=True)
class Tree:
    """The result of one scan. Paths are relative, with forward slashes, and the top is ""."""

    top: Dir | None  # The top is None if the scanned folder does not exist.
    rules: IgnoreRules
    filter_key: str = ""

    def at(self, path: str) -> TreeEntry | None:
        return entry_at(self.top, path)

    def left_out(self) -> dict[str, SkipReason]:
        return dict(gaps_in(self.top)) if self.top else {}


def gaps_in(folder: Dir, path: str = "") -> Iterator[tuple[str, SkipReason]]:
    """Yield each path that a scan left out, with the reason."""
    for name, entry in folder.entries.items():
        if isinstance(entry, Dir):
            yield from gaps_in(entry, joined(path, name))
        elif not entry.mode:
            yield joined(path, name), SkipReason(entry.content.decode())


def entry_at(top: TreeEntry | None, path: str) -> TreeEntry | None:
    """Return the entry at a path, or the gap that the path lies in."""
    for name in filter(None, path.split("/")):
        if not isinstance(top, Dir):
            return top if top and top.skip_reason else None
        top = top.entries.get(name)
    return top


def same(one: TreeEntry | None, other: TreeEntry | None) -> bool:
    """Return True if two entries have the same mode and content, or are both None."""
    if one is None or other is None or one is other:
        return one is other
    return one.mode == other.mode and one.content == other.content


def joined(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def absolute(root: str, path: str) -> str:
    return os.path.join(root, path.replace("/", os.sep)) if path else root


def entries_in(entry: TreeEntry | None, path: str = "") -> Iterator[tuple[str, TreeEntry]]:
    """Yield an entry and its descendants with their paths, each folder before its contents."""
    stack = [(path, entry)] if entry else []
    while stack:
        path, entry = stack.pop()
        yield path, entry
        if isinstance(entry, Dir):
            stack += ((joined(path, name), child) for name, child in entry.entries.items())


def node_of(entry: TreeEntry | None, path: str, source: Source) -> Node | None:
    """Convert a tree's entry to a node, leaving out the gaps."""
    if entry is None or entry.skip_reason:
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
