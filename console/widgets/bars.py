"""Draw the status bar at the top of a screen, and the bar of keys at the bottom."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from rich.style import Style
from rich.text import Text
from textual.widget import Widget

from console.look.keys import Key
from console.look.palette import Palette
from console.look.theme import palette_of

_FLASH_SECONDS = 5


class TopBar(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._status: list[tuple[str, str]] = []
        self._flash = ""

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

    def render(self) -> Text:
        palette = palette_of(self.app)
        parts = (Text(text, getattr(palette, colour)) for text, colour in self._status)
        line = Text.assemble(
            (" writegate ", f"bold {palette.background} on {palette.accent}"),
            "  ",
            Text.assemble((" · ", palette.faint)).join(parts),
        )
        colour = {"✓": palette.green, "✗": palette.red}.get(self._flash[:1], palette.text)
        flash = Text(self._flash, colour)
        flash.truncate(max(self.size.width - line.cell_len - 3, 1), overflow="ellipsis")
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
