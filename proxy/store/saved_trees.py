"""Store the directory trees of checkpoints, as folder listings addressed by their content.

Trees share the listings of the folders that they have in common.
"""

import hashlib
import json
import os
import stat
import zlib
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

from proxy.change.trees import Dir, IgnoreRules, Leaf, Row, TreeEntry

# Hooks import this module to read a scan cache, and importing the database is slow.
if TYPE_CHECKING:
    from proxy.store.database import Database

# A long listing is split into parts of about this many names, so that an edit stores only one new
# part.
_NAMES_PER_PART = 128


class _Listing(msgspec.Struct, array_like=True):
    rows: list[Row] = []
    # In a split listing, these are the digests of the listings that hold the rows.
    parts: list[bytes] = []


_decode = msgspec.msgpack.Decoder(_Listing).decode


class Unsaved:
    """The listings and content digests that must still be stored to save a tree."""

    def __init__(self) -> None:
        self.listings: dict[bytes, bytes] = {}
        self.contents: set[str] = set()


class SavedTrees:
    """The saved trees of one root.

    A stored listing implies that everything under it is stored too, including content. Listings are
    therefore added and deleted only under the root's lock.
    """

    def __init__(self, database: "Database", root: str) -> None:
        self._db, self._root, self._key = database, root, root_key(root)

    def branch(self, mode: int, digest: bytes) -> Dir:
        """Return a stored folder, whose entries are loaded on first use."""
        return _StoredDir(mode, digest, self)

    def rows(self, digest: bytes) -> list[Row]:
        listing = self._listing(digest)
        rows = listing.rows or [row for part in listing.parts for row in self._listing(part).rows]
        if _digest(msgspec.msgpack.encode(rows)) != digest:
            raise self._damaged()
        return rows

    def rules(self, digest: bytes) -> IgnoreRules:
        if _digest(data := self._data(digest)) != digest:
            raise self._damaged()
        return unpack_rules(zlib.decompress(data))

    def plan(self, top: Dir | None, rules: IgnoreRules) -> tuple[Unsaved, bytes]:
        """Return what must be stored to save a tree and its ignore rules, and the rules' digest.

        The parts of the rules that only speed up a scan are not saved.
        """
        unsaved = self.plan_tree(top)
        lasting = IgnoreRules(
            rules.top, rules.texts, dict.fromkeys(rules.repositories, "yes"), rules.tracked
        )
        data = zlib.compress(pack_rules(lasting))
        if not self._has(digest := _digest(data), unsaved):
            unsaved.listings[digest] = data
        return unsaved, digest

    def plan_tree(self, top: Dir | None) -> Unsaved:
        """Return what must be stored to save a tree that has no ignore rules of its own."""
        unsaved = Unsaved()
        if top:
            self._plan(top, unsaved)
        return unsaved

    def add(self, unsaved: Unsaved) -> None:
        """Store the listings. Call this inside a transaction, after the content is saved."""
        for digest, data in unsaved.listings.items():
            self._db.query("INSERT INTO listings VALUES (?, ?, ?)", self._key, digest, data)

    def reachable_content(self, digest: bytes, seen: set[bytes]) -> Iterator[str]:
        """Yield a tree's content digests, skipping listings in `seen` and adding the rest to it."""
        waiting = [digest]
        while waiting:
            if (digest := waiting.pop()) not in seen:
                seen.add(digest)
                listing = self._listing(digest)
                waiting += listing.parts
                waiting += (row[3] for row in listing.rows if stat.S_ISDIR(row[1]))
                yield from _contents(listing.rows)

    def size(self, digest: bytes, size_of: Callable[[str], int], known: dict[bytes, int]) -> int:
        """Return the total size of a tree's files. `known` caches the total of each listing."""
        if digest not in known:
            listing = self._listing(digest)
            inner = [*listing.parts, *(row[3] for row in listing.rows if stat.S_ISDIR(row[1]))]
            total = sum(map(size_of, _contents(listing.rows)))
            for each in inner:
                total += self.size(each, size_of, known)
            known[digest] = total
        return known[digest]

    def keep_only(self, wanted: set[bytes]) -> None:
        with self._db.transaction():
            sql = "FROM listings WHERE root = ?"
            for (digest,) in self._db.query(f"SELECT digest {sql}", self._key):
                if digest not in wanted:
                    self._db.query(f"DELETE {sql} AND digest = ?", self._key, digest)

    def _plan(self, branch: Dir, unsaved: Unsaved) -> None:
        if self._has(branch.content, unsaved):
            return
        rows = branch.rows()
        if len(parts := _split_rows(rows)) > 1:
            digests = [self._plan_part(part, unsaved) for part in parts]
            unsaved.listings[branch.content] = msgspec.msgpack.encode(_Listing([], digests))
        else:
            self._plan_part(rows, unsaved)
        for entry in branch.entries.values():
            if isinstance(entry, Dir):
                self._plan(entry, unsaved)

    def _plan_part(self, rows: list[Row], unsaved: Unsaved) -> bytes:
        if not self._has(digest := _digest(msgspec.msgpack.encode(rows)), unsaved):
            unsaved.listings[digest] = msgspec.msgpack.encode(_Listing(rows))
            unsaved.contents.update(_contents(rows))
        return digest

    def _has(self, digest: bytes, unsaved: Unsaved) -> bool:
        sql = "SELECT 1 FROM listings WHERE root = ? AND digest = ?"
        return digest in unsaved.listings or bool(self._db.query(sql, self._key, digest))

    def _listing(self, digest: bytes) -> _Listing:
        try:
            return _decode(self._data(digest))
        except msgspec.DecodeError:
            raise self._damaged() from None

    def _data(self, digest: bytes) -> bytes:
        sql = "SELECT data FROM listings WHERE root = ? AND digest = ?"
        match self._db.query(sql, self._key, digest):
            case [(bytes(data),)]:
                return data
        raise self._damaged()

    def _damaged(self) -> Exception:
        return self._db.damaged(f"part of a checkpoint of {self._root} is missing or altered")


class _StoredDir(Dir):
    """A stored folder that is loaded on first use, so a comparison can skip equal folders."""

    def __init__(self, mode: int, digest: bytes, trees: SavedTrees) -> None:
        self.mode, self.content, self._trees = mode, digest, trees

    @cached_property
    def entries(self) -> dict[str, TreeEntry]:  # type: ignore[override]
        return {
            os.fsdecode(name): self._trees.branch(mode, content)
            if stat.S_ISDIR(mode)
            else Leaf(mode, size, content)
            for name, mode, size, content in self._trees.rows(self.content)
        }


def root_key(root: str) -> bytes:
    """Return the short key that identifies a root in tables and file names."""
    return _digest(os.fsencode(root))[:12]


def pack_rules(rules: IgnoreRules) -> bytes:
    values: dict[str, Any] = vars(rules) | {"tracked": sorted(rules.tracked)}
    return json.dumps(values, sort_keys=True).encode()


def unpack_rules(data: bytes) -> IgnoreRules:
    values = json.loads(data)
    return IgnoreRules(**values | {"tracked": set(values["tracked"])})


def _split_rows(rows: list[Row]) -> list[list[Row]]:
    if len(rows) <= 2 * _NAMES_PER_PART:
        return [rows]
    cuts = [n for n, row in enumerate(rows) if n and not zlib.crc32(row[0]) % _NAMES_PER_PART]
    return [rows[start:stop] for start, stop in zip([0, *cuts], [*cuts, None], strict=True)]


def _contents(rows: list[Row]) -> Iterator[str]:
    return (content.hex() for _, mode, _, content in rows if stat.S_ISREG(mode))


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()
