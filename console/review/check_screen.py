"""Show the live output and the result of the configured `check` command for one set."""

import time
from collections.abc import Callable, Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.screen import Screen

from console.look import keys
from console.text import describe
from console.text.escape import visible
from console.widgets.bars import KeyBar, TopBar
from console.widgets.dialogs import show_problem
from console.widgets.output_view import OutputView
from proxy.change.records import ChangeSummary
from proxy.run.check import CheckRun
from proxy.util.errors import EXPECTED
from proxy.util.units import count

_POLL_SECONDS = 0.2


def subject(members: Sequence[ChangeSummary]) -> str:
    first = members[0]
    if not first.staged:
        return describe.name(first)
    return f"task {first.task}, {count(len(members), 'change')} by {visible(first.agent)}"


def verdict(run: CheckRun) -> tuple[str, str]:
    """Return the check's status in a few words, and the name of a palette colour for it."""
    if not run.is_over:
        return f"running for {describe.duration(int(time.time() - run.started))}", "amber"
    if not (check := run.check):
        return ("✗ could not run", "red") if run.problem else ("stopped", "muted")
    if check.passed:
        return f"✓ passed in {describe.duration(check.seconds)}", "green"
    how = f"status {check.status}" if check.status > 0 else f"signal {-check.status}"
    return f"✗ failed with {how} after {describe.duration(check.seconds)}", "red"


class CheckScreen(Screen[None]):
    """Shows one run of the check. `again` starts a new run on the set's current content."""

    KEYS = keys.CHECKING
    BINDINGS = [
        *keys.bindings(keys.CHECKING),
        keys.bind_same_keys("next_change", "scroll(1)"),
        keys.bind_same_keys("previous_change", "scroll(-1)"),
        keys.bind_same_keys("page_down", "page(1)"),
        keys.bind_same_keys("page_up", "page(-1)"),
    ]

    def __init__(self, run: CheckRun, again: Callable[[], CheckRun]) -> None:
        super().__init__()
        self.run, self._again = run, again
        self.top, self.view, self.key_bar = TopBar(), OutputView(), KeyBar()

    def compose(self) -> ComposeResult:
        yield from (self.top, self.view, self.key_bar)

    def on_mount(self) -> None:
        self._poll = self.set_interval(_POLL_SECONDS, self._show)
        self._show()

    def action_check_again(self) -> None:
        try:
            self.run = self._again()
        except EXPECTED as error:
            show_problem(self.app, error)
        self._poll.resume()
        self._show()

    def action_stop_check(self) -> None:
        self.run.stop()

    def action_leave_check(self) -> None:
        self.dismiss()

    def action_scroll(self, rows: int) -> None:
        self.view.scroll_relative(y=rows, animate=False, immediate=True)

    def action_page(self, pages: int) -> None:
        self.action_scroll(pages * max(self.view.size.height - 1, 1))

    def _show(self) -> None:
        run, is_over = self.run, self.run.is_over
        self.top.show(("check", "text"), verdict(run), (subject(run.members), "muted"))
        self.view.border_title = Text(visible(run.command))
        self.view.border_subtitle = Text(describe.short_path(run.root))
        self.view.show(run.output, "It printed nothing." if is_over else "Nothing yet.")
        offered = (key for key in self.KEYS if key.action != "stop_check" or not is_over)
        self.key_bar.show((*offered, *keys.ANYWHERE))
        if is_over:
            self._poll.pause()
