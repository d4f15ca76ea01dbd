"""Store the latest result of the `check` command for each set of changes."""

from typing import NamedTuple

from proxy.store.database import Database

_PENDING = "SELECT id FROM changes WHERE state = 'pending'"


class Check(NamedTuple):
    """One finished check. `subject` identifies the command and the exact changes that it tested."""

    subject: str
    status: int
    seconds: float

    @property
    def passed(self) -> bool:
        return self.status == 0


class Checks:
    """The stored check results, keyed by the id of each set's first change."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def put(self, first: int, check: Check, output: bytes) -> None:
        with self._db.transaction(durable=False):
            self.drop_outdated()
            self._db.query("REPLACE INTO checks VALUES (?, ?, ?, ?, ?)", first, *check, output)

    def drop_outdated(self) -> None:
        with self._db.transaction(durable=False):
            self._db.query(f"DELETE FROM checks WHERE change NOT IN ({_PENDING})")

    def all(self) -> dict[int, Check]:
        rows = self._db.query("SELECT change, subject, status, seconds FROM checks")
        return {first: Check(*rest) for first, *rest in rows}

    def output(self, first: int) -> bytes:
        rows = self._db.query("SELECT output FROM checks WHERE change = ?", first)
        return bytes(rows[0][0]) if rows else b""
