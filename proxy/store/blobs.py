"""Save file content as blobs: plain files named by SHA-256, so that each content is kept once."""

import hashlib
import io
import os
import re
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path

from proxy.change.nodes import File
from proxy.store.errors import Busy, StoreError
from proxy.store.locks import Lock
from proxy.system import file_operations, flushing
from proxy.util.errors import Refusal
from proxy.util.units import MB

DIGEST = re.compile("[0-9a-f]{64}")
_current_owner: ContextVar["OwnBlobs | None"] = ContextVar("noting", default=None)


class Blobs:
    """The saved content, by digest. A blob is written whole, and never changed."""

    def __init__(self, home: str) -> None:
        self.folder = os.path.join(home, "blobs")
        self._incoming = os.path.join(home, "incoming")
        self.lock = Lock(os.path.join(home, "blobs.lock"), "saving content")
        for folder in (self.folder, self._incoming):
            os.makedirs(folder, 0o700, exist_ok=True)

    def path(self, digest: str) -> str:
        return f"{self.folder}{os.sep}{digest}"

    def saved(self, file: File) -> File:
        return replace(file, source=self.path(file.digest))

    def save(self, files: Iterable[File]) -> None:
        """Save the files' content. On return, all of it is intact and would survive a power cut."""
        # If a digest occurs twice, prefer the source outside the store, which can repair a damaged
        # blob.
        hashed = sorted((f for f in files if f.hashed), key=self._is_from_outside)
        if not (wanted := {file.digest: file for file in hashed}):
            return
        with self.lock.held():
            try:
                own = _current_owner.get()
                unshared = own.unshared(self, wanted) if own else []
                self._store([file for file in wanted.values() if not self._has_intact(file)])
                if own:
                    own.mark(self, unshared)
            except OSError as error:
                raise StoreError(
                    f"Content cannot be saved in {self.folder}: {error.strerror}. "
                    "Nothing was changed."
                ) from None
            finally:
                with suppress(OSError):
                    self.drop_drafts()

    def delete_leftovers(self) -> None:
        """Delete leftover temporary files, unless another process is saving content."""
        with suppress(Busy, OSError):
            if os.listdir(self._incoming):
                with self.lock.held(wait=False):
                    self.drop_drafts()

    def stored(self) -> dict[str, os.stat_result]:
        """Return the file status of each blob, by digest."""
        with os.scandir(self.folder) as scan:
            return {entry.name: entry.stat() for entry in scan if DIGEST.fullmatch(entry.name)}

    def is_empty(self) -> bool:
        with os.scandir(self.folder) as scan:
            return not any(DIGEST.fullmatch(entry.name) for entry in scan)

    def remove(self, digest: str) -> None:
        os.unlink(self.path(digest))

    def renew(self, digest: str) -> bool:
        """Return True if the blob exists, and touch it so that a concurrent prune keeps it."""
        try:
            os.utime(self.path(digest))
        except FileNotFoundError:
            return False
        return True

    def rename_into_store(self, drafts: dict[str, str]) -> None:
        """Rename synced temporary files to their digests. The caller must hold the lock."""
        # While this marker exists, a blob that looks saved may not be synced yet.
        (unsynced := Path(self._incoming, "unsynced")).touch()
        for draft, digest in drafts.items():
            os.replace(draft, self.path(digest))
        flushing.sync([self.folder])
        unsynced.unlink()

    def _is_from_outside(self, file: File) -> bool:
        return file.source != self.path(file.digest)

    def _has_intact(self, file: File) -> bool:
        if not self.renew(file.digest):
            return False
        with open(self.path(file.digest), "rb") as blob:
            return hashlib.file_digest(blob, "sha256").hexdigest() == file.digest

    def _store(self, files: list[File]) -> None:
        self.drop_drafts()
        if not files:
            return
        drafts = {self._write_draft(file): file.digest for file in files}
        flushing.sync(drafts)
        self.rename_into_store(drafts)

    def drop_drafts(self) -> None:
        """Delete temporary files, such as those of a crashed save.

        The caller must hold the lock.
        """
        if names := os.listdir(self._incoming):
            flushing.sync([self.folder])
        for name in names:
            os.unlink(os.path.join(self._incoming, name))

    def _write_draft(self, file: File) -> str:
        if not self._is_from_outside(file):
            raise Refusal(f"The saved content {file.source!s} is missing or damaged.")
        path, digest = os.path.join(self._incoming, file.digest), hashlib.sha256()
        with _open(file.source) as source, open(path, "wb") as draft:
            while chunk := source.read(MB):
                digest.update(chunk)
                draft.write(chunk)
        if digest.hexdigest() != file.digest:
            raise StoreError(f"{file.source!s} changed while it was being saved. Try again.")
        return path


class OwnBlobs:
    """The blobs that one writer has saved, and that no other writer has saved or renewed.

    A writer that needs a blob sets the blob's time to the present, under the lock, before storing
    the record that names the blob. This class gives its own blobs a time in the past. While a blob
    keeps that time, no other writer can be about to store a record that names the blob.
    """

    def __init__(self) -> None:
        self._times: dict[Blobs, dict[str, int | None]] = {}

    @contextmanager
    def tracking(self) -> Iterator[None]:
        """Count the blobs that this thread saves inside the block as this writer's."""
        token = _current_owner.set(self)
        try:
            yield
        finally:
            _current_owner.reset(token)

    def unshared(self, store: Blobs, digests: Iterable[str]) -> list[str]:
        """Return the digests that are missing or only this writer's. Hold the store's lock."""
        times = self._times.setdefault(store, {})
        return [d for d in digests if _time_of(store.path(d)) in (None, times.get(d))]

    def mark(self, store: Blobs, digests: Iterable[str]) -> None:
        """Mark blobs as this writer's by giving them a time in the past."""
        past = time.time_ns() - 60 * 10**9
        for digest in digests:
            os.utime(store.path(digest), ns=(past, past))
            self._times[store][digest] = _time_of(store.path(digest))

    def delete_all_but(self, needed: Collection[str]) -> None:
        """Delete the blobs that are still only this writer's, except those in `needed`."""
        for store, times in self._times.items():
            with store.lock.held():
                for digest in [digest for digest in times if digest not in needed]:
                    if times.pop(digest) == _time_of(store.path(digest)):
                        store.remove(digest)


def _time_of(path: str) -> int | None:
    try:
        return os.stat(path).st_mtime_ns
    except FileNotFoundError:
        return None


def _open(source: bytes | str) -> io.BufferedIOBase:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    try:
        return open(os.open(source, file_operations.READ_FLAGS), "rb")
    except OSError as error:
        raise StoreError(f"{source} cannot be saved first: {error.strerror}.") from None
