"""Keep the contents of a task's files, which its changes are compared and merged with."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from proxy.change.trees import Dir, Leaf
from proxy.store.blobs import DIGEST, Blobs
from proxy.store.errors import writing
from proxy.store.run_directory import PinnedDigests
from proxy.util.atomic import write_atomic
from proxy.util.errors import Refusal
from proxy.util.units import KB, MB

CONTENTS = "contents"
_LARGEST_IN_MEMORY = 32 * KB
_SLACK = 4 * MB


class Contents:
    """Every content that the project or the workspace has had, by digest.

    When the user and the command have both changed a file, a merge needs what it held before. What
    the project held when a run started is in the blob store, where its checkpoint has it too, and
    is pinned there. Later contents stay in the task's folder, and only while they are needed, since
    most of them are soon replaced.
    """

    def __init__(self, folder: str, blobs: Blobs) -> None:
        self._folder, self._blobs = folder, blobs
        self._own = os.path.join(folder, CONTENTS)
        with writing(self._own):
            os.makedirs(self._own, 0o700, exist_ok=True)
            self._held = set(filter(DIGEST.fullmatch, os.listdir(self._own)))
        self._added_bytes = 0

    def pin(self, project: Dir) -> None:
        """Keep the saved content of a scanned project from being pruned."""
        digests, folders = list[bytes](), [project]
        while folders:
            for entry in folders.pop().entries.values():
                if isinstance(entry, Dir):
                    folders.append(entry)
                elif entry.is_file:
                    digests.append(entry.content)
        self._pinned.add(digests)

    def __contains__(self, digest: str) -> bool:
        return digest in self._held or bytes.fromhex(digest) in self._pinned

    def keep(self, digest: str, data: bytes) -> None:
        if digest in self:
            return
        with writing(path := os.path.join(self._own, digest)):
            write_atomic(path, data, temporary=os.path.join(self._own, "draft"))
        self._held.add(digest)
        self._added_bytes += len(data) + 4 * KB

    def keep_saved(self, digest: str) -> bool:
        """Keep content that only the blob store may have. Return False if it has been pruned."""
        try:
            data = self.read(digest)
        except Refusal:
            return False
        self.keep(digest, data)
        return True

    def read(self, digest: str) -> bytes:
        for path in (os.path.join(self._own, digest), self._blobs.path(digest)):
            with suppress(FileNotFoundError), open(path, "rb") as file:
                if digest_of(data := file.read()) == digest:
                    return data
        raise Refusal("What it held before is no longer saved.")

    def source(self, digest: str) -> bytes | str:
        """Return small content as bytes, and larger content as the path of a file.

        A change may have thousands of files, so they are not all kept in memory. The path is valid
        until the next call of `drop_unneeded`.
        """
        if len(data := self.read(digest)) <= _LARGEST_IN_MEMORY:
            return data
        return os.path.join(self._own, digest) if digest in self._held else self._blobs.path(digest)

    def drop_unneeded(self, needed: Iterable[Leaf]) -> None:
        """Drop the task's own contents except `needed`, if much was added since the last time.

        Old content piles up when, for example, the command keeps appending to a log.
        """
        if self._added_bytes <= _SLACK:
            return
        self._added_bytes = 0
        for digest in self._held - {leaf.content.hex() for leaf in needed}:
            with suppress(OSError):
                os.unlink(os.path.join(self._own, digest))
                self._held.remove(digest)

    @cached_property
    def _pinned(self) -> PinnedDigests:
        return PinnedDigests(self._folder)

    def unpack_old_format(self) -> None:
        """Take over the contents from the one file in which Writegate 0.2 kept them."""
        path = Path(self._folder, "bases")
        with suppress(FileNotFoundError), path.open("rb") as file:
            # Each content follows its digest and its size. A crash may have cut off the last one.
            while len(header := file.read(40)) == 40:
                size = min(int.from_bytes(header[32:], "little"), path.stat().st_size)
                if digest_of(data := file.read(size)) == header[:32].hex():
                    self.keep(header[:32].hex(), data)


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
