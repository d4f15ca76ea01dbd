"""Show the ordinary console, with a guide above it that says what to do next."""

from pathlib import Path
from string import Formatter

from rich.text import Text
from textual.widget import Widget

from console import app as console_app
from console.app.app import ConsoleApp
from console.demo import shop
from console.demo.progress import read_progress
from console.demo.steps import Advice, Machine, Step, View, advice_for
from console.look import keys
from console.look.theme import palette_of
from console.widgets.dialogs import Confirm
from proxy.frontend.changes import Bookmark
from proxy.queue.state import Gate

_POLL_SECONDS = 0.1
_DIALOG_KEYS = {"enter": "Enter", "escape": "Esc"}


class Guide(Widget):
    """Shows the current step. Its least height keeps the panels below it from jumping."""

    DEFAULT_CSS = """
    Guide { height: auto; min-height: 2; padding: 0 1; background: $primary 20%; }
    MainScreen.-narrow Guide { min-height: 3; }
    """
    SCOPED_CSS = False
    ALLOW_SELECT = False

    def __init__(self, machine: Machine, advice: Advice) -> None:
        super().__init__()
        self._machine, self.advice = machine, advice

    def show(self, advice: Advice) -> None:
        if advice != self.advice:
            self.advice = advice
            self.refresh(layout=True)

    def render(self) -> Text:
        palette, steps, step = palette_of(self.app), self._machine.steps, self.advice.step
        place = f"Step {steps.index(step) + 1} of {len(steps)}" if step in steps else "✓ Done"
        text = Text.assemble((f"{place} · {step}\n", f"bold {palette.accent}"), style=palette.text)
        for words, action, _, _ in Formatter().parse(self.advice.text):
            text.append(words)
            if action:
                text.append(_DIALOG_KEYS.get(action) or keys.named(action), f"bold {palette.amber}")
        if self._machine.left_out and step in (steps[0], Step.END):
            text.append(f"\n{self._machine.left_out}", palette.muted)
        return text


class DemoApp(ConsoleApp):
    # Textual looks for a style sheet beside the app's own class.
    CSS_PATH = str(Path(console_app.__file__).with_name(ConsoleApp.CSS_PATH))

    def __init__(self, gate: Gate, project: str, task: int, machine: Machine) -> None:
        super().__init__(gate, [project])
        self.main.suggests_demo = False
        self._first_task, self.machine = task, machine
        self._read_at, self._shown_snapshot = Bookmark(gate), self.main.snapshot
        self._task_progress = read_progress(gate, task)
        self.guide = Guide(machine, advice_for(self._task_progress, View(), machine))

    async def on_ready(self) -> None:
        await self.main.mount(self.guide, after=self.main.top)
        # The guide's timer stops with the guide, while one of the app's would outlive the screens.
        self.guide.set_interval(_POLL_SECONDS, self._update_guide)

    def _update_guide(self) -> None:
        # A process that dies stores nothing, but the console's next snapshot shows it.
        if self._read_at.is_outdated() or self._shown_snapshot is not self.main.snapshot:
            self._read_at, self._shown_snapshot = Bookmark(self.gate), self.main.snapshot
            self._task_progress = read_progress(self.gate, self._first_task)
        if self._task_progress.pending != {entry.id for entry in self.main.snapshot.queue}:
            return  # The guide must not speak of a change before the list shows it.
        self.guide.show(advice_for(self._task_progress, self._view, self.machine))

    @property
    def _view(self) -> View:
        queue, row = self.main.queue, self.main.queue.selected
        has_unread = bool(row and queue.has_unread())
        view = View(has_unread=has_unread, asks_to_confirm=isinstance(self.screen, Confirm))
        if self.main.selection.is_on_story or not (row and row.entries):
            return view
        if row.entries[0].host:
            return view._replace(panel="question")
        if not row.path:
            return view._replace(panel="all files")
        return view._replace(panel="test" if Path(row.path).name == shop.TEST else "code")
