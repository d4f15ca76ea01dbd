"""Deciding when a burst of outside changes is over, so that it becomes one entry."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from proxy.change.records import ChangeSummary
from proxy.checkpoints import outside_changes
from proxy.queue.state import Gate
from proxy.util.errors import EXPECTED, explain
from proxy.util.paths import overlap

QUIET_SECONDS, _LONGEST_SECONDS = 0.5, 10.0
_REST = 2  # times as long as its last scan took: a large root is not scanned without a break


class _Burst(NamedTuple):
    first: float
    last: float


class Bursts:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._roots: set[str] = set()
        self._known: set[str] = set()
        self._open: dict[str, _Burst] = {}
        self._rested: dict[str, float] = {}
        self._told: dict[str, str] = {}
        self._problems: list[str] = []
        self._renewed = time.time()

    def watch(self, roots: Iterable[str]) -> list[ChangeSummary]:
        """Returns what changed in the new ones while nothing watched."""
        roots, found = set(roots), []
        for root in sorted(roots - self._roots):
            start = partial(outside_changes.start_watching, again=root in self._known)
            found += self._tried(root, start)
        self._roots = roots
        self._known |= roots
        return found

    def note(self, paths: Iterable[str] | None) -> None:
        """None where events were lost, so that anything may have changed."""
        now, paths = time.monotonic(), None if paths is None else list(paths)
        for root in self._roots:
            if paths is None or overlap(paths, [root]):
                self._open[root] = self._open.get(root, _Burst(now, now))._replace(last=now)

    def close_finished(self, *, all_of_them: bool = False) -> None:
        if time.time() > self._renewed + outside_changes.RENEWAL_SECONDS:
            self._renewed = time.time()
            self.note(None)
        for root, burst in sorted(self._open.items()):
            now = time.monotonic()
            over = now > min(burst.last + QUIET_SECONDS, burst.first + _LONGEST_SECONDS)
            if all_of_them or (over and now > self._rested.get(root, 0)):
                del self._open[root]
                self._tried(root, outside_changes.record_burst)
                self._rested[root] = time.monotonic() + _REST * (time.monotonic() - now)

    def take_problems(self) -> list[str]:
        problems, self._problems = self._problems, []
        return problems

    def _tried(
        self, root: str, record: Callable[[Gate, str], list[ChangeSummary]]
    ) -> list[ChangeSummary]:
        """A problem is told once, for as long as it lasts."""
        try:
            found = record(self._gate, root)
        except EXPECTED as error:
            self._problems += [explain(error)] * (self._told.get(root) != explain(error))
            self._told[root] = explain(error)
            return []
        self._told.pop(root, None)
        return found
