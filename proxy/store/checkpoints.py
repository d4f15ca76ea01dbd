"""Store each root's checkpoints, and the baseline from which outside changes are counted."""

import os
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property

from proxy.change.checkpoints import Checkpoint
from proxy.change.trees import Dir, Tree
from proxy.store import codec
from proxy.store.blob_batch import KEEP_FREE_BYTES, BlobBatch, open_blob_batch
from proxy.store.blobs import Blobs
from proxy.store.database import LARGEST_ID, Database
from proxy.store.errors import state_folder_error
from proxy.store.locks import Lock
from proxy.store.saved_trees import SavedTrees, root_key
from proxy.store.scan_cache import ScanCache
from proxy.util.errors import Refusal


class RootArchive:
    """The saved trees and scan caches of one root. Hold `lock` to scan or prune the root."""

    def __init__(self, folder: str, database: Database, blobs: Blobs, root: str) -> None:
        self._stem, self._blobs = os.path.join(folder, root_key(root).hex()), blobs
        self.trees = SavedTrees(database, root)
        self.cache = ScanCache(f"{self._stem}.scan")
        self.extras_cache = ScanCache(f"{self._stem}.extras")
        self.lock = Lock(f"{self._stem}.lock", f"taking a checkpoint of {root}")

    def open_batch(self, spared: int = KEEP_FREE_BYTES) -> AbstractContextManager[BlobBatch]:
        """Open a batch for saving the root's content, leaving `spared` bytes of the disk free."""
        return open_blob_batch(self._blobs, f"{self._stem}.incoming", spared)

    def extras(self, checkpoint: Checkpoint) -> Dir | None:
        """Return the checkpoint's tree of ignored paths and git history, if it has one."""
        if not checkpoint.extras:
            return None
        return self.trees.branch(checkpoint.mode, bytes.fromhex(checkpoint.extras))

    def tree(self, checkpoint: Checkpoint) -> Tree:
        top = self.trees.branch(checkpoint.mode, bytes.fromhex(checkpoint.tree))
        rules = self.trees.rules(bytes.fromhex(checkpoint.rules))
        return Tree(top if checkpoint.mode else None, rules)


class Checkpoints:
    def __init__(self, home: str, database: Database, blobs: Blobs, load: codec.Load) -> None:
        self._home, self._db, self._blobs, self._load = home, database, blobs, load
        self._archives: dict[str, RootArchive] = {}

    def archive(self, root: str) -> RootArchive:
        archive = self._archives.get(root) or RootArchive(self._folder, self._db, self._blobs, root)
        return self._archives.setdefault(root, archive)

    def add(self, checkpoint: Checkpoint) -> Checkpoint:
        with self._db.transaction():
            number = self._db.insert(
                "INSERT INTO checkpoints VALUES (NULL, ?, ?, ?)",
                *(os.fsencode(checkpoint.root), checkpoint.task, codec.dumps(checkpoint)),
            )
        return replace(checkpoint, id=number)

    def get(self, number: int) -> Checkpoint:
        if not (found := self._select("id = ?", number) if 0 < number <= LARGEST_ID else []):
            raise Refusal(f"There is no checkpoint {number}. See `writegate checkpoints`.")
        return found[0]

    def newest_first(self) -> list[Checkpoint]:
        """Return all checkpoints, including the records of those that could not be taken."""
        return self._select("true ORDER BY id DESC")

    def latest(self, root: str) -> Checkpoint | None:
        return next(
            iter(self._select("root = ? ORDER BY id DESC LIMIT 1", os.fsencode(root))), None
        )

    def of_task(self, task: int) -> dict[str, Checkpoint]:
        """Return the task's first checkpoint in each root."""
        found = self._select("task = ? ORDER BY id DESC", task) if task <= LARGEST_ID else []
        return {checkpoint.root: checkpoint for checkpoint in found}

    def drop(self, checkpoint: Checkpoint) -> None:
        """Delete a checkpoint. A checkpoint with no id is its root's baseline."""
        with self._db.transaction():
            if checkpoint.id:
                self._db.query("DELETE FROM checkpoints WHERE id = ?", checkpoint.id)
            else:
                self._db.query("DELETE FROM baselines WHERE root = ?", os.fsencode(checkpoint.root))

    def baseline(self, root: str) -> Checkpoint | None:
        rows = self._db.query("SELECT record FROM baselines WHERE root = ?", os.fsencode(root))
        return self._load(rows[0][0], Checkpoint) if rows else None

    def baselines(self) -> list[Checkpoint]:
        rows = self._db.query("SELECT record FROM baselines")
        return [self._load(record, Checkpoint) for (record,) in rows]

    def set_baseline(self, state: Checkpoint) -> None:
        record = codec.dumps(replace(state, id=0))
        with self._db.transaction():
            sql = "INSERT OR REPLACE INTO baselines VALUES (?, ?)"
            self._db.query(sql, os.fsencode(state.root), record)

    @cached_property
    def _folder(self) -> str:
        try:
            os.makedirs(folder := os.path.join(self._home, "scans"), 0o700, exist_ok=True)
        except OSError as error:
            raise state_folder_error(error) from None
        return folder

    def _select(self, where: str, *values: object) -> list[Checkpoint]:
        rows = self._db.query(f"SELECT id, record FROM checkpoints WHERE {where}", *values)
        return [replace(self._load(record, Checkpoint), id=number) for number, record in rows]
