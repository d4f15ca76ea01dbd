"""Add searching to the diff widget: find matches on a thread, and step through them."""

import asyncio
from bisect import bisect_left

from textual import work
from textual.reactive import reactive

from console.diff.cursor import Cursor, is_selectable
from console.diff.diff_view import DiffView
from console.diff.layout import Layout
from console.diff.paint import Painter
from console.diff.search import MOST_MATCHES, Match, Search
from console.text.escape import visible

_LONGEST_QUOTED = 20


class SearchView(DiffView):
    """A diff view with a search, which stays active when another diff is shown."""

    # This status text gives the search text and the number of the current match.
    tally = reactive("", repaint=False)

    def __init__(self) -> None:
        super().__init__()
        self.search: Search | None = None
        self.matches: list[Match] = []
        self._current_match: int | None = None
        # The next scan jumps to the first match from this screen line, if one is set.
        self._seek_from: int | None = None
        self._scanned = asyncio.Event()
        self._scanned.set()

    def find(self, text: str, start: int = 0) -> None:
        """Go to the first match at or below screen line `start`. Empty text ends the search."""
        self.search, self._seek_from = Search(text) if text else None, start
        self._search_again()

    async def finds_nothing(self) -> bool:
        layout = self.laid_out
        await self._scanned.wait()
        return bool(self.search) and not self.matches and self.laid_out is layout

    def step_match(self, by: int) -> None:
        """Step from the current match if it is visible, or else from the top of the view."""
        top, current = self.scroll_offset.y, self._current_match
        if current is None or not top <= self.matches[current].y < top + self.size.height:
            current = bisect_left(self.matches, (top,)) - (1 if by > 0 else 0)
        self._go_to(current + by)

    def _go_to(self, number: int) -> None:
        self._current_match, self._seek_from = number % len(self.matches), None
        match, height = self.matches[self._current_match], self.size.height
        if not 0 <= match.y - self.scroll_offset.y < height * 2 // 3:
            self.scroll_to(y=match.y - height // 3, animate=False, immediate=True)
        self.cursor = Cursor(match.row) if is_selectable(self.laid_out.row(match.row)) else None
        self._update_tally()

    def _use(self, layout: Layout, y: int) -> None:
        super()._use(layout, y)
        self._search_again()

    def _search_again(self) -> None:
        self.matches, self._current_match = [], None
        if not self.search:
            if self.tally:
                self._update_tally()
        elif self._scanned.is_set():
            self._scanned.clear()
            self._scan()

    @work(group="search")
    async def _scan(self) -> None:
        """Find the matches. Only one scan runs at a time, because a thread cannot be stopped."""
        while search := self.search:
            layout = self.laid_out
            matches = await asyncio.to_thread(search.matches, layout)
            if (search, layout) == (self.search, self.laid_out):
                self.matches = matches
                break
        self._scanned.set()
        if self.matches and self._seek_from is not None:
            self._go_to(bisect_left(self.matches, (self._seek_from,)))
        elif cursor := self.cursor:
            self._current_match = next(
                (n for n, m in enumerate(self.matches) if m.row == cursor.row), None
            )
        self._update_tally()

    def _update_tally(self) -> None:
        self.redraw()
        self.tally = (
            _tally(self.search.text, self._current_match, len(self.matches)) if self.search else ""
        )

    def _painter(self, y: int) -> Painter:
        painter = super()._painter(y)
        painter.search = self.search
        painter.on_match = (
            self._current_match is not None and self.matches[self._current_match].y == y
        )
        return painter


def _tally(text: str, current: int | None, total: int) -> str:
    ellipsis = "…" if len(text) > _LONGEST_QUOTED else ""
    quoted = f"“{visible(text[:_LONGEST_QUOTED])}{ellipsis}”"
    total_text = f"{total:,}+" if total == MOST_MATCHES else f"{total:,}"
    if current is not None:
        return f"{quoted} {current + 1:,} of {total_text}"
    return (
        f"{quoted} on {total_text} line{'s' if total > 1 else ''}"
        if total
        else f"{quoted} not found"
    )
