"""Show the live output and the result of the configured `check` command for one set."""

import time
from collections.abc import Callable, Sequence

from rich.text import Text

from console.look import keys
from console.text import describe
from console.text.escape import visible
from console.text.story import check_verdict
from console.widgets.dialogs import show_problem
from console.widgets.output_view import OutputScreen, OutputView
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
    return check_verdict(check.status, check.seconds)


class CheckScreen(OutputScreen):
    """Shows one run of the check. `again` starts a new run on the set's current content."""

    KEYS = keys.CHECKING
    BINDINGS = keys.bindings(keys.CHECKING)

    def __init__(self, run: CheckRun, again: Callable[[], CheckRun]) -> None:
        super().__init__(OutputView())
        self.run, self._again = run, again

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
