"""Draw the status bar at the top of a screen, and the bar of keys at the bottom."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from rich.style import Style
from rich.text import Text
from textual.app import App
from textual.widget import Widget

from console.look.keys import Key
from console.look.palette import Palette
from console.look.theme import palette_of
from proxy.util import write_progress

_FLASH_SECONDS = 5
_SLOW_SECONDS = 0.3  # Work that ends sooner than this shows no progress.
_SPINNER, _FRAME_SECONDS = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏", 0.1
_BAR_CELLS = 12


@dataclass
class SlowWork:
    """Work in progress. Any thread may report how far it is."""

    name: str  # The name must be escaped already.
    started: float = field(default_factory=time.monotonic)
    share: float | None = None  # This much is done, from 0 to 1. None means that it is not known.
    # The change that is being written takes the work from the first share to the second.
    part: tuple[float, float] = (0, 1)

    def advance(self, done: int, total: int) -> None:
        start, end = self.part
        self.share = start + (end - start) * done / total

    def draw(self, width: int, palette: Palette) -> Text:
        seconds = time.monotonic() - self.started
        if seconds < _SLOW_SECONDS:
            return Text()
        extent = Text(f" {int(seconds)} s", palette.muted)
        if (share := self.share) is not None:
            share = min(share, 0.99)  # The history is still to be written after the last file.
            filled = int(share * _BAR_CELLS)
            bar = ("━" * filled, palette.accent), ("━" * (_BAR_CELLS - filled), palette.faint)
            extent = Text.assemble(" ", *bar, (f" {share:4.0%}", palette.muted))
        name = Text(self.name, palette.text)
        name.truncate(max(width - extent.cell_len - 2, 1), overflow="ellipsis")
        spinner = _SPINNER[int(seconds / _FRAME_SECONDS) % len(_SPINNER)]
        return Text.assemble((f"{spinner} ", palette.accent), name, extent)


@contextmanager
def working(app: App[Any], name: str) -> Iterator[SlowWork]:
    """Show in the top bar that work goes on, once it has taken more than a moment."""
    work = SlowWork(name)
    with ExitStack() as shown, write_progress.reported_to(work.advance):
        for screen in app.screen_stack:
            for bar in screen.query(TopBar):
                shown.enter_context(bar.showing(work))
        yield work


class TopBar(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._status: list[tuple[str, str]] = []
        self._flash = ""
        self._work: list[SlowWork] = []

    def show(self, *status: tuple[str, str]) -> None:
        """Set the status. Each part is escaped text and the name of a palette colour."""
        self._status = list(status)
        self.refresh()

    def flash(self, text: str) -> None:
        """Show a message at the right of the bar for a few seconds."""

        def fade() -> None:
            if self._flash is text:
                self._flash = ""
                self.refresh()

        self._flash = text
        self.set_timer(_FLASH_SECONDS, fade)
        self.refresh()

    @contextmanager
    def showing(self, work: SlowWork) -> Iterator[None]:
        self._work.append(work)
        timer = self.set_interval(_FRAME_SECONDS, self.refresh)
        try:
            yield
        finally:
            timer.stop()
            self._work.remove(work)
            self.refresh()

    def render(self) -> Text:
        palette = palette_of(self.app)
        parts = (Text(text, getattr(palette, colour)) for text, colour in self._status)
        line = Text.assemble(
            (" writegate ", f"bold {palette.background} on {palette.accent}"),
            "  ",
            Text.assemble((" · ", palette.faint)).join(parts),
        )
        colour = {"✓": palette.green, "✗": palette.red}.get(self._flash[:1], palette.text)
        room = max(self.size.width - line.cell_len - 3, 1)
        flash = self._work[-1].draw(room, palette) if self._work else Text(self._flash, colour)
        flash.truncate(room, overflow="ellipsis")
        return Text.assemble(
            line, " " * (self.size.width - line.cell_len - flash.cell_len - 1), flash
        )


class KeyBar(Widget):
    """A footer that shows as many keys as fit. Each key can be clicked."""

    ALLOW_SELECT = False

    def __init__(self, keys: Iterable[Key] = ()) -> None:
        super().__init__()
        self.auto_links = False
        self._keys = list(keys)

    def show(self, keys: Iterable[Key]) -> None:
        if (keys := list(keys)) != self._keys:
            self._keys = keys
            self.refresh()

    def render(self) -> Text:
        palette, room = palette_of(self.app), self.size.width + 1
        offered = (key for key in self._keys if key.footer and key.bound)
        groups = [tuple(keys) for _, keys in groupby(offered, lambda key: key.label)]
        fitting = {}
        for group in sorted(groups, key=lambda group: group[0].footer):
            hint = _hint(group, palette)
            if (room := room - hint.cell_len - 2) >= 0:
                fitting[group] = hint
        hints = (fitting[group] for group in groups if group in fitting)
        return Text.assemble(" ", Text("  ").join(hints), no_wrap=True)


def _hint(keys: Sequence[Key], palette: Palette) -> Text:
    """Return a hint such as "j/k move". A click on the label presses the first key."""

    def clickable(key: Key, text: str, style: str) -> Text:
        click = Style.from_meta({"@click": f"app.simulate_key({key.press!r})"})
        return Text.assemble((text, click + Style.parse(style)))

    names = (clickable(key, key.names[0], f"bold {palette.accent}") for key in keys)
    label = clickable(keys[0], f" {keys[0].label}", palette.muted)
    return Text.assemble(Text.assemble(("/", palette.faint)).join(names), label)
