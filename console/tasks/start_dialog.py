"""Ask for a new task's prompt, agent and project."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input, Static

from console.look.keys import Key
from console.look.theme import palette_of
from console.text import describe
from console.text.escape import visible
from console.widgets.bars import KeyBar
from console.widgets.dialogs import Dialog
from console.widgets.text_prompt import NEW_LINE, TextBox, editable

_AGENT_KEYS = Key("left", "", "choose", "", 1), Key("right", "", "choose", "", 1)
_PROJECT_KEYS = Key("up", "", "recent", "", 1), Key("down", "", "recent", "", 1)


class TaskRequest(NamedTuple):
    """What the user has entered. The agent is empty until one is chosen."""

    prompt: str = ""
    agent: str = ""
    project: str = ""


class AgentChooser(Widget, can_focus=True):
    """Shows the agents side by side, with one of them chosen."""

    DEFAULT_CSS = "AgentChooser { height: auto; width: 1fr; padding: 0 1; }"
    BINDINGS = [
        Binding("right,space", "step(1)", show=False),
        Binding("left", "step(-1)", show=False),
    ]
    ALLOW_SELECT = False

    def __init__(self, names: Sequence[str], chosen: str) -> None:
        super().__init__()
        self.auto_links = False
        self._names, self.chosen = names, chosen if chosen in names else ""
        self.can_focus = len(names) > 1

    def on_focus(self) -> None:
        self.chosen = self.chosen or self._names[0]

    def action_step(self, by: int) -> None:
        self.action_choose(self._names.index(self.chosen) + by if self.chosen else 0)

    def action_choose(self, index: int) -> None:
        self.chosen = self._names[index % len(self._names)]
        self.refresh()

    def render(self) -> Text:
        palette, options = palette_of(self.app), []
        for index, name in enumerate(self._names):
            if name != self.chosen:
                option = Text.assemble((f"○\xa0{visible(name)}", palette.muted))
            else:
                colour = palette.accent if self.has_focus else palette.text
                option = Text.assemble((f"●\xa0{visible(name)}", f"bold {colour}"))
            option.apply_meta({"@click": f"choose({index})"})
            options.append(option)
        return Text("  ").join(options) or Text("None is installed.", palette.amber)


class StartDialog(Dialog[tuple[TaskRequest, bool]]):
    """The answer is what was entered, and whether to start it. So a cancelled text can be kept."""

    DEFAULT_CSS = """
    StartDialog {
        & TextArea, & TextArea:focus {
            height: auto; min-height: 4; max-height: 40vh; margin: 0 1 1 1; padding: 0 1;
            background: $background; border: none; scrollbar-size-vertical: 1;
        }
        & Horizontal { height: auto; margin: 0 1; }
        & Horizontal > Static { width: 9; padding-left: 1; color: $text-muted; }
        & Horizontal:focus-within > Static { color: $primary; text-style: bold; }
        & Horizontal > Input { width: 1fr; margin: 0 0 1 1; background: $surface; }
        & Horizontal > Input:focus { background: $background; }
        & #cause { margin: 0 2 1 2; max-height: 4; color: $error; }
    }
    """
    BINDINGS = [
        Binding("enter", "send", show=False),
        Binding("escape", "cancel", show=False),
        Binding("tab", "app.focus_next", show=False),
        Binding("down", "step_project(1)", show=False),
        Binding("up", "step_project(-1)", show=False),
    ]

    def __init__(
        self, draft: TaskRequest, agents: Sequence[str], projects: Sequence[str], problem: str = ""
    ) -> None:
        """`problem` says why the last attempt did not start."""
        super().__init__("Start a task", "start")
        self._projects = {describe.short_path(folder): folder for folder in projects}
        self._box = TextBox(
            editable(draft.prompt),
            placeholder="What should the agent do?",
            highlight_cursor_line=False,
        )
        self._box.cursor_blink = False
        self._box.move_cursor(self._box.document.end)
        self._agent = AgentChooser(agents, draft.agent)
        self._project = Input(
            describe.short_path(draft.project), "The project's folder", compact=True
        )
        self._project.cursor_blink = False
        self._cause = Static(id="cause")
        self._explain(problem)

    def body(self) -> ComposeResult:
        yield self._box
        yield Horizontal(Static("Agent"), self._agent)
        yield Horizontal(Static("Project"), self._project)
        yield self._cause

    def on_mount(self) -> None:
        self.set_focus(self._box)
        self._show_keys()

    def on_descendant_focus(self) -> None:
        self._show_keys()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.action_send()

    def take(self, text: str) -> None:
        """Insert text that was typed before the box had the focus."""
        if self.focused in (self._box, None):
            self._box.replace(text, *self._box.selection, maintain_selection_offset=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "step_project" or self.focused is self._project

    def action_step_project(self, by: int) -> None:
        if names := list(self._projects):
            now = self._project.value
            self._project.value = names[(names.index(now) + by) % len(names) if now in names else 0]
            self._project.action_end()

    def action_cancel(self) -> None:
        self.action_answer((self._request, False))

    def action_send(self) -> None:
        """Start the task, or go to the first field that is still empty."""
        request = self._request
        if not request.prompt.strip():
            self._ask_for(self._box, "Say what the agent should do.")
        elif not request.agent and self._agent.can_focus:
            self._ask_for(self._agent, "")
        elif not request.project:
            self._ask_for(self._project, "Name the folder of the project to work on.")
        else:
            self.action_answer((request, True))

    @property
    def _request(self) -> TaskRequest:
        typed = self._project.value.strip()
        return TaskRequest(self._box.text, self._agent.chosen, self._projects.get(typed, typed))

    def _ask_for(self, field: Widget, why: str) -> None:
        self.set_focus(field)
        self._explain(why)

    def _explain(self, problem: str) -> None:
        self._cause.update(Text(visible(problem)))
        self._cause.display = bool(problem)

    def _show_keys(self) -> None:
        if self.focused is self._agent:
            own, following = [*_AGENT_KEYS], "project"
        elif self.focused is self._project:
            own, following = [*_PROJECT_KEYS] if len(self._projects) > 1 else [], "prompt"
        else:
            own, following = [NEW_LINE], "agent" if self._agent.can_focus else "project"
        tab, cancel = Key("tab", "", following, "", 1), Key("escape", "", "cancel", "", 1)
        self.query_one(KeyBar).show([Key("enter", "", "start", "", 1), *own, tab, cancel])
