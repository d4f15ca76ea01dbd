"""Convert the dark palette's colours to the terminal's own 16 colours, or to no colour."""

from functools import lru_cache

from rich.color import Color, ColorType
from rich.segment import Segment
from rich.style import Style
from textual.color import Color as Background
from textual.filter import LineFilter

from console.look.palette import DARK

_FOREGROUNDS = {
    DARK.text: "default",
    DARK.accent: "blue",
    DARK.green: "green",
    DARK.red: "red",
    DARK.amber: "yellow",
    DARK.violet: "magenta",
    DARK.teal: "cyan",
}
# The 16 colours have no faint tints, so each background becomes a style of the text.
_BACKGROUNDS = {
    DARK.selection: "bold",
    DARK.added_row: "not dim green",
    DARK.added_word: "not dim reverse green",
    DARK.removed_row: "not dim red",
    DARK.removed_word: "not dim reverse red",
    **{hex_colour: f"not dim reverse {name}" for hex_colour, name in _FOREGROUNDS.items()},
}
# These are the blacks and whites that Textual's own widgets use.
_LIKE_A_BACKGROUND = (0, 7, 8, 15)
_DEFAULT_BACKGROUND, _DEFAULT_FOREGROUND = Style(bgcolor="default"), Style(color="default")


class TerminalColours(LineFilter):
    """Converts colours after drawing, so that no widget needs to handle this theme."""

    def __init__(self, coloured: bool) -> None:
        super().__init__()
        self._coloured = coloured

    def apply(self, segments: list[Segment], background: Background) -> list[Segment]:
        return [
            Segment(
                text, style and style + _terminal_style(style.color, style.bgcolor, self._coloured)
            )
            for text, style, _ in segments
        ]


@lru_cache(1024)
def _terminal_style(foreground: Color | None, background: Color | None, coloured: bool) -> Style:
    style = _DEFAULT_BACKGROUND
    if foreground and foreground.type is ColorType.TRUECOLOR:
        style += Style.parse(_FOREGROUNDS.get(_hex(foreground), "dim default"))
    elif foreground and foreground.number in _LIKE_A_BACKGROUND:
        style += _DEFAULT_FOREGROUND
    if background and background.type is ColorType.TRUECOLOR:
        style += Style.parse(_BACKGROUNDS.get(_hex(background), "none"))
    return style if coloured else style + _DEFAULT_FOREGROUND


def _hex(colour: Color) -> str:
    return colour.get_truecolor().hex
