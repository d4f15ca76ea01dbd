"""Follow the queued changes that this chat has proposed."""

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
        self.name = f"chat-{os.getpid()}"  # The name tells this chat's servers from another chat's.
        self._began = time.time()
        self._agent: Agent | None = None

    def agent(self) -> Agent | None:
        """Return the agent record of the chat's latest server, even if that server has died."""
        self._agent = agents.latest_named(self.gate, self.name, self._agent)
        return self._agent

    def owns(self, entry: ChangeSummary) -> bool:
        """Return True if this chat made the change.

        The time check rules out an earlier chat with the same process id.
        """
        return entry.agent == self.name and entry.created >= self._began

    def pending(self) -> list[ChangeSummary]:
        return [*filter(self.owns, changes.waiting(self.gate))]

    def next_change(self) -> Lookup:
        """Return a function that looks up the latest change proposed after this moment."""
        start, now = changes.Bookmark(self.gate), time.time()

        def latest_change() -> ChangeSummary | None:
            changed = start.changes_since()
            new = (entry for entry in changed if self.owns(entry) and entry.created >= now)
            return max(new, key=lambda entry: entry.id, default=None)

        return latest_change

    async def updates(self) -> AsyncIterator[list[ChangeSummary]]:
        """Yield this chat's updated changes each time that anyone changes the queue."""
        feed = ChangeFeed(self.gate)
        while True:
            await asyncio.sleep(POLL_SECONDS)
            if feed.is_behind():
                yield [*filter(self.owns, feed.poll())]

    async def announce(self, tell: Callable[[ChangeSummary], None]) -> None:
        """Call `tell` once for each change that a call waits for."""
        announced = set()
        with suppress(*EXPECTED):  # The call itself reports a failing store.
            async for entries in self.updates():
                for entry in entries:
                    if entry.state == "pending" and not entry.staged and entry.id not in announced:
                        announced.add(entry.id)
                        tell(entry)

    async def decided(self, number: int) -> ChangeSummary:
        """Wait until the change is no longer open, and return its summary."""
        while (entry := changes.summary(self.gate, number)).state in OPEN:
            await asyncio.sleep(POLL_SECONDS)
        return entry

    async def withdraw(self, number: int, reason: str) -> None:
        """Withdraw the change, unless it has been decided."""
        await asyncio.to_thread(decisions.withdraw, self.gate, number, reason)
