"""What agents have written at each path, which tells their uncommitted work from the person's."""

import os
import struct
import time

from proxy.change.marks.line_authorship import Authorship, Checksums
from proxy.change.nodes import File
from proxy.store import codec
from proxy.store.database import Database

# A path and everything under it. The paths under a folder sort between these two bounds.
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
        return Authorship(_unpacked(written), _unpacked(touched), files["whole"], files["found"])

    def put(self, path: str, record: Authorship) -> None:
        """Call it inside a transaction."""
        versions = codec.dumps({"whole": record.whole, "found": record.found})
        row = os.fsencode(path), time.time(), _packed(record.written), _packed(record.touched)
        self._db.query("INSERT OR REPLACE INTO authorship VALUES (?, ?, ?, ?, ?)", *row, versions)

    def copy(self, source: str, target: str) -> None:
        """Give a moved file or folder its records. The old ones stay, in case it is moved back."""
        self._db.query(f"DELETE FROM authorship WHERE {_AT_OR_UNDER}", *_bounds(target))
        sql = f"SELECT path, written, touched, versions FROM authorship WHERE {_AT_OR_UNDER}"
        for path, *record in self._db.query(sql, *_bounds(source)):
            moved = os.fsencode(target) + path.removeprefix(os.fsencode(source))
            row = moved, time.time(), *record
            self._db.query("INSERT INTO authorship VALUES (?, ?, ?, ?, ?)", *row)


def forget_authorship(database: Database, before: float) -> None:
    """What agents wrote before that time counts as the person's from now on."""
    with database.transaction(durable=False):
        database.query("DELETE FROM authorship WHERE time < ?", before)


def _bounds(path: str) -> tuple[bytes, bytes, bytes]:
    after_separator = chr(ord(os.sep) + 1)
    return os.fsencode(path), os.fsencode(path + os.sep), os.fsencode(path + after_separator)


def _packed(checksums: Checksums) -> bytes:
    return struct.pack(f"<{len(checksums.values)}I", *checksums.values)


def _unpacked(data: bytes) -> Checksums:
    return Checksums(dict.fromkeys(struct.unpack_from(f"<{len(data) // 4}I", data)))
