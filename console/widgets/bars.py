"""The line above the panels, and the line of keys below them."""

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
        """Each part is visible text, and the palette's name for its colour."""
        self._status = list(status)
        self.refresh()

    def flash(self, text: str) -> None:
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
    """As many of the keys as fit, each of which can be clicked."""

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
    """Such as "j/k move". A click on the label presses the first key."""

    def pressing(key: Key, text: str, look: str) -> Text:
        click = Style.from_meta({"@click": f"app.simulate_key({key.press!r})"})
        return Text.assemble((text, click + Style.parse(look)))

    names = (pressing(key, key.names[0], f"bold {palette.accent}") for key in keys)
    label = pressing(keys[0], f" {keys[0].label}", palette.muted)
    return Text.assemble(Text.assemble(("/", palette.faint)).join(names), label)
