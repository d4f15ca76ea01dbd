"""The terminal's own colours, or none at all, in the place of the dark palette's."""

from functools import lru_cache

from rich.color import Color, ColorType
from rich.segment import Segment
from rich.style import Style
from textual.color import Color as Background
from textual.filter import LineFilter

from console.look.palette import DARK

_INKS = {
    DARK.text: "default",
    DARK.accent: "blue",
    DARK.green: "green",
    DARK.red: "red",
    DARK.amber: "yellow",
    DARK.violet: "magenta",
    DARK.teal: "cyan",
}
# Sixteen colours hold no faint tint, so what a background says is said by the text on it.
_GROUNDS = {
    DARK.selection: "bold",
    DARK.added_row: "not dim green",
    DARK.added_word: "not dim reverse green",
    DARK.removed_row: "not dim red",
    DARK.removed_word: "not dim reverse red",
    **{tone: f"not dim reverse {name}" for tone, name in _INKS.items()},
}
_LIKE_A_BACKGROUND = (0, 7, 8, 15)  # black and white, which Textual's own widgets ask for
_NO_GROUND, _NO_INK = Style(bgcolor="default"), Style(color="default")


class TerminalColours(LineFilter):
    """Works on what has been drawn, so that no widget needs to know of it."""

    def __init__(self, coloured: bool) -> None:
        super().__init__()
        self._coloured = coloured

    def apply(self, segments: list[Segment], background: Background) -> list[Segment]:
        return [
            Segment(text, style and style + _instead(style.color, style.bgcolor, self._coloured))
            for text, style, _ in segments
        ]


@lru_cache(1024)
def _instead(ink: Color | None, ground: Color | None, coloured: bool) -> Style:
    style = _NO_GROUND
    if ink and ink.type is ColorType.TRUECOLOR:
        style += Style.parse(_INKS.get(_tone(ink), "dim default"))
    elif ink and ink.number in _LIKE_A_BACKGROUND:
        style += _NO_INK
    if ground and ground.type is ColorType.TRUECOLOR:
        style += Style.parse(_GROUNDS.get(_tone(ground), "none"))
    return style if coloured else style + _NO_INK


def _tone(colour: Color) -> str:
    return colour.get_truecolor().hex
