"""Provide the confirmation and input dialogs, and the pop-up that reports a problem."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import ScrollableContainer, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from console.look.keys import Key, bind_same_keys
from console.look.theme import palette_of
from console.text.escape import visible_lines
from console.widgets.bars import KeyBar
from proxy.util.errors import explain

T = TypeVar("T")


def show_problem(app: App[Any], problem: BaseException | str) -> None:
    """Show a problem in a warning pop-up."""
    text = problem if isinstance(problem, str) else explain(problem)
    app.notify(visible_lines(text), severity="warning", timeout=8, markup=False)


def show_advice(app: App[Any], lines: Sequence[str]) -> None:
    """Show escaped lines, if there are any, in a pop-up that stays long enough to act on."""
    if lines:
        app.notify("\n".join(lines), timeout=20, markup=False)


class Dialog(ModalScreen[T | None]):
    DEFAULT_CSS = """
    Dialog {
        align: center middle; background: $background 60%;
        & > Vertical {
            width: 76; max-width: 96%; height: auto; max-height: 96%; padding: 1 1 0 1;
            background: $surface; border: round $primary;
            border-title-color: $foreground; border-title-style: bold;
        }
        & VerticalScroll {
            height: auto; max-height: 100%; padding: 0 1 1 1; scrollbar-size-vertical: 1;
        }
        & Input { background: $background; margin: 0 1 1 1; padding: 0 1; }
        & KeyBar { dock: bottom; height: 1; }
    }
    """
    BINDINGS = [
        Binding("escape", "answer(None)", show=False),
        bind_same_keys("next_change", "scroll_text(1)"),
        bind_same_keys("previous_change", "scroll_text(-1)"),
    ]

    def __init__(self, title: str, verb: str) -> None:
        """`title` must be escaped already. `verb` says what Enter does."""
        super().__init__()
        self._heading, self._verb = title, verb

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title = Text(self._heading)
            yield from self.body()
            cancel = [] if self._verb == "close" else [Key("escape", "", "cancel", "", 1)]
            yield KeyBar([Key("enter", "", self._verb, "", 1), *cancel])

    def action_scroll_text(self, rows: int) -> None:
        for text in self.query(ScrollableContainer):
            text.scroll_relative(y=rows, animate=False)

    def action_answer(self, answer: T | None) -> None:
        if self.is_active:
            self.dismiss(answer)


class Confirm(Dialog[bool]):
    BINDINGS = [
        Binding("enter,y", "answer(True)", show=False),
        Binding("n,q", "answer(None)", show=False),
    ]

    def __init__(self, title: str, lines: Sequence[tuple[str, str]], verb: str) -> None:
        """Each line is escaped text and the name of a palette colour."""
        super().__init__(title, verb)
        self._lines = lines

    def body(self) -> ComposeResult:
        palette = palette_of(self.app)
        lines = (Text(text, getattr(palette, colour)) for text, colour in self._lines)
        yield VerticalScroll(Static(Text("\n").join(lines)))


class Prompt(Dialog[str]):
    # The prompt is at the bottom, so that the user can read the diff while typing.
    DEFAULT_CSS = "Prompt { align-vertical: bottom; background: $background 25%; }"

    def __init__(self, title: str, hint: str, verb: str, value: str = "") -> None:
        super().__init__(title, verb)
        self._input = Input(value, placeholder=hint, compact=True)

    def body(self) -> ComposeResult:
        yield self._input

    async def ask(self, app: App[Any], then: Callable[[str], object]) -> None:
        """Open the prompt, and call `then` with the answer unless the user cancels.

        Await this in the key's own action, so that the next keys are typed into the prompt.
        """

        def answered(text: str | None) -> None:
            if text is not None:
                then(text.strip())

        await app.push_screen(self, answered)
        self.set_focus(self._input)

    def take(self, text: str) -> None:
        """Insert text at the prompt's cursor."""
        self._input.replace(text, *self._input.selection)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.action_answer(event.value)
