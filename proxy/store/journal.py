"""Record each change before it is applied, so that a crash in the middle can be recovered from."""

from dataclasses import dataclass

from proxy.change.kinds import Kind
from proxy.change.landings import BranchMove
from proxy.change.records import Change
from proxy.store import codec
from proxy.store.database import Database


@dataclass(frozen=True)
class Attempt:
    """One try at applying a change, with all that another process needs to finish it."""

    token: str  # The name of each of the attempt's temporary files contains this token.
    change: Change
    mounts: list[str]  # The change writes under these mount points.
    inodes: dict[str, int]  # These are the inodes of the paths that the change moves.
    recorded: bool = False  # If True, the history has the change, and only temporary files remain.
    # This says why the attempt can be neither finished nor rolled back for now.
    postponed: str = ""
    move: BranchMove | None = None  # The branch and the index move together with the files.

    @property
    def only_moves_branch(self) -> bool:
        """Return True if the change is an empty set, as when approved work is landed later."""
        return self.change.kind == Kind.SET and not self.change.covers


class Journal:
    """The attempts that have begun and are not yet cleaned up."""

    def __init__(self, database: Database, load: codec.Load) -> None:
        self._db, self._load = database, load

    def begin(self, attempt: Attempt) -> None:
        moves = [attempt.move] if attempt.move else []
        record = codec.dumps([attempt.change, attempt.mounts, attempt.inodes, *moves])
        large_digest = self._db.large_records.put(record)
        with self._db.transaction():
            sql = "INSERT INTO journal VALUES (?, 0, '', ?, ?)"
            self._db.query(sql, attempt.token, large_digest, "" if large_digest else record)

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
        """Return True if a change is being applied, or the process applying it has just died."""
        return bool(self._db.query("SELECT 1 FROM journal WHERE postponed = ''"))

    def is_empty(self) -> bool:
        return not self._db.query("SELECT 1 FROM journal")

    def is_recorded(self, token: str) -> bool:
        return bool(self._db.query("SELECT 1 FROM journal WHERE token = ? AND recorded", token))

    def attempts(self) -> list[Attempt]:
        found = []
        for token, recorded, cause, large_digest, record in self._db.query("SELECT * FROM journal"):
            record = (large_digest and self._db.large_records.get(large_digest)) or record
            change, mounts, inodes, *moves = self._load(record, list)
            cause = cause and self._load(cause, str)
            found.append(Attempt(token, change, mounts, inodes, bool(recorded), cause, *moves))
        return found
