"""Show the selected task's story in the diff's place, and keep it current."""

import asyncio
from collections.abc import Sequence

from rich.style import Style
from rich.text import Text
from textual import work
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from console.look import task_tabs
from console.look.theme import palette_of
from console.tasks.story_layout import story_rows
from console.text import describe
from console.text import story as wording
from console.text.escape import visible
from console.widgets.key_guard import KeyGuard
from proxy.change.records import ChangeSummary
from proxy.frontend.changes import Bookmark
from proxy.frontend.story import StoryReader, TaskStory
from proxy.queue.state import Gate
from proxy.util.errors import EXPECTED, explain

_POLL_SECONDS = 1
_MARGINS = 3  # There is a column on each side of the text, and one for the scroll bar.


class StoryPanel(ScrollView, can_focus=True):
    """Follows one task, also while hidden, because the diff's panel quotes from the story.

    Stories are read on a thread. A story that was read before is shown at once, and then updated.
    """

    DEFAULT_CSS = """
    StoryPanel {
        border: round $border-blurred; background: $background; overflow: hidden auto;
        border-title-color: $foreground; border-subtitle-color: $text-muted;
        scrollbar-size-vertical: 1;
        &.-failed { border: round $error 60%; }
        &:focus { border: round $border; }
    }
    """

    class Changed(Message):
        """The panel has another story, or a newer one."""

    def __init__(self, gate: Gate) -> None:
        super().__init__()
        self._gate, self._reader = gate, StoryReader(gate)
        # The guard opens once the user can have read the hosts that a key would allow.
        self.guard = KeyGuard()
        self.story: TaskStory | None = None
        self.task_id = 0
        self._waiting: Sequence[ChangeSummary] = ()
        self._stories: dict[int, TaskStory] = {}
        self._read_at: Bookmark | None = None
        self._is_reading = self._read_again = False
        self._problem = self._subtitle = ""
        self._rows: list[Text] = []
        self._laid_out: object = None
        self._seen_hosts: object = None

    def on_mount(self) -> None:
        self.set_interval(_POLL_SECONDS, self._poll)
        self.app.theme_changed_signal.subscribe(self, lambda _: self._lay_out())

    def on_resize(self) -> None:
        self._lay_out()

    def on_show(self) -> None:
        self._lay_out()

    def on_hide(self) -> None:
        self._seen_hosts = None
        self.guard.hide()

    def follow(self, task: int, waiting: Sequence[ChangeSummary]) -> None:
        """Show this task's story, or none for 0. `waiting` has the task's pending changes."""
        if waiting is not self._waiting and waiting != self._waiting:
            self._read_at = None  # The story may have been read before the queue was.
        self._waiting = waiting
        if task != self.task_id:
            self.task_id, self._problem, self._read_at = task, "", None
            self.scroll_to(y=0, animate=False, immediate=True, force=True)
            self._present(self._stories.get(task))
            if not self.story:
                self.reload()

    def reload(self) -> None:
        """Read the story again, after any read that is under way."""
        if self._is_reading:
            self._read_again = True
        elif self.task_id:
            self._is_reading = True
            self._read()

    def note_new_status(self, task: int, waiting: Sequence[ChangeSummary]) -> None:
        """Forget the story of a task whose status has changed, and read it if it is shown."""
        self._stories.pop(task, None)
        if task == self.task_id:
            self._waiting = waiting
            self.scroll_to(y=0, animate=False, immediate=True, force=True)  # The news is on top.
            self.reload()

    def page(self, pages: int) -> None:
        self.scroll_relative(y=pages * max(self.size.height - 1, 1), animate=False, immediate=True)

    def _poll(self) -> None:
        if not (self.task_id and self.screen.is_current):
            return
        self._draw_frame()
        is_live = self.story and self.story.is_live
        if is_live or not self._read_at or self._read_at.is_outdated():
            self.reload()

    @work(group="story")
    async def _read(self) -> None:
        task, waiting = self.task_id, self._waiting

        def read() -> tuple[Bookmark, TaskStory]:
            return Bookmark(self._gate), self._reader.read(task, waiting)

        try:
            read_at, story = await asyncio.to_thread(read)
        except EXPECTED as error:
            if task == self.task_id:
                self._problem = explain(error)
                self._present(None)
        else:
            self._stories[task] = story
            if task == self.task_id:
                self._read_at = read_at if waiting == self._waiting else None
                self._present(story)
        again, self._is_reading, self._read_again = self._read_again, False, False
        if again:
            self.reload()

    def _present(self, story: TaskStory | None) -> None:
        is_new, self.story = story != self.story, story
        self._lay_out()
        if is_new:
            self.post_message(self.Changed())

    def _lay_out(self) -> None:
        story, palette, (width, height) = self.story, palette_of(self.app), self.size
        if not (self.display and width):
            return
        if (hosts := story and (story.task.id, story.unanswered)) != self._seen_hosts:
            self._seen_hosts = hosts
            self.guard.show()
        width = max(self.outer_size.width - 2 - _MARGINS, 1)
        if (wanted := (story, self._problem, width, height, palette)) == self._laid_out:
            return
        self._laid_out = wanted
        if story:
            self._rows = story_rows(story, width, height, palette, self.app.console)
        else:
            problem = Text.assemble((visible(self._problem), palette.red))
            self._rows = list(problem.wrap(self.app.console, width))
        self.virtual_size = Size(0, len(self._rows))
        self.set_class(bool(story and story.status == "failed"), "-failed")
        self.border_title = task_tabs.tabs(palette, on_story=True)
        self._draw_frame()
        self.refresh()

    def _draw_frame(self) -> None:
        story = self.story
        facts = [*wording.facts(story.task), describe.age(story.task.started)] if story else []
        if self.display and (subtitle := " · ".join(facts)) != self._subtitle:
            self._subtitle, self.border_subtitle = subtitle, Text(subtitle)

    def render_line(self, y: int) -> Strip:
        palette, index = palette_of(self.app), y + self.scroll_offset.y
        row = Text.assemble(" ", self._rows[index] if index < len(self._rows) else "")
        base = Style(color=palette.text, bgcolor=palette.background)
        strip = Strip(row.render(self.app.console)).apply_style(base)
        return strip.adjust_cell_length(self.scrollable_content_region.width, base)
