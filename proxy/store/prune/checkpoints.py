"""Choose which checkpoints a prune keeps, and delete the others."""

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


class CheckpointRetention:
    """The state of all checkpoints and baselines during one prune."""

    def __init__(
        self, database: Database, checkpoints: Checkpoints, budget: SpaceBudget, now: float
    ) -> None:
        self._db, self._checkpoints, self._budget = database, checkpoints, budget
        # A task's checkpoint is as old as the task's last decision. While the task has an open
        # change, the checkpoint counts as new.
        decided = dict(database.query(_LAST_DECISIONS, now))
        self._ages = {each: now - decided.get(each.task, each.created) for each in self._all()}
        self._to_delete = {each for each, age in self._ages.items() if age >= DAY}
        # These are the digests of the folder listings to keep, for each root.
        self._reached: dict[str, set[bytes]] = {each.root: set() for each in self._ages}

    def protect_new(self) -> None:
        """Keep the checkpoints that are less than a day old, whether or not they fit."""
        for checkpoint in self._ages.keys() - self._to_delete:
            content = self._content(checkpoint, self._reached[checkpoint.root])
            self._budget.protect(checkpoint.root, _purpose(checkpoint), content)

    def items(self, oldest: float) -> Iterator[PruneCandidate]:
        """Yield the checkpoints that may stay if they fit. `oldest` is an age in seconds."""
        known_sizes = defaultdict[str, dict[bytes, int]](dict)
        for checkpoint, age in self._ages.items():
            if DAY <= age <= oldest:
                size = self._size(checkpoint, known_sizes[checkpoint.root])
                keep = partial(self._keep_if_fits, checkpoint)
                yield PruneCandidate(checkpoint.root, _purpose(checkpoint), age, size, keep)

    def drop(self) -> set[str]:
        """Delete the checkpoints that were not kept.

        Return the content digests of checkpoints that were taken after this prune made its choice.
        """
        newer: set[str] = set()
        for root, reached in self._reached.items():
            archive = self._checkpoints.archive(root)
            with archive.lock.held():
                present = [each for each in self._all() if each.root == root]
                to_delete = self._to_delete.intersection(present)
                for checkpoint in set(present) - to_delete:
                    newer.update(self._content(checkpoint, reached))
                with self._db.transaction():
                    for checkpoint in to_delete:
                        self._checkpoints.drop(checkpoint)
                    archive.trees.keep_only(reached)
                if not reached:
                    archive.cache.drop()
                    archive.extras_cache.drop()
        versions = [each.version for each in self._all() if not each.problem]
        ApplyLog(self._db).forget(min(versions, default=0))
        return newer

    @property
    def dropped(self) -> int:
        return sum(1 for each in self._to_delete if each.id and not each.problem)

    def _size(self, checkpoint: Checkpoint, known: dict[bytes, int]) -> int:
        trees = self._checkpoints.archive(checkpoint.root).trees
        return sum(
            trees.size(top, self._budget.size_of, known) for top in _tree_digests(checkpoint)
        )

    def _keep_if_fits(self, checkpoint: Checkpoint) -> bool:
        reached = set(self._reached[checkpoint.root])
        if fits := self._budget.take(self._content(checkpoint, reached)):
            self._reached[checkpoint.root] = reached
            self._to_delete.remove(checkpoint)
        return fits

    def _all(self) -> list[Checkpoint]:
        return [*self._checkpoints.baselines(), *self._checkpoints.newest_first()]

    def _content(self, checkpoint: Checkpoint, reached: set[bytes]) -> Iterable[str]:
        if checkpoint.rules:
            reached.add(bytes.fromhex(checkpoint.rules))
        trees = self._checkpoints.archive(checkpoint.root).trees
        return (
            digest
            for top in _tree_digests(checkpoint)
            for digest in trees.reachable_content(top, reached)
        )


def _tree_digests(checkpoint: Checkpoint) -> list[bytes]:
    return [bytes.fromhex(tree) for tree in (checkpoint.tree, checkpoint.extras) if tree]


def _purpose(checkpoint: Checkpoint) -> Purpose:
    """Return why a checkpoint is kept. A baseline has no id, and always counts as automatic."""
    if checkpoint.id and checkpoint.occasion == CheckpointReason.ASKED:
        return Purpose.ASKED_CHECKPOINT
    return Purpose.AUTOMATIC_CHECKPOINT
