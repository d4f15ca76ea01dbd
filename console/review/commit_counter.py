"""Count the commits of the tasks that are displayed, without holding up the screen."""

import asyncio
from contextlib import suppress

from proxy.frontend import commits
from proxy.queue.state import Gate
from proxy.util.errors import EXPECTED


class CommitCounter:
    """Asks git about a task again only when the HEAD of the task's workspace has moved."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._counts: dict[int, int] = {}
        self._stamps: dict[int, str] = {}

    def of(self, task: int) -> int:
        return self._counts.get(task, 0)

    async def update(self, task: int) -> bool:
        """Count the task's commits if they may have changed, and return True if the count has."""
        before, stamp = self.of(task), commits.stamp(self._gate, task)
        if stamp == self._stamps.get(task, ""):
            return False
        self._stamps[task] = stamp
        with suppress(*EXPECTED):  # The screen that lists the commits shows the cause.
            self._counts[task] = len(await asyncio.to_thread(commits.of_task, self._gate, task))
        return self.of(task) != before
