"""Keeping saved content within its bounds. The history itself stays."""

import json
import os
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from proxy.change.records import OPEN, Change
from proxy.store import codec
from proxy.store.blobs import Blobs
from proxy.store.changes import Changes
from proxy.store.checkpoints import Checkpoints
from proxy.store.checks import Checks
from proxy.store.database import Database
from proxy.store.journal import Journal
from proxy.store.retention import Retention
from proxy.store.reviews import Reviews

DAY = 24 * 3600
_UNCLAIMED_SECONDS = 3600  # content is saved a moment before its change is stored
_EDIT_TEXT = "'$.intent.replacements'"
# What is still open counts as new.
_NEWEST_FIRST = f"""
SELECT id, shelved, CASE WHEN state IN {OPEN} THEN 0 ELSE ? - time END AS age FROM changes
WHERE (state NOT IN ('pending', 'rejected', 'withdrawn')) = ? ORDER BY age
"""


class Pruned(NamedTuple):
    files: int
    freed: int
    kept: int
    checkpoints: int = 0


class _Room:
    """The limits, filled by the most needed first. What is under a day old always gets in."""

    def __init__(self, sizes: dict[str, int], keep_days: float, keep_size: int) -> None:
        self._sizes, self._days, self._left = sizes, keep_days, keep_size
        self.kept: set[str] = set()

    def admit(self, age: float, content: Callable[[], Iterable[str]]) -> bool:
        if age >= DAY and (age > self._days * DAY or self._left < 0):
            return False
        more = set(content()) - self.kept
        self._left -= sum(self._sizes.get(digest, 0) for digest in more)
        if admitted := age < DAY or self._left >= 0:
            self.kept |= more
        return admitted


def prune(db: Database, blobs: Blobs, keep_days: float, keep_size: int) -> Pruned:
    """Drop the content of the least needed changes, until the rest is young and small enough.

    Each owner of content names what it needs. What none of them names goes.
    """
    now, load = time.time(), codec.loader(blobs.path, db.damaged, db.newer)
    changes, stores = Changes(db, blobs, load), (blobs, db.shelf.blobs)
    sizes = {digest: status.st_size for store in stores for digest, status in _stored(store)}

    def needs(change: Change, shelved: str | None) -> set[str]:
        return sizes.keys() & {shelved or "", *(file.digest for file in change.contents())}

    applying = {shelved for (shelved,) in db.query("SELECT shelved FROM journal")}
    applying.update(*(needs(attempt.change, None) for attempt in Journal(db, load).attempts()))
    room, expired = _Room(sizes, keep_days, keep_size), []

    def admit(written: bool) -> None:
        for number, shelved, age in db.query(_NEWEST_FIRST, now, written):
            if not room.admit(age, lambda: needs(changes.get(number), shelved)):  # noqa: B023
                expired.append(number)

    # What was never written must not crowd out anyone's only copy.
    retention = Retention(db, Checkpoints(os.path.dirname(db.path), db, blobs, load))
    admit(written=True)
    retention.choose(now, room.admit)
    admit(written=False)
    reviews = Reviews(db, blobs, load)
    reviews.forget_viewed(now - DAY)
    kept = room.kept | retention.drop() | applying
    kept.update(file.digest for file in reviews.contents(now - DAY))
    doomed = [digest for store in stores for digest in _sweep(store, kept, now)]
    _trim_queue(db, expired)
    Checks(db).drop_outdated()
    freed = sum(sizes.get(digest, 0) for digest in doomed)
    return Pruned(len(doomed), freed, sum(sizes.values()) - freed, retention.dropped)


def _stored(store: Blobs) -> Iterable[tuple[str, os.stat_result]]:
    with store.lock.held():
        return store.stored().items()


def _sweep(store: Blobs, kept: set[str], now: float) -> list[str]:
    with store.lock.held():
        doomed = [
            digest
            for digest, status in _stored(store)
            if digest not in kept and status.st_mtime < now - _UNCLAIMED_SECONDS
        ]
        for digest in doomed:
            store.remove(digest)
    return doomed


def _trim_queue(db: Database, expired: list[int]) -> None:
    """An edit's text is content too. A rewrite matters only to a change planned before it."""
    with db.transaction(durable=False) as version:
        db.query(
            f"UPDATE changes SET detail = json_set(detail, {_EDIT_TEXT}, json_array()) "
            "WHERE id IN (SELECT value FROM json_each(?)) "
            f"AND json_array_length(detail, {_EDIT_TEXT})",
            json.dumps(expired),
        )
        db.query(
            "DELETE FROM rewrites WHERE version <= (SELECT coalesce(min(json_extract("
            f"detail, '$.planned')), ?) FROM changes WHERE state IN {OPEN})",
            version,
        )
