"""Store the earlier contents of a run's files, which its changes are compared and merged with."""

import hashlib
import os
import struct
from collections.abc import Iterable
from contextlib import suppress

from proxy.change.trees import Leaf
from proxy.store.errors import writing
from proxy.system import flushing
from proxy.util.errors import Refusal
from proxy.util.units import KB, MB

_HEADER = struct.Struct("32sQ")  # A header has a digest, and the size of the content that follows.
_LARGEST_IN_MEMORY = 32 * KB
_SLACK = 4 * MB


class BaseContents:
    """One file that holds every content seen in the project or the workspace, by digest.

    When the user and the command have both changed a file, only this store still has the base for a
    merge.
    """

    def __init__(self, folder: str, drafts: str) -> None:
        self._path, self._drafts = os.path.join(folder, "bases"), drafts
        with writing(self._path):
            self._open()

    def _open(self) -> None:
        # With no buffer, a write that fails leaves nothing behind that a later one would add.
        self._file = open(self._path, "r+b", 0, opener=_open_or_create)  # noqa: SIM115
        self._index: dict[bytes, tuple[int, int]] = {}
        self._end, length = 0, self._file.seek(0, os.SEEK_END)
        while self._end + _HEADER.size <= length:
            self._file.seek(self._end)
            digest, size = _HEADER.unpack(self._file.read(_HEADER.size))
            if self._end + _HEADER.size + size > length:
                break
            self._add_to_index(digest, size)
        self._file.truncate(self._end)  # Drop an entry that a crash left half written.
        self._limit = self._end + self._end // 4 + _SLACK

    def __contains__(self, digest: str) -> bool:
        return bytes.fromhex(digest) in self._index

    def keep(self, digest: str, data: bytes) -> None:
        if digest in self:
            return
        with writing(self._path):
            self._file.seek(self._end)
            rest = memoryview(_HEADER.pack(bytes.fromhex(digest), len(data)) + data)
            try:
                while rest:
                    rest = rest[self._file.write(rest) :]
            except OSError:
                self._file.truncate(self._end)
                raise
        self._add_to_index(bytes.fromhex(digest), len(data))

    def read(self, digest: str) -> bytes:
        if digest not in self:
            raise Refusal("What it held before is no longer saved.")
        start, size = self._index[bytes.fromhex(digest)]
        self._file.seek(start)
        data = self._file.read(size)
        while len(data) < size and (more := self._file.read(size - len(data))):
            data += more
        return data

    def source(self, digest: str) -> bytes | str:
        """Return small content as bytes, and larger content as the path of a temporary file.

        A change may have thousands of files, so they are not all kept in memory. The path is valid
        until `drafts/` is cleared.
        """
        if len(data := self.read(digest)) <= _LARGEST_IN_MEMORY:
            return data
        with writing(path := os.path.join(self._drafts, digest)), open(path, "wb") as file:
            file.write(data)
        return path

    def drop_unneeded(self, needed: Iterable[Leaf]) -> None:
        """Drop all content except `needed`, if the file has grown past its limit.

        Old content piles up when, for example, the command keeps appending to a log.
        """
        if self._end <= self._limit:
            return
        with writing(draft := os.path.join(self._drafts, "bases")):
            with open(draft, "wb") as file:
                for digest in {leaf.content for leaf in needed} & self._index.keys():
                    data = self.read(digest.hex())
                    file.writelines([_HEADER.pack(digest, len(data)), data])
            flushing.sync([draft])
            self.close()
            try:
                os.replace(draft, self._path)
            finally:
                self._open()

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()

    def _add_to_index(self, digest: bytes, size: int) -> None:
        self._index[digest] = self._end + _HEADER.size, size
        self._end += _HEADER.size + size


def _open_or_create(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT, 0o600)


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
