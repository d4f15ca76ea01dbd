"""A diff that can be searched."""

import asyncio
from bisect import bisect_left

from textual import work
from textual.reactive import reactive

from console.diff.cursor import Cursor, is_stop
from console.diff.diff_view import DiffView
from console.diff.layout import Layout
from console.diff.paint import Painter
from console.diff.search import MOST_MATCHES, Match, Search
from console.text.escape import visible

_LONGEST_QUOTED = 20


class SearchView(DiffView):
    """A search lasts until it is ended, whatever is put on show meanwhile."""

    tally = reactive("", repaint=False)  # the text, and which of its matches is the current one

    def __init__(self) -> None:
        super().__init__()
        self.search: Search | None = None
        self.matches: list[Match] = []
        self._at: int | None = None
        self._seek_from: int | None = None  # a screen line, while a match is yet to be gone to
        self._scanned = asyncio.Event()
        self._scanned.set()

    def find(self, text: str, start: int = 0) -> None:
        """Go to the first match from this screen line on. No text ends the search."""
        self.search, self._seek_from = Search(text) if text else None, start
        self._search_again()

    async def finds_nothing(self) -> bool:
        layout = self.laid_out
        await self._scanned.wait()
        return bool(self.search) and not self.matches and self.laid_out is layout

    def step_match(self, by: int) -> None:
        """From the current one if that is in sight, and else from the top of what is."""
        top, at = self.scroll_offset.y, self._at
        if at is None or not top <= self.matches[at].y < top + self.size.height:
            at = bisect_left(self.matches, (top,)) - (by > 0)
        self._go_to(at + by)

    def _go_to(self, number: int) -> None:
        self._at, self._seek_from = number % len(self.matches), None
        match, height = self.matches[self._at], self.size.height
        if not 0 <= match.y - self.scroll_offset.y < height * 2 // 3:
            self.scroll_to(y=match.y - height // 3, animate=False, immediate=True)
        self.cursor = Cursor(match.row) if is_stop(self.laid_out.row(match.row)) else None
        self._tell()

    def _use(self, layout: Layout, y: int) -> None:
        super()._use(layout, y)
        self._search_again()

    def _search_again(self) -> None:
        self.matches, self._at = [], None
        if not self.search:
            if self.tally:
                self._tell()
        elif self._scanned.is_set():
            self._scanned.clear()
            self._scan()

    @work(group="search")
    async def _scan(self) -> None:
        """One scan at a time, however fast the person types: a thread cannot be stopped."""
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
            self._at = next((n for n, m in enumerate(self.matches) if m.row == cursor.row), None)
        self._tell()

    def _tell(self) -> None:
        self.redraw()
        self.tally = _tally(self.search.text, self._at, len(self.matches)) if self.search else ""

    def _painter(self, y: int) -> Painter:
        painter = super()._painter(y)
        painter.search = self.search
        painter.on_match = self._at is not None and self.matches[self._at].y == y
        return painter


def _tally(text: str, at: int | None, total: int) -> str:
    quoted = f"“{visible(text[:_LONGEST_QUOTED])}{'…' * (len(text) > _LONGEST_QUOTED)}”"
    many = f"{total:,}{'+' * (total == MOST_MATCHES)}"
    if at is not None:
        return f"{quoted} {at + 1:,} of {many}"
    return f"{quoted} on {many} line{'s' * (total > 1)}" if total else f"{quoted} not found"
