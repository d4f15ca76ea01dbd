"""Saving a whole project's content, while other processes go on saving theirs."""

import hashlib
import os
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from proxy.change.trees import Leaf
from proxy.store.blobs import Blobs
from proxy.store.errors import StoreError
from proxy.system import flushing
from proxy.util.units import MB

_AT_ONCE = 5000  # files for which the blobs' lock is held
# This much of a disk, or a quarter of a small one, stays free so that changes can still be applied.
SPARED = 16 * MB
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


class BlobBatch:
    """Drafts wait in a folder of their own, so one that breaks off leaves nothing behind."""

    def __init__(self, blobs: Blobs, folder: str, spared: int) -> None:
        self._blobs, self._folder, self._spared = blobs, folder, spared
        self._drafts: dict[str, str] = {}
        self._found: set[str] = set()
        self._room = 0

    def keep(self, path: str, leaf: Leaf, data: bytes) -> None:
        """For a scan."""
        if (digest := leaf.content.hex()) in self._drafts or digest in self._found:
            return
        try:
            if self._holds(digest, data):
                self._found.add(digest)
            else:
                self._drafts[digest] = self._draft(digest, data)
        except OSError as error:
            raise self._failure(error) from None

    def keep_chunks(self, chunks: Iterator[bytes], size: int) -> bytes:
        """For content that is too large to hold in memory. Returns its digest."""
        digest, path = hashlib.sha256(), os.path.join(self._folder, "partial")
        try:
            self._reserve(size)
            with open(path, "wb") as draft:
                for chunk in chunks:
                    digest.update(chunk)
                    draft.write(chunk)
            os.replace(path, whole := os.path.join(self._folder, digest.hexdigest()))
        except FileNotFoundError:  # The source was removed.
            raise
        except OSError as error:
            raise self._failure(error) from None
        self._drafts[digest.hexdigest()] = whole
        return digest.digest()

    def finish(self, needed: Collection[str]) -> bool:
        """Whether all of this content is now saved. What the scan did not read may be gone."""
        try:
            flushing.sync(self._drafts.values())
            drafts = list(self._drafts.items())
            others = [digest for digest in needed if digest not in self._drafts]
            for start in range(0, max(len(drafts), len(others)), _AT_ONCE):
                time.sleep(0.005 * bool(start))  # for whoever waits for the lock
                with self._blobs.lock.held():
                    self._blobs.drop_drafts()
                    if some := drafts[start : start + _AT_ONCE]:
                        self._blobs.admit({draft: digest for digest, draft in some})
                    if not all(map(self._blobs.renew, others[start : start + _AT_ONCE])):
                        return False
        except OSError as error:
            raise self._failure(error) from None
        return True

    def _failure(self, error: OSError) -> StoreError:
        return StoreError(f"Content cannot be saved in {self._blobs.folder}: {error.strerror}.")

    def _holds(self, digest: str, data: bytes) -> bool:
        if not os.access(path := self._blobs.path(digest), os.F_OK):
            return False
        with suppress(FileNotFoundError), open(path, "rb") as blob:
            return blob.read() == data
        return False

    def _reserve(self, size: int) -> None:
        self._room -= size + 4096
        if self._room < 0:
            os.makedirs(self._folder, 0o700, exist_ok=True)
            disk = shutil.disk_usage(self._folder)
            self._room = disk.free - min(self._spared, disk.total // 4) - size
            if self._room < 0:
                raise StoreError(f"The disk that holds {self._blobs.folder} is full, or nearly.")

    def _draft(self, digest: str, data: bytes) -> str:
        self._reserve(len(data))
        descriptor = os.open(path := f"{self._folder}{os.sep}{digest}", _CREATE, 0o666)
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(descriptor, rest) :]
        finally:
            os.close(descriptor)
        return path


@contextmanager
def intake(blobs: Blobs, folder: str, spared: int) -> Iterator[BlobBatch]:
    """`folder` is the caller's alone, and on the blobs' disk. What a crash left there goes."""
    shutil.rmtree(folder, ignore_errors=True)
    try:
        yield BlobBatch(blobs, folder, spared)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
