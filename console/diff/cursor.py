"""Track the line cursor in a diff, and the range of lines that is selected with it."""

from dataclasses import dataclass, replace

from console.diff.document import Note
from console.diff.layout import Layout
from console.diff.sections import DiffLine, Divider, Row


@dataclass(frozen=True)
class Cursor:
    """A selected row or range of rows, by index in one layout. A range stays within one file."""

    row: int
    anchor: int | None = None

    @property
    def rows(self) -> range:
        ends = self.row, self.row if self.anchor is None else self.anchor
        return range(min(ends), max(ends) + 1)

    @classmethod
    def among(cls, layout: Layout, rows: range, hunk: int = 0) -> "Cursor | None":
        """Return a cursor on the first changed line of `hunk` in `rows`.

        If there is no such line, use the first row that can be selected.
        """
        stops = [(index, row) for index in rows if is_selectable(row := layout.row(index))]
        changed = (
            i for i, row in stops if type(row) is DiffLine and row.changed and row.hunk == hunk
        )
        return cls(next(changed, stops[0][0])) if stops else None

    def step(self, layout: Layout, by: int) -> "Cursor":
        """Return the cursor moved to the next selectable row in the direction `by`."""
        reach = range(layout.rows) if self.anchor is None else layout.section_rows(self.anchor)
        index = self.row + by
        while index in reach and not is_selectable(layout.row(index)):
            index += by
        return replace(self, row=index) if index in reach else self

    def move_to_layout(self, old: Layout, new: Layout) -> "Cursor | None":
        """Return a cursor on the same lines in the `new` layout.

        A cursor on a comment that has been removed moves up one row.
        """
        rows = (new.find(n, old) for n in (self.row, self.row - 1) if n >= 0)
        if (row := next((n for n in rows if n is not None), None)) is None:
            return None
        anchor = None if self.anchor is None else new.find(self.anchor, old)
        return Cursor(row, anchor if anchor in new.section_rows(row) else None)

    def lines(self, layout: Layout) -> list[DiffLine]:
        return [row for row in map(layout.row, self.rows) if isinstance(row, DiffLine)]


def is_selectable(row: Row) -> bool:
    """Return True if the cursor can be placed on the row."""
    if isinstance(row, Note):
        return row.heading and row.target is not None
    return not isinstance(row, Divider)
