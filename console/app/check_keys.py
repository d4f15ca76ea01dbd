"""Handle the main screen's key for the check, which tests the selected set."""

from collections.abc import Callable, Hashable
from functools import partial

from textual.message import Message

from console.queue.queue_list import QueueList
from console.review.check_screen import CheckScreen, subject, verdict
from console.review.running_checks import Checker
from console.widgets.dialogs import show_problem
from proxy.queue.state import Gate
from proxy.run.check import CheckRun
from proxy.util.errors import EXPECTED, Refusal


class CheckKeys:
    """Starts checks, shows their output, and keeps the queue's marks for them up to date."""

    def __init__(
        self,
        gate: Gate,
        queue: QueueList,
        post: Callable[[Message], object],
        report: Callable[[str], object],
    ) -> None:
        """`post` gets a `CheckEnded` for each check, and `report` gets a line about the result."""
        self._queue, self._report, self._checker = queue, report, Checker(gate, post)
        queue.checking = self._checker.running

    def show_check(self) -> None:
        """Show the selected set's check, and start one if there is no valid result."""
        app = self._queue.app
        if not ((whole := self._queue.selected_whole) and whole.entries):
            show_problem(app, "Nothing is waiting, so there is nothing to check.")
            return
        try:
            run = self._checker.latest(whole.entries) or self._start(whole.key)
        except EXPECTED as error:
            show_problem(app, error)
        else:
            app.push_screen(CheckScreen(run, partial(self._start, whole.key)))

    def note_end(self, run: CheckRun) -> None:
        self._checker.forget(run)
        self._queue.refresh()
        if run.check or run.problem:
            self._report(f"{verdict(run)[0]}: {subject(run.members)}")

    def close(self) -> None:
        self._checker.close()

    def _start(self, key: Hashable) -> CheckRun:
        rows = (row for row in self._queue.rows if row.key == key and row.entries)
        if not (row := next(rows, None)):
            raise Refusal("It is no longer waiting.")
        self._queue.refresh()
        return self._checker.start(row.entries)
