"""What the console and the chat share: the person's keys, colours and notifications."""

import asyncio
import time
from collections.abc import Sequence
from typing import TypeVar

from textual import events, work
from textual.app import App
from textual.filter import LineFilter, Monochrome

from console.look import keymap, notifications, theme
from console.look.ansi_colours import TerminalColours
from console.widgets import dialog_keys
from console.widgets.dialogs import complain
from proxy.change.records import ChangeSummary
from proxy.frontend import changes
from proxy.gate import notify
from proxy.queue.state import Gate
from proxy.util.errors import EXPECTED

T = TypeVar("T")

AWAY_SECONDS = 60  # without a key, in a terminal that does not say when it loses the focus
_GATHERING_SECONDS, _QUIET_SECONDS = 0.2, 3
_LATE_FOCUS_SECONDS = 0.2


class TerminalApp(App[T]):
    """A full-screen app on a gate, set up as the config says."""

    # With the terminal's colours there are no backgrounds, and perhaps no colours at all.
    CSS = """
    App:ansi {
        & .option-list--option-highlighted, & CallLine:focus > .head,
        & .input--cursor { text-style: reverse; }
        & .input--selection, & .text-area--selection { text-style: underline; }
        & .panel:focus, & ChangeView:focus, & Composer:focus { border: heavy $border; }
        & Toast { border: round $warning; }
    }
    """

    def __init__(self, gate: Gate) -> None:
        super().__init__()
        self.gate = gate
        theme.use_themes(self, gate.config.current().theme)
        keymap.use(self, gate.config)
        self.animation_level = "none"
        self._terminal_colours = TerminalColours(coloured=not theme.wants_no_colour())
        self._tells_focus, self._touched_at = False, time.monotonic()
        self._unannounced: list[ChangeSummary] = []
        self._announcing = False

    def get_line_filters(self) -> Sequence[LineFilter]:
        if self.native_ansi_color:
            return [self._terminal_colours]
        # Textual takes even an empty NO_COLOR for a wish.
        return [found for found in super().get_line_filters() if not isinstance(found, Monochrome)]

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent):
            self._touched_at = time.monotonic()
        self._tells_focus |= isinstance(event, events.AppBlur)
        if isinstance(event, events.Key) and not event.is_forwarded:
            self.app_focus = True  # Textual does this for each key that it is given.
            if await dialog_keys.run_binding(self, event.key):
                return
        await super().on_event(event)

    @property
    def is_unwatched(self) -> bool:
        if self._tells_focus:
            return not self.app_focus
        return time.monotonic() - self._touched_at > AWAY_SECONDS

    def call_attention(self, arrivals: Sequence[ChangeSummary]) -> None:
        """Ring, and if nobody is looking, tell the desktop."""
        self.bell()
        if self.is_unwatched:
            self._announce_soon(arrivals)
            return
        touched_at = self._touched_at

        def look_again() -> None:
            """The terminal is read on another thread, so its loss of focus can be heard late."""
            if not self.app_focus and self._touched_at == touched_at:
                self._announce_soon(arrivals)

        self.set_timer(_LATE_FOCUS_SECONDS, look_again)

    def _announce_soon(self, arrivals: Sequence[ChangeSummary]) -> None:
        self._unannounced += arrivals
        if not self._announcing:
            self._announcing = True
            self._announce()

    @work(group="announce")
    async def _announce(self) -> None:
        """What arrives in a burst is told together."""
        await asyncio.sleep(_GATHERING_SECONDS)
        while self._unannounced:
            arrivals, self._unannounced = self._unannounced, []
            try:
                if self.is_unwatched:
                    self.tell_terminal(await asyncio.to_thread(self._notify, arrivals))
            except EXPECTED as error:
                complain(self, error)
            await asyncio.sleep(_QUIET_SECONDS)
        self._announcing = False

    def _notify(self, arrivals: Sequence[ChangeSummary]) -> str:
        """Returns what the terminal is to be told."""
        config, waiting = self.gate.config.current(), changes.still_waiting(self.gate, arrivals)
        if not waiting or config.notify == "off":
            return ""
        text = notify.announcement(waiting)
        if config.notify_command:
            notify.run_command(self.gate, text, lambda problem: complain(self, problem))
            return ""
        return "" if self.is_headless else notifications.sequence(text, config.notify)

    def tell_terminal(self, sequence: str) -> None:
        # Textual has no public way to set the window's title, or to send any other sequence.
        if self._driver and not self.is_headless:
            self._driver.write(sequence)
