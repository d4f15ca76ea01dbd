"""How the `check` command last fared on each set."""

from typing import NamedTuple

from proxy.store.database import Database

_PENDING = "SELECT id FROM changes WHERE state = 'pending'"


class Check(NamedTuple):
    """One finished check. `subject` stands for the command and the exact changes that it tried."""

    subject: str
    status: int
    seconds: float

    @property
    def passed(self) -> bool:
        return self.status == 0


class Checks:
    """A set is known by its first change."""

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
