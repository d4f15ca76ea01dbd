"""Find the change that a key such as undo is about, when the queue's selection does not say."""

import asyncio
import os
from collections.abc import Iterable
from functools import partial

from console.queue.feed import QueueSnapshot
from console.text import describe
from proxy.change.records import ChangeSummary
from proxy.history.lookup import latest_undoable
from proxy.queue.state import Gate
from proxy.util.paths import home, within


class CurrentProjects:
    """The projects that the user works on in this console. With none, every project counts."""

    def __init__(self, gate: Gate, folders: Iterable[str]) -> None:
        self._gate = gate
        self.folders = list(filter(None, folders))

    def add(self, folders: Iterable[str]) -> None:
        """Add projects in which the user has made a decision, so that undo covers them too."""
        if self.folders:
            self.folders = list(dict.fromkeys([*self.folders, *filter(None, folders)]))

    @property
    def where(self) -> str:
        """Return the end of a sentence, such as " in ~/shop", or "" for every project."""
        return f" in {' or '.join(map(describe.short_path, self.folders))}" if self.folders else ""

    def to_start_in(self, snapshot: QueueSnapshot) -> list[str]:
        """Return the projects to offer for a new task: these first, and then those in the queue."""
        listed = (task.root for task in reversed(snapshot.tasks.values()))
        reached = (root for agent in snapshot.agents for root in agent.roots)
        found = dict.fromkeys((*self.folders, *listed, *reached))
        return [folder for folder in found if not within(os.path.realpath(home()), folder)]

    async def latest_change(self, *, or_rejected: bool) -> ChangeSummary | None:
        latest = partial(latest_undoable, self._gate, self.folders, or_rejected=or_rejected)
        return await asyncio.to_thread(latest)
