"""Record the order in which changes reached the disk.

The `changes` table cannot give this order, because a change's row is updated when it is undone.
"""

from proxy.store.database import Database
from proxy.store.saved_trees import root_key


class ApplyLog:
    def __init__(self, database: Database) -> None:
        self._db = database

    def record(self, change: int, found_in: str = "") -> None:
        """Log a change. For an outside change, `found_in` is the root whose scan found it."""
        with self._db.transaction() as version:
            root = root_key(found_in) if found_in else None
            self._db.query("INSERT INTO landings VALUES (?, ?, ?)", version, change, root)

    def since(self, version: int, but_found_in: str = "") -> list[int]:
        """Return the changes logged after `version`, except those found by scanning one root."""
        sql = "SELECT change FROM landings WHERE version > ? AND root IS NOT ?"
        return self._numbers(sql, version, root_key(but_found_in))

    def found_since(self, version: int) -> list[int]:
        """Return only the outside changes that were logged after `version`."""
        return self._numbers(
            "SELECT change FROM landings WHERE version > ? AND root NOT NULL", version
        )

    def forget(self, up_to: int) -> None:
        """Delete the log up to and including the store version `up_to`."""
        with self._db.transaction(durable=False):
            self._db.query("DELETE FROM landings WHERE version <= ?", up_to)

    def _numbers(self, sql: str, *values: object) -> list[int]:
        return [number for (number,) in self._db.query(f"{sql} ORDER BY version, rowid", *values)]
