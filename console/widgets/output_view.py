"""Show a command's output in a scrolling panel."""

import re

from rich.cells import chop_cells
from rich.segment import Segment
from rich.style import Style
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from console.look.theme import palette_of
from console.text.escape import visible_lines

# Colour codes, erase-line codes and trailing carriage returns are removed. Any other control code
# is shown as a symbol.
_DECORATION = re.compile(r"\x1b\[[0-9;:]*[mK]|\r+$", re.MULTILINE)


def lines_of(output: bytes) -> list[str]:
    text = _DECORATION.sub("", output.decode(errors="surrogateescape")).removesuffix("\n")
    return [visible_lines(line.rpartition("\r")[2]) for line in text.split("\n")] if text else []


class OutputView(ScrollView, can_focus=True):
    """Wraps the output, and follows its end unless the user has scrolled away."""

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self._output, self._empty = b"", ""
        self._rows: list[str] = []

    def show(self, output: bytes, empty: str) -> None:
        if (output, empty) != (self._output, self._empty):
            self._output, self._empty = output, empty
            self._lay_out()

    def on_resize(self) -> None:
        self._lay_out()

    def _lay_out(self) -> None:
        width, at_end = max(self.size.width - 3, 2), self.scroll_y >= self.max_scroll_y
        lines = lines_of(self._output)
        self._rows = [row for line in lines for row in chop_cells(line, width) or [""]]
        self.virtual_size = Size(0, len(self._rows))
        if at_end:
            self.scroll_to(y=self.max_scroll_y, animate=False, immediate=True, force=True)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        palette, index = palette_of(self.app), y + self.scroll_offset.y
        placeholder = self._empty if index == 0 else ""
        text = self._rows[index] if index < len(self._rows) else placeholder
        style = Style(
            color=palette.text if self._rows else palette.faint, bgcolor=palette.background
        )
        row = Strip([Segment(f" {text}", style)])
        return row.adjust_cell_length(self.scrollable_content_region.width, style)
