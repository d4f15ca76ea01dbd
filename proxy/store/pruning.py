"""Keeping saved content within its bounds. The history itself stays."""

import json
import os
import time
from collections.abc import Iterable
from typing import NamedTuple

from proxy.change.records import OPEN, Change
from proxy.store import codec
from proxy.store.blobs import Blobs
from proxy.store.changes import Changes
from proxy.store.database import Database
from proxy.store.journal import Journal

DAY = 24 * 3600
_UNCLAIMED_SECONDS = 3600  # content is saved a moment before its change is stored
_EDIT_TEXT = "'$.intent.replacements'"
# What is still open counts as new. What was never written must not crowd out anyone's only copy.
_MOST_NEEDED_FIRST = f"""
SELECT id, shelved, CASE WHEN state IN {OPEN} THEN 0 ELSE ? - time END AS age FROM changes
ORDER BY state IN ('pending', 'rejected', 'withdrawn'), age
"""


class Pruned(NamedTuple):
    files: int
    freed: int
    kept: int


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
    kept, total, expired = set[str](), 0, []
    for number, shelved, age in db.query(_MOST_NEEDED_FIRST, now):
        if age < DAY or (age <= keep_days * DAY and total <= keep_size):
            more = needs(changes.get(number), shelved) - kept
            total += sum(sizes[digest] for digest in more)
            if age < DAY or total <= keep_size:
                kept |= more
                continue
        expired.append(number)
    doomed = [digest for store in stores for digest in _sweep(store, kept | applying, now)]
    _trim_queue(db, expired)
    freed = sum(sizes.get(digest, 0) for digest in doomed)
    return Pruned(len(doomed), freed, sum(sizes.values()) - freed)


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
