"""Choose the saved content that stays when not all of it fits in `keep_size`."""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import partial

DAY = 24 * 3600
# This part of the budget goes to the smallest items first, so that the checkpoints which the user
# asked for cannot push them out.
_SHARE_OF_SMALLEST = 0.1


class Purpose(IntEnum):
    """Why content is kept. Of two items of equal size, the one with the lower value stays."""

    ASKED_CHECKPOINT = 0
    UNDO = 1
    TASK_WORK = 2  # These are the commits, the ignored work or the home of a finished task.
    PUT_BACK = 3  # The change was rejected, and can be put back in the queue.
    AUTOMATIC_CHECKPOINT = 4
    WAITING = 5  # Nobody has decided on the change, so it must not push out what is needed.
    DIFF = 6  # The change was withdrawn for good, and can only be shown.
    IDLE_WORKSPACE = 7  # It only makes the project's next task start sooner.


@dataclass(frozen=True, eq=False)
class PruneCandidate:
    """A change, a checkpoint or a workspace, whose content is kept whole or not at all."""

    project: str
    purpose: Purpose
    age: float  # The age is in seconds.
    size: int  # The size is an estimate, which only decides the order.
    keep_if_fits: Callable[[], bool]  # This offers the content to `SpaceBudget.take`.


class SpaceBudget:
    """The content that stays, and how much of `keep_size` that content takes."""

    def __init__(self, sizes: dict[str, int], keep_size: int) -> None:
        self._sizes, self._keep_size = sizes, keep_size
        self._used, self._limit = 0, keep_size
        self._used_by_project = Counter[str]()
        self._protected: list[PruneCandidate] = []
        self.kept: set[str] = set()

    def protect(self, project: str, purpose: Purpose, content: Iterable[str]) -> None:
        """Keep pending or new content, whether or not it fits.

        The content still competes for the budget like any other item. So it pushes out only what it
        would push out a day later, and it uses no budget if it is too large for what is left.
        """
        added = set(content) - self.kept
        size = sum(map(self.size_of, added))
        self.kept |= added
        self._protected.append(
            PruneCandidate(project, purpose, 0, size, partial(self._reserve, size))
        )

    def size_of(self, digest: str) -> int:
        """Return the space that this content would add, which is 0 if it is already kept."""
        return 0 if digest in self.kept else self._sizes.get(digest, 0)

    def take(self, content: Iterable[str]) -> bool:
        """Keep all of this content and return True if it fits. Otherwise keep none of it."""
        added, used = set[str](), self._used
        for digest in content:
            if digest not in added:
                added.add(digest)
                used += self.size_of(digest)
                if used > self._limit:
                    return False
        self.kept |= added
        self._used = used
        return True

    def fill(self, items: Iterable[PruneCandidate]) -> None:
        """Offer the budget to the items, the most needed first."""
        needed, spare = list[PruneCandidate](), list[PruneCandidate]()
        for item in (*self._protected, *items):
            (spare if item.purpose >= Purpose.WAITING else needed).append(item)
        self._limit = int(self._keep_size * _SHARE_OF_SMALLEST)
        kept = self._share(item for item in needed if item.size <= self._limit)
        rest = [item for item in needed if item not in kept]
        self._limit = self._keep_size
        self._share(item for item in rest if item.purpose == Purpose.ASKED_CHECKPOINT)
        self._share(item for item in rest if item.purpose != Purpose.ASKED_CHECKPOINT)
        self._share(spare)

    def _reserve(self, size: int) -> bool:
        if fits := self._used + size <= self._limit:
            self._used += size
        return fits

    def _share(self, items: Iterable[PruneCandidate]) -> set[PruneCandidate]:
        """Share the budget fairly between projects, and return the items that were kept.

        Each project offers its smallest item, and the turn goes to the project that would then be
        using the least space.
        """
        queues = defaultdict[str, deque[PruneCandidate]](deque)
        for item in sorted(items, key=lambda item: (item.size, item.purpose, item.age)):
            queues[item.project].append(item)

        def turn(project: str) -> tuple[int, Purpose, float, str]:
            item = queues[project][0]
            return self._used_by_project[project] + item.size, item.purpose, item.age, project

        turns, kept = sorted(map(turn, queues)), set()
        while turns:
            project = heapq.heappop(turns)[-1]
            item, used_before = queues[project].popleft(), self._used
            if item.keep_if_fits():
                kept.add(item)
                self._used_by_project[project] += self._used - used_before
            if queues[project]:
                heapq.heappush(turns, turn(project))
        return kept
