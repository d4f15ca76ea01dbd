"""Show a tool call and its result as one line, which expands to show the details."""

import json
from collections.abc import Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from console.chat import wording
from console.chat.messages import CallResult, ModelCall
from console.text.escape import visible, visible_lines
from proxy.change.records import ChangeSummary

_SHOWN_LINES, _SHOWN_CHARACTERS = 200, 20_000


class CallLine(Vertical, can_focus=True):
    BINDINGS = [
        Binding("enter", "toggle_open"),
        Binding("up,shift+tab", "step(-1)"),
        Binding("down", "step(1)"),
    ]

    def __init__(self, call: ModelCall, roots: Sequence[str]) -> None:
        super().__init__()
        self._call, self._subject = call, wording.subject(call, roots)
        self._result: CallResult | None = None
        self._change: ChangeSummary | None = None
        self._head, self._details = Static(classes="head"), Static(classes="details")
        self._details.display = False

    def compose(self) -> ComposeResult:
        yield self._head
        yield self._details

    def on_resize(self) -> None:
        self._draw()

    def show_change(self, change: ChangeSummary) -> None:
        self._change = change
        self._draw()

    def finish(self, result: CallResult, change: ChangeSummary | None) -> None:
        self._result, self._change = result, change
        self._draw()

    def on_click(self) -> None:
        if not self.screen.get_selected_text():
            self.action_toggle_open()

    def action_step(self, by: int) -> None:
        lines = [line for line in self.screen.query(CallLine) if line.display]
        lines[min(max(lines.index(self) + by, 0), len(lines) - 1)].focus()

    def action_toggle_open(self) -> None:
        self._details.display = not self._details.display
        self._draw()
        self.call_after_refresh(self.scroll_visible, animate=False)

    def _draw(self) -> None:
        mark, colour, status = self._status()
        start = Content.assemble(
            ("▾ " if self._details.display else "▸ ", "$text-muted"),
            (f"{mark} ", colour),
            (visible(self._call.tool[:60]), "bold"),
        )
        end = Content.styled(f"  {status}", "$text-muted" if mark == "✓" else colour)
        room = self.size.width - start.cell_length - 1
        subject = wording.end_of(self._subject, max(room - end.cell_length, room // 2))
        self._head.update(start + Content(f" {subject}".rstrip()) + end)
        if self._details.display:
            self._details.update(Content("\n").join(self._sections()))

    def _status(self) -> tuple[str, str, str]:
        result, change = self._result, self._change
        if not result:
            if change:
                return "●", "$warning", f"#{change.id} waits for you"
            return "·", "$text-muted", ""
        if change and change.state == "pending":
            return "○", "$warning", wording.describe_change_state(change)
        failed = result.failed or (change and change.state != "applied")
        mark, colour = ("✗", "$error") if failed else ("✓", "$success")
        return (
            mark,
            colour,
            wording.describe_change_state(change) if change else wording.outcome(result),
        )

    def _sections(self) -> list[Content]:
        sections = {visible(name): value for name, value in self._call.arguments.items()}
        pairs = list(sections.items())
        if self._call.malformed:
            pairs.append(("arguments", self._call.malformed))
        if self._result:
            pairs.append(("error" if self._result.failed else "result", self._result.text))
        return [_section(*pair) for pair in pairs]


def _section(name: str, value: object) -> Content:
    text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
    text = text.replace("\r\n", "\n").removesuffix("\n")
    shown = "\n".join(text[:_SHOWN_CHARACTERS].split("\n")[:_SHOWN_LINES])
    rest = len(text) - len(shown)
    return Content.assemble(
        (name + (":\n" if "\n" in shown else ": "), "$primary"),
        visible_lines(shown),
        (f"\n⋯ {rest:,} more characters" if rest else "", "$text-muted"),
    )
