"""Show a command's output in a scrolling panel, and that panel on a screen of its own."""

import re

from rich.cells import chop_cells
from rich.segment import Segment
from rich.style import Style
from textual.app import ComposeResult
from textual.geometry import Size
from textual.screen import Screen
from textual.scroll_view import ScrollView
from textual.strip import Strip

from console.look import keys
from console.look.theme import palette_of
from console.text.escape import visible_lines
from console.widgets.bars import KeyBar, TopBar

# Colour codes, erase-line codes and trailing carriage returns are removed. Any other control code
# is shown as a symbol.
_DECORATION = re.compile(r"\x1b\[[0-9;:]*[mK]|\r+$")

Row = tuple[str, str]  # A row is escaped text, and the name of a palette colour.


def readable_line(line: bytes) -> str:
    text = _DECORATION.sub("", line.decode(errors="surrogateescape"))
    return visible_lines(text.rpartition("\r")[2])


class OutputView(ScrollView, can_focus=True):
    """Wraps the output, and follows its end unless the user has scrolled away."""

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self._output, self._empty = b"", ""
        self._rows: list[Row] = []
        # Each line's rows are kept, so that growing output costs only its new lines.
        self._wrapped: dict[bytes, list[Row]] = {}

    def show(self, output: bytes, empty: str) -> None:
        if (output, empty) != (self._output, self._empty):
            self._output, self._empty = output, empty
            self._lay_out()

    def rows_of(self, line: str, width: int) -> list[Row]:
        return [(row, "text") for row in chop_cells(line, width) or [""]]

    def on_resize(self) -> None:
        self._wrapped = {}
        self._lay_out()

    def _lay_out(self) -> None:
        if not self.size.width:
            return
        width, at_end = max(self.size.width - 3, 2), self.scroll_y >= self.max_scroll_y
        lines = self._output.removesuffix(b"\n").split(b"\n") if self._output else []
        known = self._wrapped
        self._wrapped = {
            line: known.get(line) or self.rows_of(readable_line(line), width) for line in lines
        }
        self._rows = [row for line in lines for row in self._wrapped[line]]
        self.virtual_size = Size(0, len(self._rows))
        if at_end:
            self.scroll_to(y=self.max_scroll_y, animate=False, immediate=True, force=True)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        palette, index = palette_of(self.app), y + self.scroll_offset.y
        placeholder = self._empty if index == 0 else ""
        text, colour = self._rows[index] if index < len(self._rows) else (placeholder, "faint")
        style = Style(color=getattr(palette, colour), bgcolor=palette.background)
        row = Strip([Segment(f" {text}", style)])
        return row.adjust_cell_length(self.scrollable_content_region.width, style)


class OutputScreen(Screen[None]):
    """A whole screen of output, which the keys for moving and for paging scroll."""

    BINDINGS = [
        keys.bind_same_keys("next_change", "scroll(1)"),
        keys.bind_same_keys("previous_change", "scroll(-1)"),
        keys.bind_same_keys("page_down", "page(1)"),
        keys.bind_same_keys("page_up", "page(-1)"),
    ]

    def __init__(self, view: OutputView) -> None:
        super().__init__()
        self.top, self.view, self.key_bar = TopBar(), view, KeyBar()

    def compose(self) -> ComposeResult:
        yield from (self.top, self.view, self.key_bar)

    def action_scroll(self, rows: int) -> None:
        self.view.scroll_relative(y=rows, animate=False, immediate=True)

    def action_page(self, pages: int) -> None:
        self.action_scroll(pages * max(self.view.size.height - 1, 1))
