"""The checkpoints' share of a prune. They get the room that undoing does not need."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from proxy.change.checkpoints import Checkpoint
from proxy.change.records import OPEN
from proxy.store.checkpoints import Checkpoints
from proxy.store.database import Database
from proxy.store.landings import Landings

Admit = Callable[[float, Callable[[], Iterable[str]]], bool]  # given an age, and the content
_LAST_DECISIONS = f"""
SELECT task, max(CASE WHEN state IN {OPEN} THEN ? ELSE time END) FROM changes
WHERE task GROUP BY task
"""


class Retention:
    def __init__(self, database: Database, checkpoints: Checkpoints) -> None:
        self._db, self._checkpoints = database, checkpoints
        self._reached = defaultdict[str, set[bytes]](set)  # each root's listings that stay
        self._doomed: list[Checkpoint] = []

    def choose(self, now: float, admit: Admit) -> None:
        """Newest first. A task's is as old as its last decision, and new while one is open."""
        decided = dict(self._db.query(_LAST_DECISIONS, now))
        aged = [(now - decided.get(each.task, each.created), each) for each in self._all()]
        for age, checkpoint in sorted(aged, key=lambda pair: pair[0]):
            reached = set(self._reached[checkpoint.root])
            if admit(age, lambda: self._content(checkpoint, reached)):  # noqa: B023
                self._reached[checkpoint.root] = reached
            else:
                self._doomed.append(checkpoint)

    def drop(self) -> set[str]:
        """Returns the content of those that were taken since they were chosen."""
        newer: set[str] = set()
        for root, reached in self._reached.items():
            archive = self._checkpoints.archive(root)
            with archive.lock.held():
                present = [each for each in self._all() if each.root == root]
                doomed = set(self._doomed).intersection(present)
                for checkpoint in set(present) - doomed:
                    newer.update(self._content(checkpoint, reached))
                with self._db.transaction():
                    for checkpoint in doomed:
                        self._checkpoints.drop(checkpoint)
                    archive.listings.keep_only(reached)
                if not reached:
                    archive.cache.drop()
        versions = [each.version for each in self._all() if not each.problem]
        Landings(self._db).forget(min(versions, default=0))
        return newer

    @property
    def dropped(self) -> int:
        return sum(bool(each.id and not each.problem) for each in self._doomed)

    def _all(self) -> list[Checkpoint]:
        return [*self._checkpoints.baselines(), *self._checkpoints.newest_first()]

    def _content(self, checkpoint: Checkpoint, reached: set[bytes]) -> Iterable[str]:
        if checkpoint.rules:
            reached.add(bytes.fromhex(checkpoint.rules))
        listings = self._checkpoints.archive(checkpoint.root).listings
        return listings.reach(bytes.fromhex(checkpoint.tree), reached) if checkpoint.tree else ()
