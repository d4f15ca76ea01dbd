"""Start, track and stop the console's runs of the `check` command, each on its own thread."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual.message import Message

from proxy.change.records import ChangeSummary
from proxy.queue.state import Gate
from proxy.run.check import CheckRun

# If a workspace takes longer than this to remove, the next command removes it.
_SHUTDOWN_SECONDS = 3


@dataclass
class CheckEnded(Message):
    run: CheckRun


class Checker:
    """Runs at most one check for each set. A set is identified by its first change's id."""

    def __init__(self, gate: Gate, post: Callable[[Message], object]) -> None:
        self._gate, self._post = gate, post
        self._threads: dict[CheckRun, threading.Thread] = {}
        self.running: dict[int, CheckRun] = {}

    def latest(self, members: Sequence[ChangeSummary]) -> CheckRun | None:
        """Return the running check, or else a finished check whose result is still valid."""
        run = self.running.get(members[0].id)
        return run if run and not run.is_over else CheckRun.from_stored_result(self._gate, members)

    def start(self, members: Sequence[ChangeSummary]) -> CheckRun:
        run = CheckRun(self._gate, members)
        if earlier := self.running.get(run.first):
            earlier.stop()
        self.running[run.first] = run
        self._threads[run] = threading.Thread(target=self._run_check, args=[run], daemon=True)
        self._threads[run].start()
        return run

    def forget(self, run: CheckRun) -> None:
        del self._threads[run]
        if self.running.get(run.first) is run:
            del self.running[run.first]

    def close(self) -> None:
        for run in self._threads:
            run.stop()
        for thread in self._threads.values():
            thread.join(_SHUTDOWN_SECONDS)

    def _run_check(self, run: CheckRun) -> None:
        try:
            run.carry_out()
        finally:
            self._post(CheckEnded(run))
