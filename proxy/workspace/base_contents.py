"""The content that a run's changes are measured from."""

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

_HEADER = struct.Struct("32sQ")  # a digest, and the size of what follows
_LARGEST_IN_MEMORY = 32 * KB
_SLACK = 4 * MB


class BaseContents:
    """Every content that the project or the copy has been seen to hold, in one file.

    Once the person and the command have both changed a file, neither has its base any more.
    """

    def __init__(self, folder: str, drafts: str) -> None:
        self._path, self._drafts = os.path.join(folder, "bases"), drafts
        with writing(self._path):
            self._open()

    def _open(self) -> None:
        # With no buffer, a write that fails leaves nothing behind that a later one would add.
        self._file = open(self._path, "r+b", 0, opener=_or_create)  # noqa: SIM115
        self._places: dict[bytes, tuple[int, int]] = {}
        self._end, length = 0, self._file.seek(0, os.SEEK_END)
        while self._end + _HEADER.size <= length:
            self._file.seek(self._end)
            digest, size = _HEADER.unpack(self._file.read(_HEADER.size))
            if self._end + _HEADER.size + size > length:
                break
            self._note(digest, size)
        self._file.truncate(self._end)  # what a crash left half written
        self._limit = self._end + self._end // 4 + _SLACK

    def __contains__(self, digest: str) -> bool:
        return bytes.fromhex(digest) in self._places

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
        self._note(bytes.fromhex(digest), len(data))

    def read(self, digest: str) -> bytes:
        if digest not in self:
            raise Refusal("What it held before is no longer saved.")
        start, size = self._places[bytes.fromhex(digest)]
        self._file.seek(start)
        data = self._file.read(size)
        while len(data) < size and (more := self._file.read(size - len(data))):
            data += more
        return data

    def source(self, digest: str) -> bytes | str:
        """For a node, of which there may be thousands at once. A path lasts as long as a draft."""
        if len(data := self.read(digest)) <= _LARGEST_IN_MEMORY:
            return data
        with writing(path := os.path.join(self._drafts, digest)), open(path, "wb") as file:
            file.write(data)
        return path

    def thin(self, needed: Iterable[Leaf]) -> None:
        """Drop the rest once it has piled up, as it does beside a log that keeps growing."""
        if self._end <= self._limit:
            return
        with writing(draft := os.path.join(self._drafts, "bases")):
            with open(draft, "wb") as file:
                for digest in {leaf.content for leaf in needed} & self._places.keys():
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

    def _note(self, digest: bytes, size: int) -> None:
        self._places[digest] = self._end + _HEADER.size, size
        self._end += _HEADER.size + size


def _or_create(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT, 0o600)


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
