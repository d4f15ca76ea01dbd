"""List what the tasks have written outside their reviews, and add a chosen path to its set."""

import asyncio
from collections.abc import Collection, Sequence
from typing import Any

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding

from console.look import list_rows
from console.look.palette import Palette
from console.text import describe
from console.text.escape import visible
from console.text.not_in_review import ListedPath, as_rows
from console.widgets.dialogs import Dialog, show_problem
from console.widgets.row_list import RowList
from proxy.frontend import outside_review
from proxy.frontend.outside_review import NotInReview
from proxy.queue.state import Gate
from proxy.run.include import include
from proxy.util.errors import EXPECTED

_MOST_ROWS_SHOWN = 14
_GENERATED = "A tool can make these again. For a path in one, use `writegate include`."


class _PathList(RowList[ListedPath | NotInReview]):
    """Lists the paths, each under a heading for its task."""

    def key_of(self, row: ListedPath | NotInReview) -> ListedPath | int:
        return row if isinstance(row, ListedPath) else row.task

    def is_heading(self, row: ListedPath | NotInReview) -> bool:
        return isinstance(row, NotInReview)

    def draw(self, row: ListedPath | NotInReview, width: int, palette: Palette) -> Text:
        if isinstance(row, NotInReview):
            left = Text(f"task {row.task} {visible(row.agent)} ", f"bold {palette.accent}")
            where = describe.short_path(row.root)
            return list_rows.fit(left, Text(where, palette.muted), Text(), width)
        name = Text(row.name, palette.text if row.path else palette.muted)
        return list_rows.fit(Text("  "), name, Text(row.remark, palette.muted), width)


class IncludeDialog(Dialog[ListedPath]):
    DEFAULT_CSS = "IncludeDialog _PathList { margin: 0 1 1 1; scrollbar-size-vertical: 1; }"
    BINDINGS = [Binding("enter", "choose", show=False)]

    def __init__(self, lists: Sequence[NotInReview]) -> None:
        super().__init__("Not in the review", "include")
        self._rows: list[ListedPath | NotInReview] = []
        for found in lists:
            self._rows += [found, *as_rows(found)]
        self._list = _PathList("")
        self._list.remove_class("panel")

    def body(self) -> ComposeResult:
        self._list.styles.height = min(len(self._rows), _MOST_ROWS_SHOWN)
        yield self._list

    def on_mount(self) -> None:
        self._list.set_rows(self._rows)

    def action_scroll_text(self, rows: int) -> None:
        self._list.action_move(rows)

    def action_choose(self) -> None:
        if isinstance(row := self._list.selected, ListedPath):
            self.action_answer(row)


async def choose_and_include(
    app: App[Any], gate: Gate, selected: int, projects: Collection[str]
) -> str:
    """Ask which path to include, and return a summary of what was done. Run this in a worker.

    The `selected` task is listed first, and then the latest tasks in `projects`.
    """

    def load() -> list[NotInReview]:
        recent = outside_review.of_recent_tasks(gate, projects)
        if selected and all(found.task != selected for found in recent):
            recent += filter(None, [outside_review.of_task(gate, selected)])
        return sorted(recent, key=lambda found: found.task != selected)

    try:
        if not (lists := await asyncio.to_thread(load)):
            show_problem(app, "No task keeps anything outside its review.")
        elif row := await app.push_screen_wait(IncludeDialog(lists)):
            if not row.path:
                show_problem(app, _GENERATED)
                return ""
            done = await asyncio.to_thread(include, gate, row.task, [row.path])
            if done.changes:
                return f"Included {row.name} in task {row.task}"
            show_problem(app, "\n".join(done.problems))
    except EXPECTED as error:
        show_problem(app, error)
    return ""
