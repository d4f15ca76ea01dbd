"""Ask for search text in a line that replaces the footer, so that no match is covered."""

from collections.abc import Callable

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Input, Label

from console.look.keys import Key
from console.widgets.bars import KeyBar
from console.widgets.dialogs import Prompt


class SearchPrompt(Prompt):
    """Calls `typed` with the text after each edit, and with "" if the search is cancelled."""

    DEFAULT_CSS = """
    SearchPrompt {
        background: transparent;
        & > Horizontal { dock: bottom; height: 1; background: $surface; }
        & Label { padding: 0 1; color: $primary; text-style: bold; }
        & Horizontal > Input, & Horizontal > Input:focus {
            width: 1fr; margin: 0; background: $surface; background-tint: transparent;
        }
        & Horizontal > KeyBar { dock: right; width: 24; }
    }
    """

    def __init__(self, typed: Callable[[str], object]) -> None:
        super().__init__("Search", "case counts if you type a capital", "find")
        self._typed = typed

    def compose(self) -> ComposeResult:
        keys = Key("enter", "", self._verb, "", 1), Key("escape", "", "cancel", "", 1)
        yield Horizontal(Label(self._heading), self._input, KeyBar(keys))

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        if self.is_active:
            self._typed(event.value)

    def action_answer(self, answer: str | None) -> None:
        if self.is_active:
            self._typed(answer or "")
        super().action_answer(answer)
