"""Cache a root's last scan in a file, so that the next scan need not read unchanged files."""

import os
import zlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from proxy.change.trees import Dir, Leaf, Tree, TreeEntry
from proxy.store.saved_trees import pack_rules, unpack_rules
from proxy.util.atomic import write_atomic


class _Folder(msgspec.Struct, array_like=True, gc=False):
    mode: int
    content: bytes
    files: int
    # This is an encoded `_FolderEntries`, which is reused while the folder is unchanged.
    inside: msgspec.Raw


class _FolderEntries(msgspec.Struct, array_like=True, gc=False):
    names: bytes  # The names of the leaves and then of the folders are joined with slashes.
    leaves: list[Leaf]
    folders: list[_Folder]


_decode_entries = msgspec.msgpack.Decoder(_FolderEntries).decode


class _Scan(msgspec.Struct, array_like=True):
    top: _Folder | None
    rules: bytes
    filter_key: str


class ScanCache:
    def __init__(self, path: str) -> None:
        self.path = path
        self._path, self._draft = Path(path), Path(f"{path}.new")

    def exists(self) -> bool:
        return self._path.exists()

    def load(self) -> Tree | None:
        with suppress(OSError, msgspec.DecodeError):
            data = memoryview(self._path.read_bytes())
            # The file is never synced, so a power cut may damage it.
            if data[:4] == _checksum(data[4:]):
                scan = msgspec.msgpack.decode(data[4:], type=_Scan)
                top = _CachedDir(scan.top) if scan.top else None
                return Tree(top, unpack_rules(scan.rules), scan.filter_key)
        return None

    def save(self, tree: Tree) -> None:
        """Replace the cached scan. The caller must hold the root's lock."""
        top = _encode_folder(tree.top) if tree.top else None
        data = msgspec.msgpack.encode(_Scan(top, pack_rules(tree.rules), tree.filter_key))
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


class _CachedDir(Dir):
    def __init__(self, folder: _Folder) -> None:
        self.mode, self.content, self.files = folder.mode, folder.content, folder.files
        self.folder = folder

    @cached_property
    def entries(self) -> dict[str, TreeEntry]:  # type: ignore[override]
        inside = _decode_entries(self.folder.inside)
        entries: list[TreeEntry] = [*inside.leaves, *map(_CachedDir, inside.folders)]
        return dict(zip(os.fsdecode(inside.names).split("/"), entries, strict=False))


def _encode_folder(branch: Dir) -> _Folder:
    if isinstance(branch, _CachedDir):
        return branch.folder
    leaves = {name: e for name, e in branch.entries.items() if isinstance(e, Leaf)}
    folders = {name: _encode_folder(e) for name, e in branch.entries.items() if isinstance(e, Dir)}
    names = os.fsencode("/".join([*leaves, *folders]))
    inside = msgspec.msgpack.encode(_FolderEntries(names, [*leaves.values()], [*folders.values()]))
    return _Folder(branch.mode, branch.content, branch.files, msgspec.Raw(inside))


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(4)
