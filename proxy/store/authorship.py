"""Record what agents wrote at each path, to tell their uncommitted work from the user's."""

import os
import struct
import time

from proxy.change.marks.line_authorship import Authorship, Checksums
from proxy.change.nodes import File
from proxy.store import codec
from proxy.store.database import Database

# This matches a path and everything under it. The paths under a folder sort between two bounds.
_AT_OR_UNDER = "(path = ?1 OR (path > ?2 AND path < ?3))"


class Authorships:
    """One record for each path that an agent has changed through the gate."""

    def __init__(self, database: Database, load: codec.Load) -> None:
        self._db, self._load = database, load

    def get(self, path: str) -> Authorship:
        sql = "SELECT written, touched, versions FROM authorship WHERE path = ?"
        if not (rows := self._db.query(sql, os.fsencode(path))):
            return Authorship()
        written, touched, versions = rows[0]
        files: dict[str, File | None] = self._load(versions, dict)
        return Authorship(_unpack(written), _unpack(touched), files["whole"], files["found"])

    def put(self, path: str, record: Authorship) -> None:
        """Store the record for `path`. The caller must be inside a transaction."""
        versions = codec.dumps({"whole": record.whole, "found": record.found})
        row = os.fsencode(path), time.time(), _pack(record.written), _pack(record.touched)
        self._db.query("INSERT OR REPLACE INTO authorship VALUES (?, ?, ?, ?, ?)", *row, versions)

    def copy(self, source: str, target: str) -> None:
        """Copy the records of a moved file or folder.

        The old records stay, in case it is moved back.
        """
        self._db.query(f"DELETE FROM authorship WHERE {_AT_OR_UNDER}", *_bounds(target))
        sql = f"SELECT path, written, touched, versions FROM authorship WHERE {_AT_OR_UNDER}"
        for path, *record in self._db.query(sql, *_bounds(source)):
            moved = os.fsencode(target) + path.removeprefix(os.fsencode(source))
            row = moved, time.time(), *record
            self._db.query("INSERT INTO authorship VALUES (?, ?, ?, ?, ?)", *row)


def forget_authorship(database: Database, before: float) -> None:
    """Delete the records older than `before`. That work counts as the user's from now on."""
    with database.transaction(durable=False):
        database.query("DELETE FROM authorship WHERE time < ?", before)


def _bounds(path: str) -> tuple[bytes, bytes, bytes]:
    after_separator = chr(ord(os.sep) + 1)
    return os.fsencode(path), os.fsencode(path + os.sep), os.fsencode(path + after_separator)


def _pack(checksums: Checksums) -> bytes:
    return struct.pack(f"<{len(checksums.values)}I", *checksums.values)


def _unpack(data: bytes) -> Checksums:
    return Checksums(dict.fromkeys(struct.unpack_from(f"<{len(data) // 4}I", data)))
