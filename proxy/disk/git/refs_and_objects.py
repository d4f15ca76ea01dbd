"""List the refs and object ids of a git dir, on disk or in a checkpoint, without running git.

The git dir may be damaged.
"""

import os
import re
from collections.abc import Callable, Iterator
from typing import Protocol

from proxy.change.trees import Dir, Leaf, TreeEntry, absolute, entry_at, joined
from proxy.disk.files import DISK, Kind

_INDEX_VERSION_2 = b"\xfftOc\0\0\0\2"
_FANOUT = 256 * 4


class GitFiles(Protocol):
    """The files of one git dir, by their paths in it. No link is followed."""

    def entries(self, folder: str) -> dict[str, Kind]:
        """Return the folder's entries, which are empty if there is no such folder."""

    def read(self, path: str) -> bytes:
        """Return the file's content, which is empty if there is no such file."""


class OnDisk:
    """The files of a git dir on disk."""

    def __init__(self, git_dir: str) -> None:
        self._git_dir = git_dir

    def entries(self, folder: str) -> dict[str, Kind]:
        real = absolute(self._git_dir, folder)
        return DISK.entries(real) if self._is(real, "folder") else {}

    def read(self, path: str) -> bytes:
        if not self._is(real := absolute(self._git_dir, path), "file"):
            return b""
        with DISK.open(real) as file:
            return file.read()

    def _is(self, real: str, kind: Kind) -> bool:
        return DISK.kind(real) == kind and os.path.realpath(real) == real


class InTree:
    """The files of a git dir in a saved tree."""

    def __init__(self, git_dir: TreeEntry, read_leaf: Callable[[Leaf], bytes]) -> None:
        self._git_dir, self._read_leaf = git_dir, read_leaf

    def entries(self, folder: str) -> dict[str, Kind]:
        if not isinstance(found := entry_at(self._git_dir, folder), Dir):
            return {}
        return {
            name: _kind(entry) for name, entry in found.entries.items() if not entry.skip_reason
        }

    def read(self, path: str) -> bytes:
        found = entry_at(self._git_dir, path)
        return self._read_leaf(found) if isinstance(found, Leaf) and found.is_file else b""


def _kind(entry: TreeEntry) -> Kind:
    if isinstance(entry, Dir):
        return "folder"
    return "file" if entry.is_file else "link"


def paths_in(files: GitFiles, folder: str) -> Iterator[str]:
    """Yield the path of everything under a folder that is not itself a folder."""
    for name, kind in files.entries(folder).items():
        if kind == "folder":
            yield from paths_in(files, joined(folder, name))
        else:
            yield joined(folder, name)


def object_format(files: GitFiles) -> str:
    found = re.search(rb'(?im)^\s*objectformat\s*=\s*"?sha256', files.read("config"))
    return "sha256" if found else "sha1"


def has_reftable(files: GitFiles) -> bool:
    return "reftable" in files.entries("")


def refs(files: GitFiles) -> dict[str, bytes]:
    """Map the name of each loose or packed ref to an object's id or to `ref: NAME`."""
    return packed_refs(files) | {path: files.read(path).strip() for path in paths_in(files, "refs")}


def packed_refs(files: GitFiles) -> dict[str, bytes]:
    packed = re.findall(rb"(?m)^([0-9a-f]+) (refs/.+?)\r?$", files.read("packed-refs"))
    return {os.fsdecode(name): value for value, name in packed if _is_plain_path(name)}


def objects(files: GitFiles, object_format: str) -> dict[str, list[bytes]]:
    """Map the path of each loose object and each pack to the object ids in that file."""
    size = 32 if object_format == "sha256" else 20
    found = {
        f"objects/{start}/{rest}": [bytes.fromhex(start + rest)]
        for start in files.entries("objects")
        if len(start) == 2
        for rest in files.entries(f"objects/{start}")
        if re.fullmatch(f"[0-9a-f]{{{2 * size}}}", start + rest)
    }
    for name in (names := files.entries("objects/pack")):
        stem, _, ending = name.rpartition(".")
        if ending == "pack" and f"{stem}.idx" in names:
            found[f"objects/pack/{name}"] = _ids_in(files.read(f"objects/pack/{stem}.idx"), size)
    return found


def _ids_in(index: bytes, size: int) -> list[bytes]:
    """Return the ids in a pack's index. Version 1 has no header, and an offset before each id."""
    header, offset = (len(_INDEX_VERSION_2), 0) if index.startswith(_INDEX_VERSION_2) else (0, 4)
    first, step = header + _FANOUT + offset, size + offset
    count = int.from_bytes(index[header + _FANOUT - 4 : header + _FANOUT])
    return [
        index[at : at + size] for at in range(first, min(first + count * step, len(index)), step)
    ]


def _is_plain_path(name: bytes) -> bool:
    """Return False for a ref name that git forbids, and whose path could lead out of `refs`."""
    return not re.search(rb"/\.|//|/$|[\\:\0]", name)
