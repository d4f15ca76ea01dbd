"""Draw the row of a task that the queue lists by its status and its title."""

from rich.text import Text

from console.look import list_rows
from console.look.palette import Palette
from console.queue.listed_tasks import ListedTask
from console.queue.rows import QueueRow
from console.text.escape import visible
from console.text.story import STATUS_SIGNS
from proxy.util.units import count

_STATUS_CELLS = max(map(len, STATUS_SIGNS))
_ENOUGH_OF_A_TITLE = 40


def draw_task(
    task: ListedTask, row: QueueRow, marks: Text, width: int, palette: Palette, *, sent_back: bool
) -> Text:
    """Return the row. The title gets its room first, and details are added while they fit."""
    sign, colour = STATUS_SIGNS[task.status]
    word: str = task.status
    if sent_back and task.status == "ready":
        sign, word, colour = "◆", "sent back", "violet"
    weight = "bold " if task.status in ("asking", "failed") else ""
    status = Text.assemble((f" {sign} {word:<{_STATUS_CELLS}} ", weight + getattr(palette, colour)))
    title_colour = palette.red if task.status == "failed" else palette.text
    title = Text(visible(task.title), title_colour if task.is_live else f"bold {title_colour}")
    details = (
        list_rows.line_counts(row.added, row.removed, palette),
        Text(f"{count(row.files, 'file')} " if row.files else "", palette.muted),
        Text(f"{visible(task.agent)} " if task.has_prompt else "", palette.faint),
    )
    right = Text.assemble((" refused" if task.was_refused else "", palette.amber), marks)
    spare = width - status.cell_len - min(title.cell_len, _ENOUGH_OF_A_TITLE) - 2
    for detail in details:
        if right.cell_len + detail.cell_len >= spare:
            break
        if detail:
            right = Text.assemble(" ", detail, right)
    right.rstrip()
    title.truncate(max(width - status.cell_len - right.cell_len - 1, 4), overflow="ellipsis")
    return list_rows.fit(status, title, right, width)
