"""Draw the list of pending changes, move the selection through it, and fold its folders."""

from collections.abc import Container, Hashable, Iterator, Sequence
from itertools import chain

from rich.text import Text
from textual import events
from textual.message import Message

from console.look import list_rows
from console.look.palette import Palette
from console.queue.progress import Progress
from console.queue.rows import QueueRow, Role
from console.queue.task_row import draw_task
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
}


def _subject(entry: ChangeSummary, room: int) -> str:
    """Return the change's subject, or the number of its files if their names do not fit."""
    subject, is_list = (
        describe.subject(entry),
        len(entry.paths) > 1 and not entry.has_source_and_target,
    )
    return count(len(entry.paths), "file") if is_list and len(subject) >= room else subject


def _rows_above(rows: Sequence[QueueRow], index: int) -> Iterator[int]:
    """Yield the indexes of the folders that a row is in, innermost first, and then of its set."""
    depth = rows[index].depth
    while depth > 0:
        index -= 1
        # A task's questions stand between its row and its files.
        if rows[index].depth < depth and rows[index].role != Role.CHANGE:
            depth = rows[index].depth
            yield index


class QueueList(RowList[QueueRow]):
    """Lists the pending changes, with the review status of each."""

    class Folded(Message):
        """The user has folded or unfolded a folder."""

    def __init__(self) -> None:
        super().__init__("Queue")
        self.progress = Progress()
        # This holds the id of the first change of each set that is being checked.
        self.checking: Container[int] = ()
        self._all_rows: Sequence[QueueRow] = ()  # `rows` lacks those in folded folders.
        self._folded: dict[Hashable, bool] = {}  # These are the user's own choices.
        self._has_several_tasks = False
        self._being_read = 0  # The user has gone into this task's files, and is still at the task.

    def show(self, rows: Sequence[QueueRow]) -> None:
        if (row := self.selected) and (row.depth > 0 or row.task != self._being_read):
            self._being_read = row.task if row.depth > 0 else 0
        self._all_rows = rows
        self._has_several_tasks = len({row.task for row in rows if not row.depth}) > 1
        self.set_rows(list(self._unfolded_rows()))

    def is_folded(self, row: QueueRow) -> bool:
        """Return True for a folded folder or task.

        Generated files start folded, unless one is flagged. So does a task that opens on its story,
        while it works or has others beside it, unless the user is reading its files.
        """
        if not row.can_fold:
            return False
        if task := row.listed:
            is_crowded = (task.is_live or self._has_several_tasks) and task.id != self._being_read
            return self._folded.get(row.key, task.has_prompt and is_crowded)
        return self._folded.get(row.key, row.generated and not row.flagged)

    def _unfolded_rows(self) -> Iterator[QueueRow]:
        folded: QueueRow | None = None
        for row in self._all_rows:
            if row.role == Role.CHANGE:
                yield row
            elif not (folded and row.depth > folded.depth):
                folded = row if self.is_folded(row) else None
                yield row

    def _fold(self, folders: Sequence[QueueRow], folded: bool) -> None:
        self._folded.update((folder.key, folded) for folder in folders)
        self.show(self._all_rows)
        self.post_message(self.Folded())

    def action_toggle_folder(self) -> None:
        if (row := self.selected) and row.can_fold:
            self._fold([row], not self.is_folded(row))

    def action_fold_folder(self) -> None:
        """Fold the selected folder. From any other row of a set, go up to its folder first."""
        if not (row := self.selected):
            return
        if not row.can_fold or self.is_folded(row):
            self.select(next(_rows_above(self.rows, self.cursor), self.cursor))
        if (row := self.rows[self.cursor]).can_fold:
            self._fold([row], True)

    def action_unfold_folder(self) -> None:
        if (row := self.selected) and self.is_folded(row):
            self._fold([row], False)

    def on_click(self, event: events.Click) -> None:
        """Fold or unfold a folder that was selected before the click."""
        if self.index_under(event) == self.cursor:
            self.action_toggle_folder()

    def key_of(self, row: QueueRow) -> Hashable:
        return row.key

    def is_heading(self, row: QueueRow) -> bool:
        return row.depth < 0

    @property
    def selected_whole(self) -> QueueRow | None:
        """Return the row of the set or held change that the selected row belongs to."""
        if not self.rows:
            return None
        return self.rows[min(_rows_above(self.rows, self.cursor), default=self.cursor)]

    def select_task(self, task: int) -> bool:
        """Select the row of the task's whole set, and return False if the queue has none."""
        for index, row in enumerate(self.rows):
            if row.role == Role.SET and row.task == task:
                self.select(index)
                return True
        return False

    def select_unread(self) -> bool:
        """Select the next unviewed file of this set, or unviewed held change of this task.

        A folded folder is opened for that, except the one of generated files. If none is left,
        select the set, which is then ready for a decision, and return False.
        """
        listed = {row.key for row in self.rows}
        for index in self._unread():
            row = self._all_rows[index]
            if row.key not in listed:
                if row.generated:
                    continue
                *folders, whole = (self._all_rows[n] for n in _rows_above(self._all_rows, index))
                self._folded.pop(whole.key, None)
                self._being_read = whole.task
                self._fold(folders, False)
            self.select(next(n for n, shown in enumerate(self.rows) if shown is row))
            return True
        self.select(min(_rows_above(self.rows, self.cursor), default=self.cursor))
        return False

    def has_unread(self) -> bool:
        return next(self._unread(), None) is not None

    def _unread(self) -> Iterator[int]:
        """Yield the index among all rows of each that is left to view, from the selection on."""
        selected, rows = self.rows[self.cursor], self._all_rows
        is_held = selected.role == Role.CHANGE
        start = next(index for index, row in enumerate(rows) if row is selected) + 1
        for index in chain(range(start, len(rows)), range(start)):
            row = rows[index]
            is_near = row.task == selected.task and (row.role == Role.CHANGE) == is_held
            is_viewable = row.steps or row.role == Role.CHANGE
            if is_near and is_viewable and row.key not in self.progress.viewed:
                yield index

    def draw(self, row: QueueRow, width: int, palette: Palette) -> Text:
        if row.role == Role.PROJECT:
            name = Text(describe.short_path(row.path), f"bold {palette.accent}")
            waiting = Text(f"{row.to_decide:,}" if row.to_decide else "", palette.muted)
            return list_rows.fit(Text(), name, waiting, width)
        if task := row.listed:
            sent_back = task.id in self.progress.sent_back
            marks = self._marks(row, palette)
            return draw_task(task, row, marks, width, palette, sent_back=sent_back)
        entry, digits = row.entries[0], max(len(str(self.progress.newest)), 2)
        name = Text(visible(entry.agent), "bold")
        if row.role == Role.TASK:
            left = Text(f"{'◇':>{digits}} asking ", palette.muted)
            return list_rows.fit(left, name, Text(f"task {entry.task}", palette.faint), width)
        flags = self._marks(row, palette)
        if row.role == Role.CHANGE:
            number = Text(f"{entry.id:>{digits}} ", palette.muted)
            left = Text.assemble(number, list_rows.kind_label(entry.caption, palette))
            right = Text.assemble(list_rows.totals(entry, palette), flags)
            subject = _subject(entry, room := width - left.cell_len - right.cell_len)
            if len(subject) >= room and len(subject.rpartition("/")[2]) + len("…/") >= room:
                right = flags  # A file's name is more useful than its totals.
            return list_rows.fit(left, list_rows.path_label(subject, palette), right, width)
        counts = list_rows.line_counts(row.added, row.removed, palette)
        right = Text.assemble(counts or Text(row.nature, palette.muted), flags)
        if row.role == Role.SET:
            state = "sent back" if entry.task in self.progress.sent_back else list_rows.REVIEW
            left = Text.assemble((f"{'◆':>{digits}} {state} ", palette.violet))
            name.truncate(max(width - left.cell_len - right.cell_len - 1, 4), overflow="ellipsis")
            return list_rows.fit(left, name, right, width)
        indent = " " * min(digits + 2 * row.depth - 1, width // 3)
        if self.is_folded(row):
            left = Text.assemble(indent, ("▹ ", palette.muted))
            label = Text(visible(row.label), palette.muted)
            files = Text(f" {count(row.files, 'file')}", palette.faint)
            if not row.generated and (left + label + files + right).cell_len < width:
                label += files
            return list_rows.fit(left, label, right, width)
        if row.role == Role.FOLDER:
            left = Text.assemble(indent, ("▿ ", palette.faint))
            return list_rows.fit(left, Text(visible(row.label), palette.muted), Text(), width)
        sign, colour = SIGNS[row.role]
        left = Text.assemble(indent, (sign, getattr(palette, colour)))
        label_colour = palette.muted if row.key in self.progress.viewed else palette.text
        return list_rows.fit(left, Text(visible(row.label), label_colour), right, width)

    def _marks(self, row: QueueRow, palette: Palette) -> Text:
        """Return the row's warnings, and how far its review is."""
        progress, marks = self.progress, Text()
        if not row.entries:
            return marks
        if row.flagged:
            worst = max(row.flagged, key=lambda e: (e.conflict, e.stale, bool(e.warnings)))
            marks.append_text(list_rows.flags(worst, palette))
        checks_itself = row.listed and row.listed.is_checking
        if checks_itself or (not row.depth and row.entries[0].id in self.checking):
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
