"""Handle the main screen's keys that show or take back earlier work."""

from collections.abc import Callable

from textual.app import App

from console.app.current_projects import CurrentProjects
from console.history.activity_list import ActivityList
from console.history.activity_view import ActivityView
from console.history.commits_screen import CommitsScreen
from console.history.since_screen import SinceScreen
from console.history.undo_dialog import undo_after_preview
from console.look import keys
from console.queue.queue_list import QueueList
from console.widgets.dialogs import show_problem
from proxy.change.records import ChangeSummary
from proxy.frontend import changes
from proxy.queue.state import Gate
from proxy.util.errors import EXPECTED


class HistoryKeys:
    """Finds the change or the task that a key is about, and opens its undo or its screen."""

    def __init__(
        self,
        gate: Gate,
        queue: QueueList,
        activity: ActivityList,
        past: ActivityView,
        projects: CurrentProjects,
        report: Callable[[str], object],
    ) -> None:
        self._gate, self._queue, self._activity, self._past = gate, queue, activity, past
        self._projects, self._report = projects, report

    @property
    def _app(self) -> App[object]:
        return self._queue.app

    async def undo_last(self) -> None:
        if_none = f"There is nothing to undo{self._projects.where}."
        if self._projects.folders:
            if_none += f" Press {keys.named('history')} for the history of all projects."
        if entry := await self._change_to_act_on(if_none, or_rejected=True):
            self._report(await undo_after_preview(self._app, self._gate, [entry.id]) or "")

    async def show_changes_since(self) -> None:
        if_none = (
            f"No change has been applied{self._projects.where}. The history lists the checkpoints."
        )
        if entry := await self._change_to_act_on(if_none):
            self._app.push_screen(SinceScreen(self._gate, entry))

    async def show_commits(self) -> None:
        if task := await self.task_to_act_on("There is no task whose commits could be shown"):
            self._app.push_screen(CommitsScreen(self._gate, task))

    async def task_to_act_on(self, if_none: str) -> int:
        """Return the task of the selected change, or else of the last one that was applied."""
        if not self._activity.in_use and (row := self._queue.selected):
            return row.task
        entry = await self._change_to_act_on(f"{if_none}{self._projects.where}.")
        if entry and not entry.task:
            show_problem(self._app, f"Change {entry.id} belongs to no task.")
        return entry.task if entry else 0

    async def _change_to_act_on(
        self, if_none: str, *, or_rejected: bool = False
    ) -> ChangeSummary | None:
        """Return the change selected under Activity, or else the current project's latest."""
        try:
            if self._activity.in_use:
                return changes.summary(self._gate, await self._past.number())
            if entry := await self._projects.latest_change(or_rejected=or_rejected):
                return entry
            show_problem(self._app, if_none)
        except EXPECTED as error:
            show_problem(self._app, error)
        return None
