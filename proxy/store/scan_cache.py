"""A root's last scan, with each file's stamp. Without it the next scan only takes longer."""

import os
import zlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from proxy.change.trees import Dir, Leaf, Tree, TreeEntry
from proxy.store.saved_trees import packed_rules, unpacked_rules
from proxy.util.atomic import write_atomic


class _Folder(msgspec.Struct, array_like=True, gc=False):
    mode: int
    content: bytes
    files: int
    inside: msgspec.Raw  # an `_Inside`; while nothing in it changes, it is not encoded again


class _Inside(msgspec.Struct, array_like=True, gc=False):
    names: bytes  # of the leaves and then the folders, with slashes between
    leaves: list[Leaf]
    folders: list[_Folder]


_decode_inside = msgspec.msgpack.Decoder(_Inside).decode


class _Scan(msgspec.Struct, array_like=True):
    top: _Folder | None
    rules: bytes
    filter_key: str


class ScanCache:
    def __init__(self, path: str) -> None:
        self.path = path
        self._path, self._draft = Path(path), Path(f"{path}.new")

    def load(self) -> Tree | None:
        with suppress(OSError, msgspec.DecodeError):
            data = memoryview(self._path.read_bytes())
            if data[:4] == _checksum(data[4:]):  # it is never synced, so a power cut may tear it
                scan = msgspec.msgpack.decode(data[4:], type=_Scan)
                top = _CachedBranch(scan.top) if scan.top else None
                return Tree(top, unpacked_rules(scan.rules), scan.filter_key)
        return None

    def save(self, tree: Tree) -> None:
        """Under the root's lock."""
        top = _folder(tree.top) if tree.top else None
        data = msgspec.msgpack.encode(_Scan(top, packed_rules(tree.rules), tree.filter_key))
        try:
            # Renaming over a file makes ext4 write it out first, which a cache does not need.
            self._path.unlink(missing_ok=True)
            write_atomic(self._path, _checksum(data) + data, temporary=str(self._draft))
        except OSError:
            self.drop()

    def drop(self) -> None:
        for path in (self._draft, self._path):
            with suppress(OSError):
                path.unlink()


class _CachedBranch(Dir):
    def __init__(self, folder: _Folder) -> None:
        self.mode, self.content, self.files = folder.mode, folder.content, folder.files
        self.folder = folder

    @cached_property
    def entries(self) -> dict[str, TreeEntry]:  # type: ignore[override]
        inside = _decode_inside(self.folder.inside)
        entries: list[TreeEntry] = [*inside.leaves, *map(_CachedBranch, inside.folders)]
        return dict(zip(os.fsdecode(inside.names).split("/"), entries, strict=False))


def _folder(branch: Dir) -> _Folder:
    if isinstance(branch, _CachedBranch):
        return branch.folder
    leaves = {name: e for name, e in branch.entries.items() if isinstance(e, Leaf)}
    folders = {name: _folder(e) for name, e in branch.entries.items() if isinstance(e, Dir)}
    names = os.fsencode("/".join([*leaves, *folders]))
    inside = msgspec.msgpack.encode(_Inside(names, [*leaves.values()], [*folders.values()]))
    return _Folder(branch.mode, branch.content, branch.files, msgspec.Raw(inside))


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(4)
