"""Show a diff in a scrolling widget that lays out on a thread and draws only visible lines."""

import asyncio
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from rich.style import Style
from textual import events, work
from textual.reactive import reactive
from textual.scroll_view import ScrollView
from textual.strip import Strip

from console.diff import choices
from console.diff.cursor import Cursor, is_selectable
from console.diff.document import Note, Part
from console.diff.file_diff import Target
from console.diff.layout import Layout, Options
from console.diff.paint import BOX_WIDTH, Painter
from console.diff.readable_diff import DisplayOptions
from console.diff.sections import DiffLine, Divider
from console.diff.syntax import Syntax
from console.look.palette import DARK
from console.look.theme import palette_of
from console.widgets.scroll_height import set_content_height
from proxy.change.comments import PlacedComment
from proxy.change.text.line_selection import LineSelection
from proxy.review.partial_approval import Choice

_COLOURED_AT_ONCE = 2000  # A diff with more rows than this is drawn first and coloured afterwards.


class DiffView(ScrollView, can_focus=True):
    """Shows a diff, and tracks the current hunk, the cursor and what the user has left out."""

    DEFAULT_CSS = """
    DiffView { overflow: hidden scroll; scrollbar-size-vertical: 1; background: $background; }
    """
    ALLOW_SELECT = False

    # This is the heading of the visible file, once the heading itself has scrolled out of view.
    heading = reactive("", repaint=False)
    # These are the layout's display options, and the number of lines that the options hide.
    lens: reactive[tuple[DisplayOptions, int]] = reactive((DisplayOptions(), 0), repaint=False)
    # Without a cursor, keys act on the current hunk.
    cursor: reactive[Cursor | None] = reactive(None, repaint=False)

    def __init__(self) -> None:
        super().__init__()
        self.laid_out = Layout([], Options(80))
        self.current = 1
        self.choice: Choice = {}
        self.left_out: set[int] = set()  # These hunks are left out entirely.
        self.choosable, self.omitted = False, Painter.omitted
        # This is a callback, because a message could arrive after another diff is shown.
        self.after_choice: Callable[[], None] = lambda: None
        self._options = self.laid_out.options
        # The layout of the latest set is cached while the user views one of the set's files.
        self._latest_set = self.laid_out
        self._uncoloured: set[tuple[Syntax, int]] = set()
        self._colouring = False
        self._line_cache: dict[int, Strip] = {}

    async def prepare(
        self,
        parts: Callable[[], Sequence[Part]],
        comments: Mapping[str, tuple[PlacedComment, ...]] | None = None,
        keep_folds: bool = False,
    ) -> Layout:
        """Lay out the document that `parts` returns on a thread, without showing the result."""
        unfolded = self._options.unfolded if keep_folds else frozenset()
        lens = self._options.lens._replace(exact=keep_folds and self._options.lens.exact)
        options = replace(
            self._options,
            width=self._width(),
            unfolded=unfolded,
            comments=comments or {},
            lens=lens,
        )
        screen_height = self.app.size.height
        earlier = self.laid_out if keep_folds else self._latest_set

        def lay_out() -> Layout:
            if (wanted := parts()) is earlier.parts and options == earlier.options:
                return earlier
            return _colour_first_screen(Layout(wanted, options, earlier), screen_height)

        return await asyncio.to_thread(lay_out)

    def show(
        self, layout: Layout, left_out: Choice | None = None, keep_place: bool = False
    ) -> None:
        """Show the layout. Pass None for `left_out` if the change cannot be approved in part."""
        old, given = self.laid_out, layout.options
        self.choosable = left_out is not None
        self.choice = left_out or {}
        self.current = _same_hunk(old, layout, self.current) if keep_place else 1
        self.cursor = self.cursor if keep_place else None
        lens = self._options.lens if keep_place else self._options.lens._replace(exact=False)
        self._options = replace(
            self._options, unfolded=given.unfolded, comments=given.comments, lens=lens
        )
        self._use(layout, _same_row(old, layout, self.scroll_offset.y) if keep_place else 0)
        self._relayout()

    def step_hunk(self, by: int) -> None:
        if 1 <= self.current + by <= self.laid_out.hunks:
            self.current += by
            self.cursor = None
            top = self.laid_out.hunk_tops[self.current - 1]
            self.scroll_to(y=top, animate=False, immediate=True)
            self.redraw()

    def step_line(self, by: int, extend: bool = False) -> None:
        """Move the cursor. If there is no cursor yet, only place one at the current hunk."""
        if self.cursor:
            anchored = extend and self.cursor.anchor is None
            cursor = replace(self.cursor, anchor=self.cursor.row) if anchored else self.cursor
            self.put_cursor(cursor.step(self.laid_out, by))
        elif not self.put_cursor(Cursor.among(self.laid_out, self._visible_rows(), self.current)):
            self.scroll_relative(y=by, animate=False)

    def toggle_range(self) -> None:
        if self.cursor and self.cursor.anchor is not None:
            self.cursor = Cursor(self.cursor.row)
        elif cursor := self.cursor or Cursor.among(
            self.laid_out, self._visible_rows(), self.current
        ):
            self.cursor = Cursor(cursor.row, cursor.row)

    def put_cursor(self, cursor: Cursor | None) -> bool:
        """Set the cursor and scroll it into view. Return False if `cursor` is None."""
        if not cursor:
            return False
        layout, self.cursor = self.laid_out, cursor
        if isinstance(row := layout.row(cursor.row), DiffLine) and row.hunk:
            self.current = row.hunk
        if cursor.row not in self._visible_rows()[1:-1]:
            top, bottom = layout.top(cursor.row), layout.top(cursor.row + 1)
            y = min(max(self.scroll_offset.y, bottom + 1 - self.size.height), max(top - 1, 0))
            self.scroll_to(y=y, animate=False, immediate=True)
        return True

    @property
    def target(self) -> Target | None:
        """Return the file at the cursor, or else at the current hunk or the first visible row."""
        if self.cursor:
            return self.laid_out.target_at(self.cursor.row)
        if self.current in self._visible_hunks():
            return self.laid_out.hunk(self.current)[0].target
        rows = self._visible_rows()
        return self.laid_out.target_at(rows[0]) if rows else None

    def toggle_hunk(self, hunk: int) -> None:
        self.current = hunk
        file, lines = self.laid_out.hunk(hunk)
        self._choose(choices.with_lines(self.choice, file, LineSelection.of(lines.blocks)))

    def toggle_current_hunk(self) -> None:
        """Toggle the current hunk if it is visible. Otherwise only scroll the hunk into view."""
        if self.current in self._visible_hunks():
            self.toggle_hunk(self.current)
        else:
            self.step_hunk(0)

    def toggle_at_cursor(self) -> None:
        """Toggle the selected changed lines, a heading's file, or an unchanged line's hunk."""
        assert self.cursor
        row, lines = self.laid_out.row(self.cursor.row), self.cursor.lines(self.laid_out)
        if changed := [line for line in lines if line.changed]:
            old = frozenset(line.old for line in changed if line.old is not None)
            new = frozenset(line.new for line in changed if line.new is not None)
            self._choose(choices.with_lines(self.choice, changed[0].file, LineSelection(old, new)))
        elif isinstance(row, Note) and row.target:
            self._choose(choices.with_file(self.choice, row.target))
        elif isinstance(row, DiffLine) and row.hunk:
            self.toggle_hunk(row.hunk)
        self.cursor = Cursor(self.cursor.row)

    def _choose(self, choice: Choice) -> None:
        self.choice, self.left_out = choice, choices.hunks_left_out(choice, self.laid_out)
        self.redraw()
        self.after_choice()

    def toggle_split(self) -> None:
        self._options = replace(self._options, split=not self._options.split)
        self._relayout()

    def toggle_folds(self) -> None:
        all_open = self._options.unfolded is None
        self._options = replace(self._options, unfolded=frozenset() if all_open else None)
        self._relayout()

    @property
    def has_two_forms(self) -> bool:
        """Return True if the user can switch between a readable diff and the exact bytes."""
        return self.laid_out.is_inexact or self.laid_out.options.lens.exact

    def toggle_lens(self, field: str) -> None:
        lens = self._options.lens
        lens = lens._replace(**{field: not getattr(lens, field)})
        self._options = replace(self._options, lens=lens)
        self._relayout()

    def redraw(self) -> None:
        self._line_cache.clear()
        self.refresh()

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.redraw())

    def watch_cursor(self) -> None:
        self.redraw()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.heading = self.laid_out.heading_above(self.scroll_offset.y)
        if (visible_hunks := self._visible_hunks()) and self.current not in visible_hunks:
            self.current = (
                visible_hunks[0] if self.current < visible_hunks[0] else visible_hunks[-1]
            )
            self.redraw()
        # No key may act on a line that cannot be seen.
        if self.cursor and self.cursor.row not in (rows := self._visible_rows()):
            self.cursor = Cursor.among(self.laid_out, rows, self.current)

    def on_resize(self) -> None:
        self._relayout()

    def on_click(self, event: events.Click) -> None:
        if (y := event.y + self.scroll_offset.y) >= self.laid_out.height:
            return
        row, _ = self.laid_out.at(y)
        if isinstance(row, Divider) and event.x < self._width() - BOX_WIDTH and row.hidden:
            self._options = replace(
                self._options, unfolded=frozenset({*(self._options.unfolded or ()), row.fold})
            )
            self._relayout()
        elif isinstance(row, Divider) and row.hunk and self.choosable and row.fold[0].is_exact:
            self.toggle_hunk(row.hunk)
        elif isinstance(row, Divider) and row.hunk:
            self.current, self.cursor = row.hunk, None
            self.redraw()
        elif is_selectable(row):
            index = self.laid_out.index_at(y)
            start = self.cursor.rows[0] if event.shift and self.cursor else None
            in_same_section = start in self.laid_out.section_rows(index)
            self.put_cursor(Cursor(index, start if in_same_section else None))

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        if y not in self._line_cache:
            if len(self._line_cache) > 1000:
                self._line_cache.clear()
            self._line_cache[y] = self._draw(y)
        return self._line_cache[y]

    def _draw(self, y: int) -> Strip:
        palette, painter = palette_of(self.app), self._painter(y)
        segments = painter.line(y) if y < self.laid_out.height else []
        self._uncoloured |= painter.uncoloured
        if self._uncoloured and not self._colouring:
            self._colouring = True
            self._colour()
        base_style = Style(color=palette.text, bgcolor=palette.background)
        return Strip(segments).adjust_cell_length(self._width(), base_style)

    def _painter(self, y: int) -> Painter:
        palette = palette_of(self.app)
        painter = Painter(self.laid_out, palette, self.current, self.left_out, self.choosable)
        painter.choice, painter.cursor, painter.omitted = self.choice, self.cursor, self.omitted
        return painter

    @work(group="colour")
    async def _colour(self) -> None:
        wanted, self._uncoloured = self._uncoloured, set()
        await asyncio.to_thread(_colour_all, wanted)
        # The redraw requests any lines that still have no colour.
        self._uncoloured, self._colouring = set(), False
        self.redraw()

    def _visible_hunks(self) -> range:
        layout, top = self.laid_out, self.scroll_offset.y
        first = bisect_right(layout.hunk_ends, top) + 1
        return range(first, bisect_right(layout.hunk_tops, top + self.size.height - 1) + 1)

    def _visible_rows(self) -> range:
        layout, top = self.laid_out, self.scroll_offset.y
        bottom = min(top + self.size.height, layout.height) - 1
        return (
            range(layout.index_at(top), layout.index_at(bottom) + 1) if top <= bottom else range(0)
        )

    def _width(self) -> int:
        return self.scrollable_content_region.width or self._options.width

    def _relayout(self) -> None:
        self._options = replace(self._options, width=self._width())
        if self._options != self.laid_out.options:
            self._lay_out_again()

    @work(group="layout", exclusive=True)
    async def _lay_out_again(self) -> None:
        old = self.laid_out
        new = await asyncio.to_thread(Layout, old.parts, self._options, old)
        if self.laid_out is old:
            same = _same_place if old.options.lens == new.options.lens else _same_row
            self.current = _same_hunk(old, new, self.current)
            self._use(new, same(old, new, self.scroll_offset.y))
            self._relayout()

    def _use(self, layout: Layout, y: int) -> None:
        cursor, self.cursor = (
            self.cursor and self.cursor.move_to_layout(self.laid_out, layout),
            None,
        )
        self.laid_out, self.left_out = layout, choices.hunks_left_out(self.choice, layout)
        self.lens = layout.options.lens, layout.hidden
        self._latest_set = layout if len(layout.files) > 1 else self._latest_set
        set_content_height(self, layout.height)
        self.scroll_to(y=y, animate=False, immediate=True, force=True)
        self.put_cursor(cursor)
        self.heading = layout.heading_above(self.scroll_offset.y)
        self.redraw()


