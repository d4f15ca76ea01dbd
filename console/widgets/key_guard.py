"""Keep a double or held key from approving a change that the user has not seen."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from textual.app import App

SEEN_SECONDS = 0.3
_REPEAT_SECONDS = 0.12  # A held key repeats faster than this.
_REPEAT_DELAY = 1.0  # A held key starts to repeat within this time.
_NOTICE_SECONDS = 3
TOO_SOON = "It came before you could have seen the diff."


class KeyGuard:
    """Accepts a decision key only after the diff has been on the screen for a moment."""

    def __init__(self) -> None:
        self.clock: Callable[[], float] = time.monotonic
        self._shown_at: float | None = None
        self._pressed_at = self._explained_at = float("-inf")

    def hide(self) -> None:
        self._shown_at = None

    def show(self) -> None:
        self._shown_at = self.clock()

    @property
    def is_shown(self) -> bool:
        return self._shown_at is not None

    @property
    def is_open(self) -> bool:
        """Return True if a key pressed now would be accepted."""
        now, shown = self.clock(), self._shown_at
        quiet = now - self._pressed_at >= _REPEAT_SECONDS
        return shown is not None and now - shown >= SEEN_SECONDS and quiet

    def explain_refusal(self, app: App[Any], cause: str = TOO_SOON) -> None:
        """Say that a key was not accepted. A held key gets one notice at a time."""
        if self.clock() - self._explained_at >= _NOTICE_SECONDS:
            self._explained_at = self.clock()
            notice = f"That key did nothing. {cause}"
            app.notify(notice, severity="warning", timeout=_NOTICE_SECONDS, markup=False)

    async def admits(self) -> bool:
        """Record a press of a decision key, and return True if the press is accepted."""
        was_open, shown, earlier = self.is_open, self._shown_at, self._pressed_at
        self._pressed_at = pressed = self.clock()
        if was_open and pressed - earlier < _REPEAT_DELAY:
            # The first repeat of a held key looks like a new press, until the second follows it.
            await asyncio.sleep(_REPEAT_SECONDS)
            return (self._pressed_at, self._shown_at) == (pressed, shown)
        return was_open
