"""What has just happened on disk, newest last."""

import os
from collections.abc import Sequence

from rich.text import Text
from textual.binding import Binding
from textual.geometry import Size

from console.render import rows, words
from console.render.palette import Palette
from console.widgets.row_list import RowList
from proxy.gate.outside.activity import Line
from proxy.paths import within
from proxy.units import count

KEPT = 2000
_COLOURS = {"created": "green", "modified": "accent", "deleted": "red", "moved": "violet"}
_WIDE = 60


class ActivityList(RowList[Line]):
    BINDINGS = [Binding("down", "scroll_down", show=False), Binding("up", "scroll_up", show=False)]

    def __init__(self, watching: bool) -> None:
        super().__init__(
            "Activity", "Nothing has changed on disk." if watching else "Not watching."
        )
        self.roots: set[str] = set()
        self._outside = self._total = 0

    def add(self, lines: Sequence[Line]) -> None:
        following = self.scroll_offset.y >= self.max_scroll_y or not self.has_focus
        self.rows = [*self.rows, *lines[-KEPT:]][-KEPT:]
        self._total += len(lines)
        self._outside += sum(not (line.change or line.problem) for line in lines)
        notes = [f"{self._outside:,} outside the gate"] if self._outside else []
        notes += [f"the last {KEPT:,} of {count(self._total, 'event')}"] * (self._total > KEPT)
        self.border_subtitle = " · ".join(notes)
        self.virtual_size = Size(0, len(self.rows))
        self.refresh()
        if following:
            self.scroll_end(animate=False)

    def on_resize(self) -> None:
        if not self.has_focus:
            self.scroll_end(animate=False)

    def shows_cursor(self) -> bool:
        return False

    def draw(self, row: Line, width: int, palette: Palette) -> Text:
        clock = words.clock(row.time)
        left = Text.assemble((f"{clock if width >= _WIDE else clock[:5]} ", palette.faint))
        if row.problem:
            return Text.assemble(left, (words.first_line(row.problem), f"bold {palette.amber}"))
        left.append(f"{row.what:<9}", getattr(palette, _COLOURS.get(row.what, "muted")))
        subject = self._short(row.path)
        subject = words.both_ends(self._short(row.source), subject) if row.source else subject
        origin = Text(row.route, palette.muted if row.change else f"bold {palette.amber}")
        return rows.fit(left, rows.path_label(subject, palette), origin, width)

    def _short(self, path: str) -> str:
        """With several roots, a path starts with the name of its own."""
        root = min((root for root in self.roots if within(path, root)), key=len, default="")
        return words.short_path(path, os.path.dirname(root) if len(self.roots) > 1 else root)
