"""The checks that this console has under way, each on a thread of its own."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual.message import Message

from proxy.change.records import ChangeSummary
from proxy.queue.state import Gate
from proxy.run.check import CheckRun

_LEAVING_SECONDS = 3  # a copy that takes longer to remove is left for the next command to sweep


@dataclass
class CheckEnded(Message):
    run: CheckRun


class Checker:
    """A set has at most one, which is known by the set's first change."""

    def __init__(self, gate: Gate, post: Callable[[Message], object]) -> None:
        self._gate, self._post = gate, post
        self._threads: dict[CheckRun, threading.Thread] = {}
        self.running: dict[int, CheckRun] = {}

    def latest(self, members: Sequence[ChangeSummary]) -> CheckRun | None:
        """The one under way, or else a finished one that still stands."""
        run = self.running.get(members[0].id)
        return run if run and not run.is_over else CheckRun.remembered(self._gate, members)

    def start(self, members: Sequence[ChangeSummary]) -> CheckRun:
        run = CheckRun(self._gate, members)
        if earlier := self.running.get(run.first):
            earlier.stop()
        self.running[run.first] = run
        self._threads[run] = threading.Thread(target=self._carry_out, args=[run], daemon=True)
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
            thread.join(_LEAVING_SECONDS)

    def _carry_out(self, run: CheckRun) -> None:
        try:
            run.carry_out()
        finally:
            self._post(CheckEnded(run))
