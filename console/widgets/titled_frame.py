"""Provide a bordered container whose titles can change often."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from rich.text import Text
from textual.containers import Vertical
from textual.geometry import Region


class TitledFrame(Vertical):
    """A container that repaints only one line of its border when a title changes.

    Textual repaints all of a widget for a new title, which costs more than scrolling a page.
    """

    _titles = Text(), Text()
    _lines_to_repaint: tuple[Region, ...] = ()

    def set_titles(self, title: Text, subtitle: Text) -> None:
        (old_title, old_subtitle), self._titles = self._titles, (title, subtitle)
        if title != old_title:
            with self._repainting_only(0):
                self.border_title = title
        if subtitle != old_subtitle:
            with self._repainting_only(self.outer_size.height - 1):
                self.border_subtitle = subtitle

    @contextmanager
    def _repainting_only(self, y: int) -> Iterator[None]:
        line = Region(0, y, self.outer_size.width, 1).translate(-self.content_offset)
        self._lines_to_repaint = (line,) if self.outer_size else ()
        try:
            yield
        finally:
            self._lines_to_repaint = ()

    def refresh(self, *regions: Region, **options: bool) -> Self:
        return super().refresh(*(regions or self._lines_to_repaint), **options)
