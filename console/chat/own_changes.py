"""The part of the queue that is this chat's."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

from proxy.change.records import OPEN, Agent, ChangeSummary
from proxy.frontend import agents, changes
from proxy.gate import decisions
from proxy.queue.feed import ChangeFeed
from proxy.queue.state import Gate
from proxy.util.errors import EXPECTED

Lookup = Callable[[], ChangeSummary | None]

POLL_SECONDS = 0.05


class OwnChanges:
    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        self.name = f"chat-{os.getpid()}"  # tells this chat's proxies from another's
        self._began = time.time()
        self._agent: Agent | None = None

    def agent(self) -> Agent | None:
        """The latest proxy's record, even once it has died."""
        self._agent = agents.latest_named(self.gate, self.name, self._agent)
        return self._agent

    def owns(self, entry: ChangeSummary) -> bool:
        """The time rules out an earlier chat that had this process id."""
        return entry.agent == self.name and entry.created >= self._began

    def pending(self) -> list[ChangeSummary]:
        return [*filter(self.owns, changes.waiting(self.gate))]

    def next_change(self) -> Lookup:
        """Returns how to look up the latest change that was proposed after this moment."""
        start, now = changes.Bookmark(self.gate), time.time()

        def look() -> ChangeSummary | None:
            news = start.changes_since()
            new = (entry for entry in news if self.owns(entry) and entry.created >= now)
            return max(new, key=lambda entry: entry.id, default=None)

        return look

    async def news(self) -> AsyncIterator[list[ChangeSummary]]:
        """Whenever anyone has changed the queue: which of this chat's changes are different."""
        feed = ChangeFeed(self.gate)
        while True:
            await asyncio.sleep(POLL_SECONDS)
            if feed.is_behind():
                yield [*filter(self.owns, feed.poll())]

    async def announce(self, tell: Callable[[ChangeSummary], None]) -> None:
        """Each change that a call waits for, once."""
        told = set()
        with suppress(*EXPECTED):  # the call itself reports a store that fails
            async for entries in self.news():
                for entry in entries:
                    if entry.state == "pending" and not entry.staged and entry.id not in told:
                        told.add(entry.id)
                        tell(entry)

    async def decided(self, number: int) -> ChangeSummary:
        while (entry := changes.summary(self.gate, number)).state in OPEN:
            await asyncio.sleep(POLL_SECONDS)
        return entry

    async def withdraw(self, number: int, reason: str) -> None:
        """Unless it has been decided."""
        await asyncio.to_thread(decisions.withdraw, self.gate, number, reason)
