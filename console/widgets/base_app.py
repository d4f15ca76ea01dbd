"""Provide the base app of the console and the chat, with key bindings, themes and alerts."""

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
from console.widgets.dialogs import show_problem
from proxy.change.records import ChangeSummary
from proxy.frontend import changes
from proxy.gate import notify
from proxy.queue.state import Gate
from proxy.util.errors import EXPECTED

T = TypeVar("T")
News = ChangeSummary | str  # This is a change that has arrived, or a whole line about a task.

# If the terminal does not report focus, the user counts as away after this long without input.
AWAY_SECONDS = 60
_GATHERING_SECONDS, _QUIET_SECONDS = 0.2, 3
_LATE_FOCUS_SECONDS = 0.2


class TerminalApp(App[T]):
    """A full-screen app for one gate, with the keys and the theme from the config."""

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
        self._reports_focus, self._last_input_at = False, time.monotonic()
        self._unannounced: list[News] = []
        self._announcing = False

    def get_line_filters(self) -> Sequence[LineFilter]:
        if self.native_ansi_color:
            return [self._terminal_colours]
        # Textual turns colours off even if NO_COLOR is empty, so its filter is removed.
        return [found for found in super().get_line_filters() if not isinstance(found, Monochrome)]

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent):
            self._last_input_at = time.monotonic()
        self._reports_focus |= isinstance(event, events.AppBlur)
        if isinstance(event, events.Key) and not event.is_forwarded:
            self.app_focus = True  # Textual does this for each key that it is given.
            if await dialog_keys.run_binding(self, event.key):
                return
        await super().on_event(event)

    def seconds_since_input(self) -> float:
        return time.monotonic() - self._last_input_at

    @property
    def is_user_away(self) -> bool:
        """Return True if the user does not seem to be looking at the terminal."""
        if self._reports_focus:
            return not self.app_focus
        return self.seconds_since_input() > AWAY_SECONDS

    def call_attention(self, arrivals: Sequence[News]) -> None:
        """Ring the bell, and send a desktop notification if the user is away."""
        self.bell()
        if self.is_user_away:
            self._announce_soon(arrivals)
            return
        last_input_at = self._last_input_at

        def recheck_focus() -> None:
            """Check the focus again, since the thread that reads the terminal may report late."""
            if not self.app_focus and self._last_input_at == last_input_at:
                self._announce_soon(arrivals)

        self.set_timer(_LATE_FOCUS_SECONDS, recheck_focus)

    def _announce_soon(self, arrivals: Sequence[News]) -> None:
        self._unannounced += arrivals
        if not self._announcing:
            self._announcing = True
            self._announce()

    @work(group="announce")
    async def _announce(self) -> None:
        """Send notifications, with one notification for changes that arrive close together."""
        await asyncio.sleep(_GATHERING_SECONDS)
        while self._unannounced:
            arrivals, self._unannounced = self._unannounced, []
            try:
                if self.is_user_away:
                    self.tell_terminal(await asyncio.to_thread(self._notify, arrivals))
            except EXPECTED as error:
                show_problem(self, error)
            await asyncio.sleep(_QUIET_SECONDS)
        self._announcing = False

    def _notify(self, arrivals: Sequence[News]) -> str:
        """Run the notify command, or return the escape sequence to send to the terminal."""
        config, lines = self.gate.config.current(), [a for a in arrivals if isinstance(a, str)]
        arrived = (entry for entry in arrivals if not isinstance(entry, str))
        if waiting := changes.still_waiting(self.gate, arrived):
            lines.insert(0, notify.announcement(waiting))
        if not lines or config.notify == "off":
            return ""
        text = " · ".join(lines)
        if config.notify_command:
            notify.run_command(self.gate, text, lambda problem: show_problem(self, problem))
            return ""
        return "" if self.is_headless else notifications.sequence(text, config.notify)

    def tell_terminal(self, sequence: str) -> None:
        # Textual has no public way to set the window's title, or to send any other sequence.
        """Write an escape sequence to the terminal."""
        if self._driver and not self.is_headless:
            self._driver.write(sequence)
