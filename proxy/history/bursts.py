"""Group a burst of file events outside the gate, and record the burst as one change."""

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
# After a scan, pause for this many times its duration, so that a large root is not scanned nonstop.
_PAUSE_FACTOR = 2


class _Burst(NamedTuple):
    first: float
    last: float


class Bursts:
    """The bursts of outside changes that are in progress, at most one for each watched root."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._roots: set[str] = set()
        self._known: set[str] = set()
        self._open: dict[str, _Burst] = {}
        self._paused_until: dict[str, float] = {}
        self._last_problem: dict[str, str] = {}
        self._problems: list[str] = []
        self._renewed = time.time()

    def watch(self, roots: Iterable[str]) -> list[ChangeSummary]:
        """Set the roots to watch, and return what changed in new roots before the watch began."""
        roots, found = set(roots), []
        for root in sorted(roots - self._roots):
            start = partial(outside_changes.start_watching, again=root in self._known)
            found += self._try_to_record(root, start)
        self._roots = roots
        self._known |= roots
        return found

    def record(self, paths: Iterable[str] | None) -> None:
        """Start or extend the burst of each root that these paths touch.

        `paths` is None if events were lost, so that anything may have changed.
        """
        now, paths = time.monotonic(), None if paths is None else list(paths)
        for root in self._roots:
            if paths is None or overlap(paths, [root]):
                self._open[root] = self._open.get(root, _Burst(now, now))._replace(last=now)

    def close_finished(self, *, all_of_them: bool = False) -> None:
        """Record each burst that has gone quiet or lasted too long, or else `all_of_them`."""
        if time.time() > self._renewed + outside_changes.RENEWAL_SECONDS:
            self._renewed = time.time()
            self.record(None)
        for root, burst in sorted(self._open.items()):
            now = time.monotonic()
            over = now > min(burst.last + QUIET_SECONDS, burst.first + _LONGEST_SECONDS)
            if all_of_them or (over and now > self._paused_until.get(root, 0)):
                del self._open[root]
                self._try_to_record(root, outside_changes.record_burst)
                self._paused_until[root] = time.monotonic() + _PAUSE_FACTOR * (
                    time.monotonic() - now
                )

    def take_problems(self) -> list[str]:
        problems, self._problems = self._problems, []
        return problems

    def _try_to_record(
        self, root: str, record: Callable[[Gate, str], list[ChangeSummary]]
    ) -> list[ChangeSummary]:
        """Call `record` for a root. A problem is reported only once for as long as it lasts."""
        try:
            found = record(self._gate, root)
        except EXPECTED as error:
            problem = explain(error)
            if self._last_problem.get(root) != problem:
                self._problems.append(problem)
            self._last_problem[root] = problem
            return []
        self._last_problem.pop(root, None)
        return found
