"""Provide a selectable list widget that draws only its visible rows, however many it has."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Generic, TypeVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Region
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from console.look.palette import Palette
from console.look.theme import palette_of
from console.widgets.scroll_height import set_content_height

T = TypeVar("T")


class RowList(ScrollView, Generic[T], can_focus=True):
    BINDINGS = [
        Binding("down", "move(1)", show=False),
        Binding("up", "move(-1)", show=False),
        Binding("home", "move(-1_000_000_000)", show=False),
        Binding("end", "move(1_000_000_000)", show=False),
    ]
    ALLOW_SELECT = False

    @dataclass
    class Selected(Message):
        source: "RowList[Any]"

        @property
        def control(self) -> "RowList[Any]":
            return self.source

    def __init__(self, title: str, empty: str = "") -> None:
        super().__init__(classes="panel")
        self.border_title = self._title = title
        self.is_one_line = False
        # This text is shown if there are no rows. It is blank by default, since the rows may not
        # have been loaded yet.
        self.empty = empty
        self.rows: Sequence[T] = ()
        self.cursor = 0

    def draw(self, row: T, width: int, palette: Palette) -> Text:
        raise NotImplementedError

    def draw_one_line(self, width: int, palette: Palette) -> Text:
        """Return what stands for all the rows while the list has a single line and no border."""
        return self.draw(self.rows[self.cursor], width, palette)

    def set_one_line(self, one_line: bool) -> None:
        if one_line != self.is_one_line:
            self.is_one_line = one_line
            self.set_class(one_line, "-one-line")

    def key_of(self, row: T) -> Hashable:
        return row

    def shows_cursor(self) -> bool:
        return True

    def is_heading(self, row: T) -> bool:
        """Return True if the cursor skips the row. A selectable row must follow a heading."""
        return False

    @property
    def selected(self) -> T | None:
        return self.rows[self.cursor] if self.rows else None

    def set_rows(self, rows: Sequence[T]) -> None:
        """Replace the rows. The selection stays on its row, or moves to the next that remains."""
        before, places = self.selected, {self.key_of(row): n for n, row in enumerate(rows)}
        onwards = (self.key_of(self.rows[n]) for n in range(self.cursor, len(self.rows)))
        cursor = next((places[key] for key in onwards if key in places), self.cursor)
        moved, self.rows = cursor != self.cursor, rows
        self.cursor = self._nearest_selectable(cursor, 1)
        set_content_height(self, len(rows))
        self.refresh()
        if moved:
            self.call_after_refresh(self._scroll_to_cursor)
        if self.selected != before:
            self.post_message(self.Selected(self))

    def action_move(self, rows: int) -> None:
        self.select(self.cursor + rows)

    def select(self, index: int) -> None:
        if (
            index := self._nearest_selectable(index, 1 if index >= self.cursor else -1)
        ) != self.cursor:
            self.refresh_line(self.cursor)
            self.refresh_line(index)
            self.cursor = index
            self.post_message(self.Selected(self))
        self._scroll_to_cursor()

    def on_resize(self) -> None:
        if self.shows_cursor():
            self.call_after_refresh(self._scroll_to_cursor)

    def on_click(self, event: events.Click) -> None:
        if (index := self.index_under(event)) is not None:
            self.select(self._nearest_selectable(index, 1))

    def index_under(self, event: events.MouseEvent) -> int | None:
        """Return the index of the row that the pointer is on."""
        if self.is_one_line or not (offset := event.get_content_offset(self)):
            return None
        index = offset.y + self.scroll_offset.y
        return index if index < len(self.rows) else None

    def render_line(self, y: int) -> Strip:
        palette, width = palette_of(self.app), self.scrollable_content_region.width
        index, background = y + self.scroll_offset.y, palette.background
        if self.is_one_line:
            background = palette.surface
            title = Text.assemble((f"  {self._title}  ", f"bold {palette.muted}"))
            room = width - title.cell_len - 2
            summary = self.draw_one_line(room, palette) if self.rows else Text(self.empty)
            summary.truncate(max(room, 1), overflow="ellipsis")
            text = Text.assemble(title, summary if self.rows else (summary.plain, palette.faint))
        elif index < len(self.rows):
            chosen = index == self.cursor and self.shows_cursor()
            background = palette.selection if chosen else background
            row = self.draw(self.rows[index], width - 2, palette)
            text = Text.assemble(("▸" if chosen else " ", palette.accent), row)
        else:
            text = Text.assemble((f" {self.empty}" if not index else "", palette.faint))
        base = Style(color=palette.text, bgcolor=background)
        return (
            Strip(text.render(self.app.console)).apply_style(base).adjust_cell_length(width, base)
        )

    def _nearest_selectable(self, index: int, direction: int) -> int:
        """Return the index of the nearest selectable row, in `direction` if there is one."""
        rows, index = self.rows, max(min(index, len(self.rows) - 1), 0)
        onwards = range(index, len(rows))
        nearby = chain(range(index, -1, -1), onwards) if direction < 0 and rows else onwards
        return next((n for n in nearby if not self.is_heading(rows[n])), index)

    def _scroll_to_cursor(self) -> None:
        top = self.cursor
        while top and self.is_heading(self.rows[top - 1]):
            top -= 1
        # A list that has only just outgrown its panel has no scroll bar yet, so it must be forced.
        for row in (top, self.cursor):
            self.scroll_to_region(Region(0, row, 1, 1), animate=False, immediate=True, force=True)
