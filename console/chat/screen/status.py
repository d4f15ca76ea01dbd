"""Show what the current turn is doing, in a status line above the message box."""

import time

from textual.content import Content
from textual.widget import Widget

from console.chat import wording

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAME_SECONDS = 0.1
_SLOW_SECONDS = 3


class Status(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._text, self._since = "", 0.0
        self._retry: tuple[int, float] | None = None
        self._waiting = "", ""

    def show(self, text: str) -> None:
        """Show text that is already escaped, with a spinner. Pass "" when the chat is idle."""
        self._text, self._since = text, time.monotonic()
        self._retry = None
        self.auto_refresh = _FRAME_SECONDS if text else None
        self.refresh()

    def count_down(self, attempt: int, seconds: float) -> None:
        self.show("Waiting")
        self._retry = attempt, seconds

    def point_to(self, waiting: str, advice: str) -> None:
        """Set the reminder of what waits for the user, which is shown when nothing else is."""
        self._waiting = waiting, advice
        self.refresh()

    def render(self) -> Content:
        if not self._text:
            waiting, advice = self._waiting
            parts = (f"● {waiting} ", "$warning"), (advice, "$text-muted")
            return Content.assemble(*parts) if waiting else Content()
        elapsed = time.monotonic() - self._since
        if self._retry:
            attempt, seconds = self._retry
            text = wording.next_attempt(attempt, max(seconds - elapsed, 0))
        else:
            text = f"{self._text}…"
            if elapsed >= _SLOW_SECONDS:
                text += f" {elapsed:.0f} s"
        frame = _SPINNER[int(elapsed / _FRAME_SECONDS) % len(_SPINNER)]
        return Content.assemble((f"{frame} ", "$primary"), (text, "$text-muted"))
