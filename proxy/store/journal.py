"""The change that is being applied right now, written down first in case of a crash."""

from dataclasses import dataclass

from proxy.change.records import Change
from proxy.store import codec
from proxy.store.database import Database


@dataclass(frozen=True)
class Attempt:
    """One try at applying a change, with all that another process needs to finish it."""

    token: str  # part of the name of each of its temporary files
    change: Change
    mounts: list[str]  # the mount points that it writes under
    inodes: dict[str, int]  # of what it moves
    recorded: bool = False  # the history has it, and only temporary files remain
    postponed: str = ""  # why it can be neither finished nor taken back for now


class Journal:
    """The attempts that have begun and are not yet cleaned up."""

    def __init__(self, database: Database, load: codec.Load) -> None:
        self._db, self._load = database, load

    def begin(self, attempt: Attempt) -> None:
        record = codec.dumps([attempt.change, attempt.mounts, attempt.inodes])
        shelved = self._db.shelf.put(record)
        with self._db.transaction():
            sql = "INSERT INTO journal VALUES (?, 0, '', ?, ?)"
            self._db.query(sql, attempt.token, shelved, "" if shelved else record)

    def mark_recorded(self, token: str) -> None:
        with self._db.transaction():
            self._db.query("UPDATE journal SET recorded = 1 WHERE token = ?", token)

    def postpone(self, token: str, cause: str) -> None:
        with self._db.transaction(durable=False):
            sql = "UPDATE journal SET postponed = ? WHERE token = ?"
            self._db.query(sql, codec.dumps(cause), token)

    def end(self, token: str, *, durable: bool = True) -> None:
        with self._db.transaction(durable=durable):
            self._db.query("DELETE FROM journal WHERE token = ?", token)

    def busy(self) -> bool:
        """Whether a change is being applied, or its process has just died."""
        return bool(self._db.query("SELECT 1 FROM journal WHERE postponed = ''"))

    def is_empty(self) -> bool:
        return not self._db.query("SELECT 1 FROM journal")

    def is_recorded(self, token: str) -> bool:
        return bool(self._db.query("SELECT 1 FROM journal WHERE token = ? AND recorded", token))

    def attempts(self) -> list[Attempt]:
        found = []
        for token, recorded, cause, shelved, record in self._db.query("SELECT * FROM journal"):
            record = (shelved and self._db.shelf.get(shelved)) or record
            change, mounts, inodes = self._load(record, list)
            cause = cause and self._load(cause, str)
            found.append(Attempt(token, change, mounts, inodes, bool(recorded), cause))
        return found
