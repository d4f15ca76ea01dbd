"""Show this chat's pending changes for review, in the console's own diff panel."""

import asyncio
import time
from typing import Any

from textual.app import App

from console.review.pane import ReviewPanel
from console.widgets.key_guard import TOO_SOON, KeyGuard
from proxy.change.records import ChangeSummary
from proxy.queue.state import Gate
from proxy.review.net_diffs import NetDiffCache
from proxy.util.units import count

PAUSE_SECONDS = 0.4


class WordGuard(KeyGuard):
    """Keeps a letter that is part of a typed word from deciding a change.

    Users forget that the diff has the focus, and start to type a message.
    """

    def __init__(self) -> None:
        super().__init__()
        self.word = ""  # These are the latest letters that were typed with no pause between them.
        self._typed_at = float("-inf")

    def typed(self, letter: str) -> None:
        now = time.monotonic()
        if now - self._typed_at >= PAUSE_SECONDS:
            self.word = ""
        self.word += letter
        self._typed_at = now

    def explain_refusal(self, app: App[Any], cause: str = TOO_SOON) -> None:
        if len(self.word) < 2:  # The letters of a word go to the message, so none is lost.
            super().explain_refusal(app, cause)

    async def admits(self) -> bool:
        shown, word = self._shown_at, self.word
        admitted, _ = await asyncio.gather(super().admits(), asyncio.sleep(PAUSE_SECONDS))
        return admitted and len(word) == 1 and (self._shown_at, self.word) == (shown, word)


class HeldChange(ReviewPanel):
    guard: WordGuard

    def __init__(self, gate: Gate) -> None:
        super().__init__(gate, NetDiffCache(gate), WordGuard())
        self.display = False
        self.summary = ""

    def present_first_of(self, pending: list[ChangeSummary]) -> None:
        """Show the first change that the turn waits for, or else the staged changes together."""
        held = [entry for entry in pending if not entry.staged]
        self.display = bool(pending)
        if held:
            self.summary = f"#{held[0].id} waits for you."
            self.loader.show([held[0].id])
        elif pending:
            self.summary = f"{count(len(pending), 'change')} to review."
            agent = pending[0].agent_id
            self.loader.show(
                [e.id for e in pending if e.agent_id == agent], subject=("staged", agent)
            )
        else:
            self.summary = ""
            self.loader.rest([])

    async def action_comment(self) -> None:
        self.decider.once_seen(lambda _: self.commenter.ask_for_comment())

    async def action_request_changes(self) -> None:
        self.decider.once_seen(lambda _: self.commenter.ask_for_changes())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "search"  # In the chat, a slash starts a command.

    def take_focus(self) -> None:
        """Take the focus, and restart the guard, as letters typed right away are message text."""
        if self.guard.is_shown:
            self.guard.show()
        self.screen.set_focus(self)
