"""Show what the queue's selected row is about: a task's story, or a diff."""

from collections.abc import Container, Hashable, Mapping

from console.queue.feed import QueueSnapshot
from console.queue.listed_tasks import ListedTask
from console.queue.queue_list import QueueList
from console.queue.rows import QueueRow, Role
from console.review.pane import ReviewPanel
from console.tasks.story_panel import StoryPanel
from proxy.change.records import ChangeSummary


class Selection:
    """A task's own row has two tabs. It opens on the story if the task has a prompt or no diff.

    While the story is shown, the review panel holds no change, so no key can approve one unseen.
    """

    def __init__(self, queue: QueueList, review: ReviewPanel, story: StoryPanel) -> None:
        self._queue, self._review, self._story = queue, review, story
        self._tasks: Mapping[int, ListedTask] = {}
        self._waiting: Mapping[int, list[ChangeSummary]] = {}
        self._shown: tuple[QueueRow | None, bool] = None, False
        # The user has chosen this tab for the row with this key, until the selection leaves it.
        self._choice: tuple[Hashable, bool] | None = None
        self._awaited = 0

    @property
    def is_on_story(self) -> bool:
        return self._shown[1]

    @property
    def task(self) -> ListedTask | None:
        """Return the task of the selected row, if that task has a story."""
        row = self._queue.selected
        return self._tasks.get(row.task) if row else None

    def take(self, snapshot: QueueSnapshot) -> None:
        """List the snapshot's rows, and show the selected one."""
        before, self._tasks, self._waiting = self._tasks, snapshot.tasks, snapshot.waiting_by_task
        selected = self._queue.selected
        # If the selected row leaves the queue, every other row counts as having just arrived.
        known = {row.key for row in self._queue.rows if row.entries and not row.depth}
        self._queue.show(snapshot.items)
        if selected and (now := self._queue.selected) and now.key != selected.key:
            known.clear()
            self._stay_with_task(selected, now)
        for number, task in self._tasks.items():
            if task != (earlier := before.get(number)):
                self._story.note_new_status(number, self._waiting.get(number, []))
                # A task that is sent back opens on its story again.
                if earlier and task.run_started != earlier.run_started and task == self.task:
                    self._choice = None
        if self._awaited and self._queue.select_task(self._awaited):
            self._awaited = 0
        self._leave_idle_command(known)
        self.update()

    def select_once_listed(self, task: int) -> None:
        self._awaited = 0 if self._queue.select_task(task) else task
        self.update()

    def update(self) -> None:
        """Show the selected row, unless it is shown already."""
        row, task = self._queue.selected, self.task
        if self._choice and not (row and row.key == self._choice[0]):
            self._choice = None
        on_story = False
        if row and row.listed:
            is_wanted = self._choice[1] if self._choice else row.listed.has_prompt
            on_story = is_wanted or not row.entries
        number = task.id if task else 0
        self._story.follow(number, self._waiting.get(number, []))
        if (row, on_story) == self._shown:
            return
        if on_story != self.is_on_story:
            self._switch_panels(on_story)
        self._shown, self._review.has_story = (row, on_story), bool(row and row.listed)
        if row and not on_story:
            self._review.decider.own = [entry.id for entry in row.own]
            self._review.loader.show([e.id for e in row.entries], first=row.path, subject=row.key)
        elif on_story and self._review.loader.ids:
            self._review.loader.rest([])

    def open_tab(self, *, story: bool) -> None:
        """Select the row of the whole set or task, and show its story or its diff."""
        if (whole := self._queue.selected_whole) and (whole.role == Role.SET or story):
            self._queue.select_task(whole.task)
        if row := self._queue.selected:
            self._choice = row.key, story
        self.update()

    def _switch_panels(self, on_story: bool) -> None:
        screen, review, story = self._queue.screen, self._review, self._story
        had_focus = screen.focused in (review, story)
        review.set_class(on_story, "-behind")
        story.set_class(on_story, "-in-front")
        if had_focus:
            screen.set_focus(story if on_story else review)

    def _stay_with_task(self, gone: QueueRow, now: QueueRow) -> None:
        """After a background task's last question, select that task and not the next one."""
        task = self._tasks.get(gone.task)
        if gone.role == Role.CHANGE and task and task.in_background and now.task != task.id:
            self._queue.select_task(task.id)

    def _leave_idle_command(self, known: Container[Hashable]) -> None:
        """Go to what has just arrived, if the selected row is a command with nothing to show."""
        row = self._queue.selected
        if not (row and row.listed and row.listed.is_live) or row.listed.has_prompt or row.entries:
            return
        for index, other in enumerate(self._queue.rows):
            is_unfinished = other.listed and other.listed.is_unfinished_work
            if other.entries and not (other.depth or other.key in known or is_unfinished):
                self._queue.select(index)
                return
