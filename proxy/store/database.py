"""Open the SQLite database that all proxies and consoles share, and run its transactions.

docs/internals/store.md describes the database.
"""

import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from proxy.store.errors import Busy, StoreError
from proxy.store.large_records import LargeRecords
from proxy.store.locks import Lock
from proxy.store.schema import APPLICATION_ID, FORMAT_VERSION, SCHEMA
from proxy.system import flushing
from proxy.util.units import KB, MB

BUSY_SECONDS = 15
LARGEST_ID = 2**63 - 1

_CREATE_SCRIPT = f"""
{SCHEMA}
INSERT INTO clock VALUES (0);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
PRAGMA journal_mode = WAL;
"""
# On macOS, a plain fsync does not flush the drive's own cache.
_SETTINGS = f"PRAGMA fullfsync = ON; PRAGMA journal_size_limit = {16 * MB};"


class Database:
    """The queue's database file, with one connection for each thread."""

    def __init__(self, home: str, *, has_content: bool) -> None:
        """Open, create or upgrade the database.

        `has_content` is True if saved content shows that this state folder has had a queue.
        """
        self.path = os.path.join(home, "queue.db")
        self._threads = threading.local()
        self.large_records = LargeRecords(home)
        if not os.path.exists(self.path):
            self._create(has_content)
        self._identity = os.stat(self.path)
        self._write_lock = Lock(f"{self.path}.writing", "writing to the queue")
        if self.value("PRAGMA application_id") != APPLICATION_ID:
            raise self.damaged("it is empty, or not Writegate's")
        self.backup = self._upgrade() if self._check_format() < FORMAT_VERSION else None

    def version(self) -> int:
        """Return a counter that transactions raise, which is a cheap way to detect changes."""
        return self.value("SELECT version FROM clock")

    def value(self, sql: str, *values: object) -> int:
        """Run a query that returns exactly one integer."""
        match self.query(sql, *values):
            case [(int(found),)]:
                return found
        raise self.damaged("a number is missing")

    def query(self, sql: str, *values: object) -> list[Any]:
        try:
            return self._connection().execute(sql, values).fetchall()
        # SQLite's message quotes a damaged schema, which may not be valid UTF-8.
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise self._explain(error) from None

    @contextmanager
    def transaction(self, *, durable: bool = True, quiet: bool = False) -> Iterator[int]:
        """Run a transaction, and yield the new version. A nested transaction joins the outer one.

        A transaction that is not `durable` is not synced to disk. A `quiet` transaction leaves the
        version unchanged, so processes that poll the version do not notice it.
        """
        if hasattr(self._threads, "connection") and self._connection().in_transaction:
            yield self.version()
            return
        self._check_in_place()
        self.query(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        self.query("BEGIN IMMEDIATE")
        try:
            # A newer Writegate may have upgraded the file since it was opened.
            self._check_format()
            # SQLite checkpoints at the end of a commit, once its own lock is free again. Before
            # 3.51.3, a write at that instant can cost a committed transaction: the WAL-reset bug.
            with self._write_lock.held():
                if not quiet:
                    self.query("UPDATE clock SET version = version + 1")
                yield self.version()
                self.query("COMMIT")
        finally:
            with suppress(sqlite3.Error):
                self._connection().rollback()

    def insert(self, sql: str, *values: object) -> int:
        """Run an INSERT, and return the new row's id."""
        self.query(sql, *values)
        return self.value("SELECT last_insert_rowid()")

    def check_integrity(self) -> None:
        if (found := self.query("PRAGMA quick_check(1)")[0][0]) != "ok":
            raise self.damaged(found.splitlines()[-1])

    def damaged(self, cause: object) -> StoreError:
        return StoreError(
            f"The queue {self.path} is damaged ({cause}), and was left as it is. Restore it from "
            "a backup, or move the state folder away to start afresh. Saved files are in blobs/."
        )

    def newer(self, unknown: object) -> StoreError:
        """Return the error for a record that a newer Writegate wrote."""
        return StoreError(
            f"{self.path} holds a record from a newer Writegate (this one knows no "
            f"{str(unknown)[:60]!r}). Upgrade Writegate. Nothing was changed."
        )

    def _upgrade(self) -> str | None:
        from proxy.store import migration

        self._connection().close()  # The migration needs to hold the only connection.
        del self._threads.connection
        with Lock(f"{self.path}.lock", "upgrading the queue").held():
            try:
                return migration.upgrade(self.path)
            except sqlite3.Error as error:
                raise self._explain(error) from None
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise self.damaged(f"a record does not parse: {error}") from None

    def _check_format(self) -> int:
        if (found := self.value("PRAGMA user_version")) > FORMAT_VERSION:
            raise StoreError(
                f"{self.path} is in format {found}, from a newer Writegate; this one reads "
                f"format {FORMAT_VERSION}. Upgrade Writegate. Nothing was changed."
            )
        return found

    def _check_in_place(self) -> None:
        """Raise if the file was removed or replaced.

        SQLite would otherwise keep writing to a file that no other process can find.
        """
        with suppress(OSError):
            if os.path.samestat(os.stat(self.path), self._identity):
                return
        raise StoreError(f"The queue {self.path} was removed or replaced. Restart Writegate.")

    def _connection(self) -> sqlite3.Connection:
        if not hasattr(self._threads, "connection"):
            self._check_in_place()
            opened = sqlite3.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None)
            opened.executescript(_SETTINGS)
            self._threads.connection = opened
        connection: sqlite3.Connection = self._threads.connection
        return connection

    def _create(self, has_content: bool) -> None:
        # The database is built under another name and then renamed, so a queue with no schema is
        # always a damaged queue.
        home, draft = os.path.dirname(self.path), f"{self.path}.new"
        with Lock(f"{self.path}.lock", "creating the queue").held():
            if os.path.exists(self.path):
                return
            # A new queue would adopt the old queue's write-ahead log, and prune all the old queue's
            # content.
            if has_content or os.path.lexists(self.path) or os.path.exists(f"{self.path}-wal"):
                raise StoreError(
                    f"The queue {self.path} is missing, but the rest of its state folder is not. "
                    "Restore it from a backup, or move the state folder away to start afresh."
                )
            for leftover in ("", "-journal", "-wal", "-shm"):
                Path(draft + leftover).unlink(missing_ok=True)
            try:
                with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
                    connection.executescript(f"PRAGMA synchronous = OFF; {_CREATE_SCRIPT}")
            except sqlite3.Error as error:
                raise self._explain(error) from None
            flushing.sync([draft])
            os.rename(draft, self.path)
            flushing.sync([home, os.path.dirname(home)])

    def _explain(self, error: Exception) -> StoreError:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return Busy(
                f"The queue {self.path} is locked: another program has held it for "
                f"{BUSY_SECONDS:g} s. Close that program and try again."
            )
        if isinstance(error, sqlite3.DataError):
            return StoreError(f"The change is too large for the queue: {error}.")
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            return self.damaged(error)
        if code == sqlite3.SQLITE_FULL or self._disk_is_full():
            return StoreError(f"The disk that holds {self.path} is full. Free some space there.")
        return StoreError(f"The queue {self.path} cannot be used: {error}.")

    def _disk_is_full(self) -> bool:
        """Check the free space, because SQLite reports only "disk I/O error" when it has no space
        for its shared memory.
        """
        with suppress(OSError):
            return shutil.disk_usage(os.path.dirname(self.path)).free < 64 * KB
        return False
