"""Provide the chat's message box, with its history and its completions."""

from dataclasses import dataclass

from textual import events, work
from textual.binding import Binding
from textual.message import Message
from textual.widgets import TextArea

from console.chat.screen.suggestions import Suggestions, suggest
from console.chat.server import ChatServer
from console.chat.wording import editable


class Composer(TextArea):
    BINDINGS = [
        Binding("ctrl+j,shift+enter", "new_line"),
        Binding("pageup", "app.page(-1)"),
        Binding("pagedown", "app.page(1)"),
    ]

    @dataclass
    class Submitted(Message):
        text: str

    class Changing(Message):
        """Posted when the text, the cursor or the suggestions change, to update the key hints."""

    def __init__(self, server: ChatServer, suggestions: Suggestions) -> None:
        super().__init__(placeholder="Ask about your files", highlight_cursor_line=False)
        self.cursor_blink = False
        self._server, self._suggestions = server, suggestions
        self._sent: list[str] = []
        self._recalled = 0  # The box shows the message that is this many steps back in the history.
        self._draft = ""  # This is what the user had typed before recalling a message.
        self._suggested_for = ""

    def accept(self) -> None:
        """Add the submitted message to the history, and clear the box."""
        if self._sent[-1:] != [self.text]:
            self._sent.append(self.text)
        self._recalled = 0
        self._fill("")

    def complete(self) -> bool:
        """Insert the chosen suggestion.

        Return True if the user may have more to type, as after a path or a command that needs one.
        """
        before, chosen = self._before_cursor(), self._suggestions.chosen
        if not chosen or before != self._suggested_for:
            return False
        row, column = self.cursor_location
        start = row, column - (len(before) - chosen.start)
        self.replace(editable(chosen.text), start, (row, column), maintain_selection_offset=False)
        return not chosen.final and before[chosen.start :] != chosen.text.rstrip()

    def action_new_line(self) -> None:
        self.replace("\n", *self.selection, maintain_selection_offset=False)

    async def on_key(self, event: events.Key) -> None:
        if await self._handle(event.key):
            event.stop()
            event.prevent_default()

    async def on_paste(self, event: events.Paste) -> None:
        event.text = editable(event.text.replace("\r\n", "\n").replace("\r", "\n"))

    def on_text_area_changed(self) -> None:
        self._refresh_suggestions()

    def on_text_area_selection_changed(self) -> None:
        self._refresh_suggestions()

    async def _handle(self, key: str) -> bool:
        offering = self._suggestions.chosen is not None
        if key == "enter":
            if not self.complete() and self.text.strip():
                self.post_message(self.Submitted(self.text.strip()))
        # A tab in a message must never move the focus to the decision keys.
        elif key == "tab" and self.text:
            if self._before_cursor() != self._suggested_for:
                await self._suggest()
            self.complete()
        elif key == "escape" and offering:
            self._suggestions.offer([])
            self.post_message(self.Changing())
        elif key in ("up", "down") and offering:
            getattr(self._suggestions, f"action_cursor_{key}")()
        elif key == "up" and self.navigator.is_first_wrapped_line(self.cursor_location):
            self._recall(1)
        elif key == "down" and self.navigator.is_last_wrapped_line(self.cursor_location):
            self._recall(-1)
        elif key == "ctrl+d" and not self.text:
            await self.app.run_action("quit")
        else:
            return False
        return True

    def _recall(self, by: int) -> None:
        if 0 <= self._recalled + by <= len(self._sent):
            self._draft = self._draft if self._recalled else self.text
            self._recalled += by
            self._fill(self._sent[-self._recalled] if self._recalled else self._draft)

    def _fill(self, text: str) -> None:
        """Set the text without suggestions, which would take the arrow keys from the history."""
        self.text = self._suggested_for = text
        self.move_cursor(self.document.end)
        self.workers.cancel_group(self, "suggest")
        self._suggestions.offer([])

    def _before_cursor(self) -> str:
        return self.get_text_range((0, 0), self.cursor_location)

    def _refresh_suggestions(self) -> None:
        self.post_message(self.Changing())
        if self._before_cursor() != self._suggested_for:
            self._suggest_soon()

    @work(group="suggest", exclusive=True)
    async def _suggest_soon(self) -> None:
        await self._suggest()

    async def _suggest(self) -> None:
        before = self._before_cursor()
        found = await suggest(before, self._server)
        if before == self._before_cursor():
            self._suggested_for = before
            self._suggestions.offer(found)
            self.post_message(self.Changing())
