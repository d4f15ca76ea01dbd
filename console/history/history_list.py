"""Draw the history list, in which past changes and checkpoints appear together."""

from collections.abc import Hashable

from rich.text import Text

from console.look import list_rows
from console.look.palette import Palette
from console.text import checkpoint_coverage, describe
from console.text.escape import visible
from console.widgets.row_list import RowList
from proxy.change.checkpoints import Checkpoint
from proxy.change.kinds import Kind
from proxy.history.timeline import TimelineItem

_WIDE = 100
_KIND_WIDTH = len(Kind.OUTSIDE) + 1  # This fits the longest label and the space after it.


class HistoryList(RowList[TimelineItem]):
    def __init__(self) -> None:
        super().__init__("History")
        self.marked: set[int] = set()
        self.digits = 1  # This is the number of digits in the largest change id.

    def key_of(self, row: TimelineItem) -> Hashable:
        return type(row) is Checkpoint, row.id

    def draw(self, row: TimelineItem, width: int, palette: Palette) -> Text:
        if isinstance(row, Checkpoint):
            return self._checkpoint(row, width, palette)
        kind = list_rows.kind_label(row.caption, palette)
        left = Text.assemble(
            ("●" if row.id in self.marked else " ", palette.amber),
            (f"{row.id:>{self.digits}} ", palette.muted),
            list_rows.state_label(row, palette),
            kind,
            " " * (_KIND_WIDTH - len(kind)),
        )
        differs = (" differs" if row.forwarded and row.note else "", f"bold {palette.amber}")
        marked = (" !" if row.kind == Kind.OUTSIDE and row.warnings else "", f"bold {palette.red}")
        right = Text.assemble(list_rows.totals(row, palette), differs, marked, "  ")
        names = (row.agent, row.decided_by.name) if width >= _WIDE else (row.agent,)
        for name in names:
            column = Text(visible(name), palette.muted)
            column.truncate(14 if width < _WIDE else 18, overflow="ellipsis", pad=True)
            right.append_text(column + " ")
        right.append(describe.local_datetime(row.decided or row.created)[5:16], palette.faint)
        return list_rows.fit(
            left, list_rows.path_label(describe.subject(row), palette), right, width
        )

    def _checkpoint(self, row: Checkpoint, width: int, palette: Palette) -> Text:
        name, colour = f"checkpoint {row.id}", palette.teal
        if row.problem:
            name, colour = "no checkpoint", palette.amber
        left = Text.assemble(" " * (self.digits + 2), (f"◆ {name:<18}", colour))
        occasion = Text(checkpoint_coverage.describe_reason(row), palette.text)
        occasion.truncate(width // 3, overflow="ellipsis")
        left.append_text(occasion + ("  " if occasion else ""))
        about = describe.short_path(row.root)
        if not row.problem:
            about += f" · {checkpoint_coverage.describe_size(row)}"
        when = Text(describe.local_datetime(row.created)[5:16], palette.faint)
        return list_rows.fit(left, Text(about, palette.muted), when, width)
