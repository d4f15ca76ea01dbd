"""Run a prune: delete the saved content and the checkpoints that are too old or do not fit.

The record of each change stays in the history.
"""

import json
import os
import time
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple, Protocol

from proxy.change.records import OPEN, Change
from proxy.store import codec
from proxy.store.authorship import forget_authorship
from proxy.store.blobs import Blobs
from proxy.store.changes import Changes
from proxy.store.checkpoints import Checkpoints
from proxy.store.checks import Checks
from proxy.store.database import Database
from proxy.store.journal import Journal
from proxy.store.prune.checkpoints import CheckpointRetention
from proxy.store.prune.priority import DAY, PruneCandidate, Purpose, SpaceBudget
from proxy.store.reviews import Reviews
from proxy.store.run_directory import HOME

# A recent blob is never deleted, because content is saved shortly before its change is stored.
_UNCLAIMED_SECONDS = 3600
_EDIT_TEXT = "'$.intent.replacements'"
# This selects each change's id, the digest of its large record if it has one, and its age in
# seconds. A change that is still open counts as new.
_AGES = f"SELECT id, shelved, CASE WHEN state IN {OPEN} THEN 0 ELSE ? - time END FROM changes"


class Pruned(NamedTuple):
    """The number of files deleted, the bytes freed and kept, and what was dropped whole."""

    files: int
    freed: int
    kept: int
    checkpoints: int = 0
    workspaces: int = 0


class Folders(Protocol):
    """The workspaces, which share the budget with the saved content. Each is named by its path."""

    sizes: dict[str, int]

    def offer(self, budget: SpaceBudget, oldest: float) -> Iterable[PruneCandidate]: ...

    def pinned(self) -> set[str]: ...

    def drop(self, kept: set[str]) -> list[str]: ...


class _ChangeRetention:
    """The state of all changes during one prune."""

    def __init__(self, db: Database, changes: Changes, budget: SpaceBudget, now: float) -> None:
        self._changes, self._budget = changes, budget
        self._rows = db.query(_AGES, now)
        self.expired = {number for number, _, age in self._rows if age >= DAY}

    def protect_new(self) -> None:
        for number, large_digest, age in self._rows:
            if age < DAY:
                change = self._changes.get(number)
                self._budget.protect(change.root, _purpose(change), _content(change, large_digest))

    def items(self, oldest: float) -> Iterator[PruneCandidate]:
        """Yield the changes that may stay if they fit. `oldest` is an age in seconds."""
        for number, large_digest, age in self._rows:
            if DAY <= age <= oldest:
                change = self._changes.get(number)
                content = _content(change, large_digest)
                size = sum(map(self._budget.size_of, content))
                keep = partial(self._keep_if_fits, number, content)
                yield PruneCandidate(change.root, _purpose(change), age, size, keep)

    def _keep_if_fits(self, number: int, content: set[str]) -> bool:
        if fits := self._budget.take(content):
            self.expired.remove(number)
        return fits


def _content(change: Change, large_digest: str | None = None) -> set[str]:
    return {large_digest or "", *(file.digest for file in change.contents())}


def _purpose(change: Change) -> Purpose:
    if change.state in OPEN:
        return Purpose.WAITING
    if change.can_be_put_back:
        return Purpose.PUT_BACK
    return Purpose.DIFF if change.state == "withdrawn" else Purpose.UNDO


def prune(db: Database, blobs: Blobs, folders: Folders, keep_days: float, keep_size: int) -> Pruned:
    """Delete the least needed content, until the rest is within `keep_days` and `keep_size`.

    Changes, checkpoints, reviews, workspaces and the journal each name the content that they need.
    Content that none of them names is deleted.
    """
    now, load = time.time(), codec.loader(blobs.path, db.damaged, db.newer)
    stores = blobs, db.large_records.blobs
    sizes = {digest: status.st_size for store in stores for digest, status in _list_blobs(store)}
    sizes |= folders.sizes
    applying = {large_digest for (large_digest,) in db.query("SELECT shelved FROM journal")}
    applying.update(*(_content(attempt.change) for attempt in Journal(db, load).attempts()))
    budget = SpaceBudget(sizes, keep_size)
    changes = _ChangeRetention(db, Changes(db, blobs, load), budget, now)
    retention = CheckpointRetention(
        db, Checkpoints(os.path.dirname(db.path), db, blobs, load), budget, now
    )
    changes.protect_new()
    retention.protect_new()
    oldest = keep_days * DAY
    workspaces = [*folders.offer(budget, oldest)]
    budget.fill([*changes.items(oldest), *retention.items(oldest), *workspaces])
    reviews = Reviews(db, blobs, load)
    reviews.forget_viewed(now - DAY)
    kept = budget.kept | retention.drop() | applying | folders.pinned()
    kept.update(file.digest for file in reviews.contents(now - DAY))
    deleted = [digest for store in stores for digest in _delete_unneeded(store, kept, now)]
    _trim_queue(db, sorted(changes.expired))
    Checks(db).drop_outdated()
    forget_authorship(db, now - max(keep_days, 1) * DAY)
    removed = folders.drop(kept)
    freed = sum(sizes.get(name, 0) for name in (*deleted, *removed))
    workspaces_removed = sum(os.path.basename(path) != HOME for path in removed)
    left = sum(sizes.values()) - freed
    return Pruned(len(deleted), freed, left, retention.dropped, workspaces_removed)


def _list_blobs(store: Blobs) -> Iterable[tuple[str, os.stat_result]]:
    with store.lock.held():
        return store.stored().items()


def _delete_unneeded(store: Blobs, kept: set[str], now: float) -> list[str]:
    with store.lock.held():
        deleted = [
            digest
            for digest, status in _list_blobs(store)
            if digest not in kept and status.st_mtime < now - _UNCLAIMED_SECONDS
        ]
        for digest in deleted:
            store.remove(digest)
    return deleted


def _trim_queue(db: Database, expired: list[int]) -> None:
    """Delete the replacement text of expired edits, and the rewrites that are no longer needed.

    An edit's text is file content, so it expires like a blob. A row of `rewrites` records that the
    gate wrote a file, which matters only to an open change that was planned before that write.
    """
    with db.transaction(durable=False) as version:
        db.query(
            f"UPDATE changes SET detail = json_set(detail, {_EDIT_TEXT}, json_array()) "
            f"WHERE id IN (SELECT value FROM json_each(?)) AND state NOT IN {OPEN} "
            f"AND json_array_length(detail, {_EDIT_TEXT})",
            json.dumps(expired),
        )
        db.query(
            "DELETE FROM rewrites WHERE version <= (SELECT coalesce(min(json_extract("
            f"detail, '$.planned')), ?) FROM changes WHERE state IN {OPEN})",
            version,
        )
