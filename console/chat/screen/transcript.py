"""Show the conversation so far, and keep its end in view unless the user has scrolled away."""

from collections.abc import Iterable

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from console.chat import wording
from console.chat.conversation import Conversation
from console.chat.messages import CallResult, ModelCall
from console.chat.screen import pages
from console.chat.screen.answer import Answer
from console.chat.screen.call_line import CallLine
from console.chat.screen.status import Status
from console.text.escape import visible
from proxy.change.records import ChangeSummary
from proxy.util.units import format_size

_LONGEST_SHOWN = 5000  # This many characters of the user's own message are shown.
# Each widget on show slows every later layout, and one long answer is hundreds of them.
KEPT_UNFOLDED = 200
_LEAST_UNFOLDED = 2  # At least this many items stay unfolded.
_FOLD = "[@click='app.page(-1)']⋯ Earlier messages: click here, or press pgup[/]"


class ChatTranscript(VerticalScroll, can_focus=False):
    def __init__(self, conversation: Conversation, status: Status) -> None:
        super().__init__()
        self._conversation, self._status = conversation, status
        self._fold, self._items = Static(_FOLD, classes="fold"), Vertical()
        self._answer: Answer | None = None
        self.last_call: CallLine | None = None
        self._current: CallLine | None = None
        self._line_of: dict[int, CallLine] = {}

    def compose(self) -> ComposeResult:
        yield self._fold
        yield self._items

    def on_mount(self) -> None:
        self.start_afresh()

    def start_afresh(self) -> None:
        self._answer = self.last_call = None
        self._fold.display = False
        self._line_of.clear()
        self._items.remove_children()
        self._items.mount(pages.welcome(self._conversation))

    def turn_page(self, by: int) -> None:
        if by > 0:
            self.scroll_page_down()
        elif self.scroll_y or not self._fold.display:
            self.scroll_page_up()
        else:
            first = self._items.displayed_children[0]
            self._unfold_before(self._items.children.index(first))
            self.call_after_refresh(lambda: self.scroll_to(y=first.virtual_region.y - 3))

    def said(self, text: str) -> None:
        """Show the user's message."""
        self._unfold_before(len(self._items.children))
        shown = wording.prose(text[:_LONGEST_SHOWN])
        if len(text) > _LONGEST_SHOWN:
            shown += " ⋯"
        self._add_marked_line("❯", shown, "said")
        self.anchor()

    def failed(self, problem: str) -> None:
        self._add_marked_line("✗", wording.prose(problem), "failed")

    def remark(self, text: str) -> None:
        self._add_marked_line("■", text, "remark")

    async def page(self, page: pages.Page) -> None:
        """Show a page and scroll to its start, because it may be longer than the screen."""
        command = self._items.children[-1]
        await self._items.mount_all(pages.tables(page))
        self.call_after_refresh(self.scroll_to_widget, command, top=True, animate=False)

    def revise(self, changes: Iterable[ChangeSummary]) -> None:
        """Update the call lines of these changes, which can be decided or undone much later."""
        for change in changes:
            if line := self._line_of.get(change.id):
                line.show_change(change)

    def attached(self, name: str, size: int) -> None:
        self._add_marked_line("+", f"{visible(name)} · {format_size(size)}", "attached")

    def noticed(self, problem: str) -> None:
        self._add_marked_line("!", wording.prose(problem), "noticed")

    def asking(self) -> None:
        self._answer = None
        self._status.show("Thinking")

    def wrote(self, text: str) -> None:
        if not self._answer:
            if not text.strip():
                return
            self._answer = Answer()
            self._items.mount(self._answer)
            self._status.show("Writing")
        self._answer.write(text)

    def retrying(self, problem: str, attempt: int, seconds: float) -> None:
        if self._answer:
            self._answer.remove()
            self._answer = None
        self.noticed(f"{problem} {wording.next_attempt(attempt, seconds)}.")
        self._status.count_down(attempt, seconds)

    def calling(self, call: ModelCall) -> None:
        self.last_call = self._current = CallLine(call, self._conversation.roots)
        self._items.mount(self._current)
        self._status.show(f"Running {visible(call.tool[:60])}")

    def held(self, change: ChangeSummary) -> None:
        if self._current:
            self._current.show_change(change)
        self._status.show("")

    def called(self, result: CallResult, change: ChangeSummary | None) -> None:
        if self._current:
            self._current.finish(result, change)
            if change:
                self._line_of[change.id] = self._current
        self._current = None

    def _unfold_before(self, end: int) -> None:
        """Show a limited number of the items before index `end`, and hide all earlier ones."""
        items, first, widgets = self._items.children, end, 0
        while first:
            widgets += 1 + len(items[first - 1].walk_children())
            if widgets > KEPT_UNFOLDED and end - first >= _LEAST_UNFOLDED:
                break
            first -= 1
        self._fold.display = first > 0
        for number, item in enumerate(items):
            item.display = number >= first

    def _add_marked_line(self, mark: str, text: str, kind: str) -> None:
        parts = Static(Content(mark), classes="mark"), Static(Content(text), classes="text")
        self._items.mount(Horizontal(*parts, classes=f"marked {kind}"))
