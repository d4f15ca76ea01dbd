"""Handle the main screen's keys about tasks, and the keys that are pressed on a story."""

from collections.abc import Callable, Sequence

from textual.app import App

from console.app.selection import Selection
from console.look import keys
from console.queue.listed_tasks import ListedTask
from console.queue.queue_list import QueueList
from console.tasks.actions import TaskActions
from console.tasks.output_screen import TaskOutputScreen
from console.tasks.story_panel import StoryPanel
from console.widgets.dialogs import show_problem
from proxy.queue.state import Gate

# These keys ask for text. They act at once, or what is typed next would run as commands.
_WITH_TEXT = ("reject", "comment", "request_changes", "search")
_ANSWERS = ("approve", *(key.action for key in keys.HOSTS))


class TaskKeys:
    def __init__(
        self,
        gate: Gate,
        queue: QueueList,
        story: StoryPanel,
        selection: Selection,
        actions: TaskActions,
        projects: Callable[[], Sequence[str]],
    ) -> None:
        """`projects` returns the folders to offer for a new task, with the likeliest first."""
        self._gate, self._queue, self._story = gate, queue, story
        self._selection, self._actions, self._projects = selection, actions, projects

    @property
    def _app(self) -> App[object]:
        return self._queue.app

    async def run(self, action: str) -> None:
        """Carry out one of the actions in `keys.TASKS`."""
        if action == "start_task":
            await self._actions.ask_to_start(self._projects())
        elif not (task := self._selection.task):
            start = keys.named("start_task")
            show_problem(self._app, f"That key is for a task made by {start}, `start` or `run`.")
        elif action == "toggle_story":
            self._toggle_story(task)
        elif action == "show_output":
            self._show_output(task)
        elif action == "stop_task":
            self._actions.stop(task.id)
        elif action == "open_agent":
            self._actions.open_agent(task.id)
        elif action == "allow_refused":
            self._allow_refused(task)

    async def run_on_story(self, action: str) -> bool:
        """Handle a key of the review panel while the story hides it.

        Return True if the panel should still carry the action out. It has the diff by then.
        """
        row = self._queue.selected
        if not (row and (task := row.listed)) or action == "drop_cursor":
            return False
        if action in ("page(1)", "page(-1)"):
            self._story.page(1 if action == "page(1)" else -1)
        elif action in _ANSWERS and task.status == "asking":
            self._queue.action_move(1)  # Its questions come next.
            self._selection.update()
        elif row.entries:
            self._selection.open_tab(story=False)
            return action in (*_WITH_TEXT, "copy_comments")
        elif action in ("comment", "request_changes"):
            await self._actions.ask_to_reply(task.id, task.agent)
        elif action == "reject":
            await self._actions.ask_to_dismiss(task.id, task.title)
        else:
            show_problem(self._app, f"Task {task.id} has no change to review.")
        return False

    def _toggle_story(self, task: ListedTask) -> None:
        row = self._queue.selected
        if self._selection.is_on_story and row and not row.entries:
            show_problem(self._app, f"Task {task.id} has no change to review.")
        else:
            self._selection.open_tab(story=not self._selection.is_on_story)

    def _show_output(self, task: ListedTask) -> None:
        if task.in_background or task.has_prompt:
            self._app.push_screen(TaskOutputScreen(self._gate, task.id, self._actions.stop))
        else:
            show_problem(self._app, f"Task {task.id}'s output went to its own terminal.")

    def _allow_refused(self, task: ListedTask) -> None:
        """Allow the hosts that the story has shown, or else show them first."""
        story, guard = self._story.story, self._story.guard
        if story and not story.unanswered:
            show_problem(self._app, f"Task {task.id} has no host that was left unanswered.")
        elif not self._selection.is_on_story or self._story.scroll_y:
            self._selection.open_tab(story=True)
            self._story.scroll_home(animate=False)
        elif story and guard.is_open:
            guard.hide()  # A second press must not resume the agent again.
            self._actions.allow_refused(story, then=guard.show)
        else:
            guard.explain_refusal(self._app, "The hosts had only just appeared. Press it again.")