def _same_place(old: Layout, new: Layout, y: int) -> int:
    """Return the scroll position in `new` that keeps the distance to the nearest hunk."""
    if not old.hunks or (y == 0 and old.options.unfolded == new.options.unfolded):
        return y
    hunk = min(range(old.hunks), key=lambda hunk: abs(old.hunk_tops[hunk] - y))
    return new.hunk_tops[hunk] + y - old.hunk_tops[hunk]


def _same_row(old: Layout, new: Layout, y: int) -> int:
    """Return the scroll position in `new` that keeps the same row at the top."""
    if not 0 < y < old.height or (index := new.find(top := old.index_at(y), old)) is None:
        return y
    return new.top(index) + y - old.top(top)


def _same_hunk(old: Layout, new: Layout, hunk: int) -> int:
    if hunk <= old.hunks and new.has(file := old.hunk(hunk)[0]):
        return hunk - old.hunks_before(file) + new.hunks_before(file)
    return max(min(hunk, new.hunks), 1)


def _colour_first_screen(layout: Layout, screen_height: int) -> Layout:
    if layout.height <= _COLOURED_AT_ONCE:
        painter = Painter(layout, DARK)
        for y in range(min(screen_height, layout.height)):
            painter.line(y)
        _colour_all(painter.uncoloured)
    return layout


def _colour_all(lines: set[tuple[Syntax, int]]) -> None:
    for syntax, number in lines:
        syntax.colour(number)
