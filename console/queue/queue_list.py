"""Draw the list of pending changes, and move the selection through it."""

from collections.abc import Container, Hashable
from itertools import chain

from rich.text import Text

from console.look import list_rows
from console.look.palette import Palette
from console.queue.progress import Progress
from console.queue.rows import QueueRow, Role
from console.text import describe
from console.text.escape import visible
from console.widgets.row_list import RowList
from proxy.change.records import ChangeSummary
from proxy.util.units import count

SIGNS = {
    Role.NEW: ("+ ", "green"),
    Role.CHANGED: ("~ ", "accent"),
    Role.REPLACED: ("~ ", "amber"),
    Role.MOVED: ("→ ", "violet"),
    Role.DELETED: ("− ", "red"),
    Role.FOLDER: ("", "muted"),
}


def _subject(entry: ChangeSummary, room: int) -> str:
    """Return the change's subject, or the number of its files if their names do not fit."""
    subject, is_list = (
        describe.subject(entry),
        len(entry.paths) > 1 and not describe.has_source_and_target(entry),
    )
    return count(len(entry.paths), "file") if is_list and len(subject) >= room else subject


class QueueList(RowList[QueueRow]):
    """Lists the pending changes, with the review status of each."""

    def __init__(self) -> None:
        super().__init__("Queue")
        self.progress = Progress()
        # This holds the id of the first change of each set that is being checked.
        self.checking: Container[int] = ()

    def key_of(self, row: QueueRow) -> Hashable:
        return row.key

    def is_heading(self, row: QueueRow) -> bool:
        return row.depth < 0

    @property
    def selected_whole(self) -> QueueRow | None:
        """Return the row of the set or held change that the selected row belongs to."""
        return next((row for row in self.rows[self.cursor :: -1] if not row.depth), None)

    def select_unread(self) -> bool:
        """Select the next unviewed file of this set, or unviewed held change of this task.

        If none is left, select the set, which is then ready for a decision, and return False.
        """
        here, rows = self.rows[self.cursor].entries[0], self.rows
        near = (
            index
            for index in chain(range(self.cursor + 1, len(rows)), range(self.cursor + 1))
            if (first := rows[index].entries[0]).task == here.task and first.staged == here.staged
        )
        whole = self.cursor
        for index in near:
            row = rows[index]
            whole = index if row.role == Role.SET else whole
            if (row.steps or row.role == Role.CHANGE) and row.key not in self.progress.viewed:
                self.select(index)
                return True
        self.select(whole)
        return False

    def draw(self, row: QueueRow, width: int, palette: Palette) -> Text:
        entry, digits = row.entries[0], max(len(str(self.progress.newest)), 2)
        name = Text(visible(entry.agent), "bold")
        if row.role == Role.PROJECT:
            name = Text(describe.short_path(row.path), f"bold {palette.accent}")
            return list_rows.fit(Text(), name, Text(f"{len(row.entries):,}", palette.muted), width)
        if row.role == Role.TASK:
            left = Text(f"{'◇':>{digits}} held   ", palette.muted)
            return list_rows.fit(left, name, Text(f"task {entry.task}", palette.faint), width)
        worst = max(
            row.flagged, key=lambda e: (e.conflict, e.stale, bool(e.warnings)), default=entry
        )
        flags = Text.assemble(list_rows.flags(worst, palette), self._progress_marks(row, palette))
        if row.role == Role.CHANGE:
            number = Text(f"{entry.id:>{digits}} ", palette.muted)
            left = Text.assemble(number, list_rows.kind_label(entry.label, palette))
            right = Text.assemble(list_rows.totals(entry, palette), flags)
            subject = _subject(entry, room := width - left.cell_len - right.cell_len)
            if len(subject) >= room and len(subject.rpartition("/")[2]) + len("…/") >= room:
                right = flags  # A file's name is more useful than its totals.
            return list_rows.fit(left, list_rows.path_label(subject, palette), right, width)
        counts = list_rows.line_counts(row.added, row.removed, palette)
        right = Text.assemble(counts or Text(row.nature, palette.muted), flags)
        if row.role == Role.SET:
            state = "amend " if entry.task in self.progress.sent_back else "staged"
            left = Text.assemble((f"{'◆':>{digits}} {state} ", palette.violet))
            name.truncate(max(width - left.cell_len - right.cell_len - 1, 4), overflow="ellipsis")
            return list_rows.fit(left, name, right, width)
        sign, colour = SIGNS[row.role]
        indent = " " * min(digits + 2 * row.depth - 1, width // 3)
        left = Text.assemble(indent, (sign, getattr(palette, colour)))
        if row.role == Role.FOLDER:
            return list_rows.fit(left, Text(visible(row.label), palette.muted), Text(), width)
        label_colour = palette.muted if row.key in self.progress.viewed else palette.text
        return list_rows.fit(left, Text(visible(row.label), label_colour), right, width)

    def _progress_marks(self, row: QueueRow, palette: Palette) -> Text:
        progress, marks = self.progress, Text()
        if not row.depth and row.entries[0].id in self.checking:
            marks.append(" checking", palette.amber)
        elif (passed := progress.passed.get(row.key)) is not None:
            marks.append(*((" pass", palette.green) if passed else (" FAIL", palette.red)))
        if comments := progress.unsent.get(row.key):
            marks.append(f" ✎{comments}", palette.amber)
        if row.key in progress.viewed:
            marks.append(" ✓", palette.green)
        elif row.key in progress.changed:
            marks.append(" ↻", palette.amber)
        return marks
