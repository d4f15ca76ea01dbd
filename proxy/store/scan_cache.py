"""A root's last scan, with each file's stamp. Without it the next scan only takes longer."""

import os
import zlib
from contextlib import suppress
from pathlib import Path

import msgspec

from proxy.change.trees import Branch, Entry, Leaf, Tree
from proxy.store.listings import packed_rules, unpacked_rules


class _Folder(msgspec.Struct, array_like=True, gc=False):
    mode: int
    content: bytes
    names: bytes  # of the leaves and then the folders, with slashes between
    leaves: list[Leaf]
    folders: "list[_Folder]"


class _Scan(msgspec.Struct, array_like=True):
    top: _Folder | None
    rules: bytes
    filter_key: str


class ScanCache:
    def __init__(self, path: str) -> None:
        self._path, self._draft = Path(path), Path(f"{path}.new")

    def load(self) -> Tree | None:
        with suppress(OSError, msgspec.DecodeError):
            data = memoryview(self._path.read_bytes())
            if data[:4] == _checksum(data[4:]):  # it is never synced, so a power cut may tear it
                scan = msgspec.msgpack.decode(data[4:], type=_Scan)
                top = _branch(scan.top) if scan.top else None
                return Tree(top, unpacked_rules(scan.rules), scan.filter_key)
        return None

    def save(self, tree: Tree) -> None:
        """Under the root's lock."""
        top = _folder(tree.top) if tree.top else None
        data = msgspec.msgpack.encode(_Scan(top, packed_rules(tree.rules), tree.filter_key))
        try:
            with self._draft.open("wb") as draft:
                draft.writelines([_checksum(data), data])
            # Renaming over a file makes ext4 write it out first, which a cache does not need.
            self._path.unlink(missing_ok=True)
            self._draft.rename(self._path)
        except OSError:
            self.drop()

    def drop(self) -> None:
        for path in (self._draft, self._path):
            with suppress(OSError):
                path.unlink()


def _folder(branch: Branch) -> _Folder:
    leaves = {name: e for name, e in branch.entries.items() if isinstance(e, Leaf)}
    folders = {name: _folder(e) for name, e in branch.entries.items() if isinstance(e, Branch)}
    names = os.fsencode("/".join([*leaves, *folders]))
    return _Folder(branch.mode, branch.content, names, [*leaves.values()], [*folders.values()])


def _branch(folder: _Folder) -> Branch:
    entries: list[Entry] = [*folder.leaves, *map(_branch, folder.folders)]
    names = os.fsdecode(folder.names).split("/")
    return Branch(folder.mode, dict(zip(names, entries, strict=False)), folder.content)


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(4)
