"""List recent file activity on disk in the Activity panel, with the newest line last."""

import os
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from rich.text import Text
from textual import events
from textual.geometry import Size

from console.look import list_rows
from console.look.palette import Palette
from console.text import describe
from console.widgets.row_list import RowList
from proxy.change.records import ChangeSummary
from proxy.history.activity import ActivityLine
from proxy.util.paths import ancestors, within
from proxy.util.units import count

KEPT = 2000
_COLOURS = {"created": "green", "modified": "accent", "deleted": "red", "moved": "violet"}
_WIDE = 60
# A line is not linked to an entry that starts more than this many seconds after the line.
_LONGEST_BURST = 60
_RECENT_SECONDS = 20 * 3600  # An older line shows its date instead of its time.


class ActivityList(RowList[ActivityLine]):
    """Scrolls to the newest line, except while the user is browsing the list."""

    def __init__(self, watching: bool) -> None:
        super().__init__("Activity", "" if watching else "Not watching.")
        self._watching = watching
        self.roots: set[str] = set()
        self.in_use = False
        self._outside = self._total = 0
        self._entries = deque[tuple[ChangeSummary, frozenset[str]]](maxlen=20)

    def add_roots(self, roots: set[str]) -> None:
        if self._watching and not self.roots:
            self.empty = "Nothing has changed on disk." if roots else "No folder is watched."
            self.refresh()
        self.roots |= roots

    def add(self, lines: Sequence[ActivityLine], entries: Sequence[ChangeSummary] = ()) -> None:
        """Append lines, and link lines to the `entries` that record changes outside the gate.

        A line arrives at once, but its entry arrives only when the burst of changes is over.
        """
        before, earlier = self.selected, len(self.rows)
        self._entries.extend((entry, frozenset(entry.paths)) for entry in entries)
        self.rows = [self._link_to_entry(line) for line in [*self.rows, *lines[-KEPT:]][-KEPT:]]
        self._total += len(lines)
        self._outside += sum(not (line.change or line.problem) for line in lines)
        notes = [f"{self._outside:,} outside the gate"] if self._outside else []
        if self._total > KEPT:
            notes.append(f"the last {KEPT:,} of {count(self._total, 'event')}")
        self.border_subtitle = " · ".join(notes)
        self.virtual_size = Size(0, len(self.rows))
        self.cursor = max(self.cursor - (earlier + len(lines) - len(self.rows)), 0)
        self._follow_newest()
        if self.in_use and self.selected != before:
            self.post_message(self.Selected(self))

    def use(self, in_use: bool) -> None:
        self.in_use = in_use
        self._follow_newest()

    def on_resize(self) -> None:
        self._follow_newest()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        """Select the row on mouse down.

        The panel grows when it gets the focus, so another row is under the pointer by the time of
        the click.
        """
        self.in_use = True
        if (index := self.index_under(event)) is not None:
            self.select(index)

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()

    def shows_cursor(self) -> bool:
        return self.in_use

    def draw(self, row: ActivityLine, width: int, palette: Palette) -> Text:
        clock = describe.time_of_day(row.time)[: None if width >= _WIDE else 5]
        if time.time() - row.time > _RECENT_SECONDS:
            clock = describe.local_datetime(row.time)[5:10].ljust(len(clock))
        left = Text.assemble((f"{clock} ", palette.faint))
        if row.problem:
            return Text.assemble(left, (describe.first_line(row.problem), f"bold {palette.amber}"))
        left.append(f"{row.what:<9}", getattr(palette, _COLOURS.get(row.what, "muted")))
        subject = self._short_path(row.path)
        subject = (
            describe.format_move(self._short_path(row.source), subject) if row.source else subject
        )
        route = f"{row.route} #{row.entry}" if row.entry and width >= _WIDE else row.route
        origin = Text(route, palette.muted if row.change else f"bold {palette.amber}")
        if row.warnings:
            warning = f"! {row.warnings[0].partition(',')[0]}  "
            fits = len(warning) + len(subject) + left.cell_len + origin.cell_len < width
            origin = Text.assemble((warning if fits else "! ", f"bold {palette.red}"), origin)
        return list_rows.fit(left, list_rows.path_label(subject, palette), origin, width)

    def draw_one_line(self, width: int, palette: Palette) -> Text:
        """Show the newest line. With little room, only its path and what was outside the gate."""
        row = self.rows[-1]
        if row.problem or width >= _WIDE:
            return self.draw(row, width, palette)
        origin = Text(row.route, palette.muted if row.change else palette.amber)
        if self._outside > (0 if row.change else 1):
            origin = Text(f"{self._outside:,} outside the gate", palette.amber)
        if row.warnings:
            origin = Text.assemble(("! ", f"bold {palette.red}"), origin)
        path = list_rows.path_label(self._short_path(row.path), palette)
        return list_rows.fit(Text(), path, origin, width)

    def _follow_newest(self) -> None:
        self.refresh()
        if not self.in_use:
            self.cursor = max(len(self.rows) - 1, 0)
            self.scroll_end(animate=False)

    def _link_to_entry(self, line: ActivityLine) -> ActivityLine:
        for entry, paths in () if line.change or line.entry or line.problem else self._entries:
            in_time = entry.created - _LONGEST_BURST < line.time <= (entry.decided or 0)
            if in_time and not paths.isdisjoint((line.path, *ancestors(line.path))):
                return replace(line, entry=entry.id)
        return line

    def _short_path(self, path: str) -> str:
        """Return the path relative to its root, with the root's name if there are several."""
        root = min((root for root in self.roots if within(path, root)), key=len, default="")
        return describe.short_path(path, os.path.dirname(root) if len(self.roots) > 1 else root)
