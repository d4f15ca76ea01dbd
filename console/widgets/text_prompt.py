"""Ask the user for text that may have several lines, such as a reason or a comment."""

from collections.abc import Callable, Sequence
from textwrap import dedent
from typing import Any

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.widgets import Static, TextArea

from console.look.keys import Key
from console.look.theme import palette_of
from console.text.escape import visible_lines
from console.widgets.bars import KeyBar
from console.widgets.dialogs import Prompt

NEW_LINE = Key("ctrl+j,shift+enter,alt+enter", "new_line", "new line", "", 2)


class TextBox(TextArea):
    """A box for several lines, in which Enter runs its screen's action `send`."""

    # An Enter that is typed before the box has the focus reaches the box only as a binding.
    BINDINGS = [
        Binding("enter", "screen.send", show=False),
        Binding(NEW_LINE.keys, "new_line", show=False),
    ]

    def action_new_line(self) -> None:
        self.replace("\n", *self.selection, maintain_selection_offset=False)

    async def on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            event.stop()
            event.prevent_default()
            await self.run_action("screen.send")

    def on_paste(self, event: events.Paste) -> None:
        event.text = editable(event.text)


class TextPrompt(Prompt):
    """A prompt that Enter submits. A pasted line break is part of the text."""

    DEFAULT_CSS = """
    TextPrompt TextArea, TextPrompt TextArea:focus {
        height: auto; max-height: 10; margin: 0 1 1 1; padding: 0 1;
        background: $background; border: none; scrollbar-size-vertical: 1;
    }
    TextPrompt #about {
        padding: 0 2; margin-bottom: 1; max-height: 5; text-wrap: nowrap; text-overflow: ellipsis;
    }
    TextPrompt #note { padding: 0 2; margin-bottom: 1; max-height: 5; color: $text-muted; }
    """

    def __init__(
        self,
        title: str,
        hint: str,
        verb: str,
        value: str = "",
        about: Sequence[str] = (),
        drafts: dict[str, str] | None = None,
        note: str = "",
    ) -> None:
        """Above the box are the quoted lines in `about`, or the sentence `note`, not yet escaped.

        `drafts` keeps text that was typed and then cancelled, for the next prompt with this title.
        """
        super().__init__(title, hint, verb)
        self._about, self._drafts = about, {} if drafts is None else drafts
        self._note = note
        value = value or self._drafts.get(title, "")
        self._box = TextBox(editable(value), placeholder=hint, highlight_cursor_line=False)
        self._box.cursor_blink = False
        self._box.move_cursor(self._box.document.end)

    def body(self) -> ComposeResult:
        if self._about:
            text = Text(
                visible_lines(dedent("\n".join(self._about)).expandtabs(4)),
                palette_of(self.app).muted,
            )
            yield Static(text, id="about")
        if self._note:
            yield Static(Text(visible_lines(self._note)), id="note")
        yield self._box

    def on_mount(self) -> None:
        send, cancel = Key("enter", "", self._verb, "", 1), Key("escape", "", "cancel", "", 1)
        self.query_one(KeyBar).show([send, NEW_LINE, cancel])

    async def ask(self, app: App[Any], then: Callable[[str], object]) -> None:
        await super().ask(app, then)
        self.set_focus(self._box)

    def take(self, text: str) -> None:
        self._box.replace(text, *self._box.selection, maintain_selection_offset=False)

    def action_send(self) -> None:
        self.action_answer(self._box.text)

    def action_answer(self, answer: str | None) -> None:
        if self.is_active:
            self._drafts[self._heading] = self._box.text if answer is None else ""
        super().action_answer(answer)


def editable(text: str) -> str:
    """Escape control characters except tabs, since the box would send them to the terminal."""
    pieces = text.replace("\r\n", "\n").replace("\r", "\n").split("\t")
    return "\t".join(map(visible_lines, pieces))
