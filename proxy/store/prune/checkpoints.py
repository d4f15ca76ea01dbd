"""The checkpoints' share of a prune."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

from proxy.change.checkpoints import Checkpoint, CheckpointReason
from proxy.change.records import OPEN
from proxy.store.apply_log import ApplyLog
from proxy.store.checkpoints import Checkpoints
from proxy.store.database import Database
from proxy.store.prune.priority import DAY, PruneCandidate, Purpose, SpaceBudget

_LAST_DECISIONS = f"""
SELECT task, max(CASE WHEN state IN {OPEN} THEN ? ELSE time END) FROM changes
WHERE task GROUP BY task
"""


class Retention:
    def __init__(
        self, database: Database, checkpoints: Checkpoints, room: SpaceBudget, now: float
    ) -> None:
        self._db, self._checkpoints, self._room = database, checkpoints, room
        # A task's checkpoint is as old as the task's last decision, and new while one is open.
        decided = dict(database.query(_LAST_DECISIONS, now))
        self._ages = {each: now - decided.get(each.task, each.created) for each in self._all()}
        self._doomed = {each for each, age in self._ages.items() if age >= DAY}
        # These are each root's listings that stay.
        self._reached: dict[str, set[bytes]] = {each.root: set() for each in self._ages}

    def protect_new(self) -> None:
        for checkpoint in self._ages.keys() - self._doomed:
            content = self._content(checkpoint, self._reached[checkpoint.root])
            self._room.protect(checkpoint.root, _purpose(checkpoint), content)

    def items(self, oldest: float) -> Iterator[PruneCandidate]:
        """The checkpoints that may stay if there is room. `oldest` is an age in seconds."""
        known_sizes = defaultdict[str, dict[bytes, int]](dict)
        for checkpoint, age in self._ages.items():
            if DAY <= age <= oldest:
                size = self._size(checkpoint, known_sizes[checkpoint.root])
                keep = partial(self._keep_if_fits, checkpoint)
                yield PruneCandidate(checkpoint.root, _purpose(checkpoint), age, size, keep)

    def drop(self) -> set[str]:
        """Returns the content of those that were taken since they were chosen."""
        newer: set[str] = set()
        for root, reached in self._reached.items():
            archive = self._checkpoints.archive(root)
            with archive.lock.held():
                present = [each for each in self._all() if each.root == root]
                doomed = self._doomed.intersection(present)
                for checkpoint in set(present) - doomed:
                    newer.update(self._content(checkpoint, reached))
                with self._db.transaction():
                    for checkpoint in doomed:
                        self._checkpoints.drop(checkpoint)
                    archive.listings.keep_only(reached)
                if not reached:
                    archive.cache.drop()
                    archive.extras_cache.drop()
        versions = [each.version for each in self._all() if not each.problem]
        ApplyLog(self._db).forget(min(versions, default=0))
        return newer

    @property
    def dropped(self) -> int:
        return sum(bool(each.id and not each.problem) for each in self._doomed)

    def _size(self, checkpoint: Checkpoint, known: dict[bytes, int]) -> int:
        listings = self._checkpoints.archive(checkpoint.root).listings
        return sum(listings.size(top, self._room.size_of, known) for top in _tops(checkpoint))

    def _keep_if_fits(self, checkpoint: Checkpoint) -> bool:
        reached = set(self._reached[checkpoint.root])
        if fits := self._room.take(self._content(checkpoint, reached)):
            self._reached[checkpoint.root] = reached
            self._doomed.remove(checkpoint)
        return fits

    def _all(self) -> list[Checkpoint]:
        return [*self._checkpoints.baselines(), *self._checkpoints.newest_first()]

    def _content(self, checkpoint: Checkpoint, reached: set[bytes]) -> Iterable[str]:
        if checkpoint.rules:
            reached.add(bytes.fromhex(checkpoint.rules))
        listings = self._checkpoints.archive(checkpoint.root).listings
        return (digest for top in _tops(checkpoint) for digest in listings.reach(top, reached))


def _tops(checkpoint: Checkpoint) -> list[bytes]:
    return [bytes.fromhex(tree) for tree in (checkpoint.tree, checkpoint.extras) if tree]


def _purpose(checkpoint: Checkpoint) -> Purpose:
    """A baseline has no id, and nobody asked for it, whatever its occasion says."""
    if checkpoint.id and checkpoint.occasion == CheckpointReason.ASKED:
        return Purpose.ASKED_CHECKPOINT
    return Purpose.AUTOMATIC_CHECKPOINT
