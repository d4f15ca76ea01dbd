"""Save many files into the blob store as one batch, without blocking other processes for long."""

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

_FILES_PER_LOCK = 5000  # The blob store's lock is held for at most this many files at a time.
# This much of a disk, or a quarter of a small one, stays free so that changes can still be applied.
KEEP_FREE_BYTES = 16 * MB
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


class BlobBatch:
    """Content that is written to temporary files, and then moved into the blob store together.

    The temporary files have a folder of their own, so an interrupted batch leaves nothing behind.
    """

    def __init__(self, blobs: Blobs, folder: str, spared: int) -> None:
        self._blobs, self._folder, self._spared = blobs, folder, spared
        self._drafts: dict[str, str] = {}
        self.already_saved: set[str] = set()
        self._free_bytes = 0

    def keep(self, path: str, leaf: Leaf, data: bytes) -> None:
        """Add the content of a file that a scan has read, unless that content is already saved."""
        if (digest := leaf.content.hex()) in self._drafts or digest in self.already_saved:
            return
        try:
            if self._is_saved(digest, data):
                self.already_saved.add(digest)
            else:
                self._drafts[digest] = self._write_draft(digest, data)
        except OSError as error:
            raise self._failure(error) from None

    def keep_chunks(self, chunks: Iterator[bytes], size: int) -> bytes:
        """Add content that is too large to hold in memory, and return its digest."""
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
        """Move the batch into the blob store, and return True if every `needed` digest is saved.

        Content that the scan did not read may have been pruned since it was saved.
        """
        try:
            flushing.sync(self._drafts.values())
            drafts = list(self._drafts.items())
            others = [digest for digest in needed if digest not in self._drafts]
            for start in range(0, max(len(drafts), len(others)), _FILES_PER_LOCK):
                if start:
                    time.sleep(0.005)  # Let a waiting process take the lock.
                with self._blobs.lock.held():
                    self._blobs.drop_drafts()
                    if some := drafts[start : start + _FILES_PER_LOCK]:
                        self._blobs.rename_into_store({draft: digest for digest, draft in some})
                    if not all(map(self._blobs.renew, others[start : start + _FILES_PER_LOCK])):
                        return False
        except OSError as error:
            raise self._failure(error) from None
        return True

    def _failure(self, error: OSError) -> StoreError:
        return StoreError(f"Content cannot be saved in {self._blobs.folder}: {error.strerror}.")

    def _is_saved(self, digest: str, data: bytes) -> bool:
        if not os.access(path := self._blobs.path(digest), os.F_OK):
            return False
        with suppress(FileNotFoundError), open(path, "rb") as blob:
            return blob.read() == data
        return False

    def _reserve(self, size: int) -> None:
        """Raise `StoreError` unless the disk has space for `size` more bytes and the reserve."""
        self._free_bytes -= size + 4096
        if self._free_bytes < 0:
            os.makedirs(self._folder, 0o700, exist_ok=True)
            disk = shutil.disk_usage(self._folder)
            self._free_bytes = disk.free - min(self._spared, disk.total // 4) - size
            if self._free_bytes < 0:
                raise StoreError(f"The disk that holds {self._blobs.folder} is full, or nearly.")

    def _write_draft(self, digest: str, data: bytes) -> str:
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
def open_blob_batch(blobs: Blobs, folder: str, spared: int) -> Iterator[BlobBatch]:
    """Yield a batch that writes to `folder`, after deleting whatever a crash left there.

    `folder` must belong to the caller alone, and be on the same disk as the blobs. `spared` is the
    number of bytes to leave free on that disk.
    """
    shutil.rmtree(folder, ignore_errors=True)
    try:
        yield BlobBatch(blobs, folder, spared)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
