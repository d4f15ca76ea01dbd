"""Show the commits that a task's agent made, with the selected one's message and diff."""

import asyncio
from collections.abc import Hashable

from rich.text import Text
from textual import work

from console.diff.change_view import ChangeView
from console.diff.document import GAP, Note, document
from console.history.list_and_diff import ListAndDiffScreen
from console.look import keys, list_rows
from console.look.palette import Palette
from console.text import describe
from console.text.escape import visible
from console.widgets.row_list import RowList
from proxy.frontend import commits
from proxy.frontend.commits import TaskCommit
from proxy.queue.state import Gate
from proxy.util.errors import EXPECTED, explain
from proxy.util.units import count


class CommitList(RowList[TaskCommit]):
    def key_of(self, row: TaskCommit) -> Hashable:
        return row.id

    def draw(self, row: TaskCommit, width: int, palette: Palette) -> Text:
        author = Text(visible(row.author), palette.muted)
        author.truncate(width // 6, overflow="ellipsis")
        files = (f"{count(len(row.paths), 'file')}  ", palette.muted)
        when = (f"  {describe.local_datetime(row.time)[5:16]}", palette.faint)
        left, right = Text(f"{row.id[:7]} ", palette.violet), Text.assemble(files, author, when)
        subject = Text(visible(row.subject))
        subject.truncate(max(width - left.cell_len - right.cell_len - 2, 1), overflow="ellipsis")
        return list_rows.fit(left, subject, right, width)


class CommitsScreen(ListAndDiffScreen[CommitList, ChangeView]):
    DEFAULT_CSS = """
    CommitsScreen ChangeView { height: 1fr; }
    """
    POLL_SECONDS = 1
    KEYS = keys.BACK + keys.MOVE + keys.READ + keys.SEARCH
    BINDINGS = [
        *keys.bindings(keys.BACK, keys.MOVE),
        *keys.bindings(keys.READ, keys.SEARCH, via="view"),
    ]

    def __init__(self, gate: Gate, task: int) -> None:
        super().__init__(CommitList(f"Commits of task {task}"), ChangeView())
        self._gate, self._task_id, self._stamp = gate, task, ""

    def is_outdated(self) -> bool:
        return commits.stamp(self._gate, self._task_id) != self._stamp

    @work(group="list", exclusive=True)
    async def load(self) -> None:
        self._stamp = commits.stamp(self._gate, self._task_id)
        try:
            found = await asyncio.to_thread(commits.of_task, self._gate, self._task_id)
        except EXPECTED as error:
            await self.view.say([Note(explain(error), "red")])
            return
        self.list.empty = "The agent made no commits, or they are no longer kept."
        self.list.styles.height = 2 + max(min(len(found), self.app.size.height // 4), 1)
        self.list.set_rows(found)
        self.top.show(
            (count(len(found), "commit"), "text"), ("only what you approve lands", "muted")
        )

    @work(group="show", exclusive=True)
    async def show_selected(self) -> None:
        if not (commit := self.list.selected):
            await self.view.say([])
            return
        subject, *body = commit.message.strip().split("\n")
        message = [Note(subject, "text"), *map(Note, body), GAP]
        try:
            change = await asyncio.to_thread(
                commits.as_change, self._gate, self._task_id, commit.id
            )
            layout = await self.view.diff.prepare(lambda: [*message, *document(change)])
            self.view.show_change(change, [], layout, None, keep_place=False)
        except EXPECTED as error:
            await self.view.say([*message, Note(explain(error), "red")])
