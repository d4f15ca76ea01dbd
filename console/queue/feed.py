"""Poll the queue and the disk on background threads, and post each update to the screen."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field

from textual.message import Message

from console.queue.grouping import group_rows
from console.queue.listed_tasks import ListedTask, list_tasks, ranks_of
from console.queue.progress import Progress, progress_of
from console.queue.rows import QueueRow, RowBuilder, count_to_decide
from proxy.change.hosts import HostAnswer
from proxy.change.records import Agent, ChangeSummary
from proxy.frontend import agents, hosts, screens
from proxy.frontend.changes import Bookmark
from proxy.gate import startup
from proxy.history.activity import Activity, ActivityLine, past_activity
from proxy.queue.feed import PendingChanges
from proxy.queue.pending import refresh_queue
from proxy.queue.state import Gate
from proxy.review.net_diffs import NetDiffCache
from proxy.util.errors import EXPECTED, Deleted, explain

_QUEUE_POLL, _DISK_POLL, _AGENT_POLL = 0.06, 0.2, 2.0
# Polling is all that an idle console does, so it polls less often after a quiet period.
_QUIET_SECONDS, _IDLE_QUEUE_POLL, _IDLE_DISK_POLL = 2.5, 0.25, 0.5
# Tasks change places only once the user has pressed no key for this long.
_REORDER_SECONDS = 3
# While agents work in the background, a poll waits for a pause in the keys, but not for ever.
_KEY_PAUSE_SECONDS, _LONGEST_WAIT_SECONDS = 0.15, 1


@dataclass
class QueueSnapshot(Message):
    """The current queue, its rows and the connected agents."""

    queue: list[ChangeSummary]
    items: list[QueueRow]
    agents: list[Agent]
    problem: str = ""
    progress: Progress = field(default_factory=Progress)
    # If this is False, the queue could not be read, and changes may be waiting.
    was_read: bool = True
    # These are the answers about hosts that hold for each running command, by its agent's id.
    host_answers: dict[int, list[HostAnswer]] = field(default_factory=dict)
    tasks: dict[int, ListedTask] = field(default_factory=dict)
    # These are the pending changes of each of those tasks.
    waiting_by_task: dict[int, list[ChangeSummary]] = field(default_factory=dict)

    @property
    def unfinished_tasks(self) -> set[int]:
        """Return the tasks whose agents are still at work in the background."""
        return {number for number, task in self.tasks.items() if task.is_unfinished_work}

    @property
    def to_decide(self) -> int:
        return count_to_decide(self.items)


@dataclass
class WriteDiffered(Message):
    """Another program wrote something other than what was approved."""

    entry: ChangeSummary


@dataclass
class ActivitySeen(Message):
    """New activity was seen on disk."""

    lines: list[ActivityLine]
    # These entries record finished bursts of changes outside the gate.
    entries: list[ChangeSummary] = field(default_factory=list)


@dataclass
class ThreadFailed(Message):
    """A bug ended a thread. A queue that had silently stopped would be worse than a crash."""

    error: Exception


class Feed:
    """Runs the threads that poll the queue, watch the disk and prune old history."""

    def __init__(
        self,
        gate: Gate,
        diffs: NetDiffCache,
        folders: Sequence[str],
        post: Callable[[Message], object],
        seconds_since_input: Callable[[], float],
    ) -> None:
        self._gate, self._folders, self._post = gate, folders, post
        self._seconds_since_input = seconds_since_input
        self._stopped, self._nudged = threading.Event(), threading.Event()
        self._row_builder = RowBuilder(gate, diffs)
        self._read_at: Bookmark | None = None
        self._config: object = None
        self._pending = PendingChanges(gate)
        self._listed: tuple[list[ChangeSummary], list[QueueRow]] | None = None
        self._rows: list[QueueRow] | None = None  # These are the listed rows, grouped by task.
        self._tasks: dict[int, ListedTask] = {}
        self._ranks: dict[int, int] = {}
        self._progress = Progress()
        self._agents: list[Agent] = []
        self._host_answers: dict[int, list[HostAnswer]] = {}
        self._agents_polled_at = 0.0
        self._busy_at = time.monotonic()
        self.watched: frozenset[str] = frozenset()

    def start(self, watch: bool) -> None:
        for job in (self._follow_queue, self._prune, *([self._follow_disk] if watch else [])):
            threading.Thread(target=self._run, args=(job,), daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def nudge(self) -> None:
        """Poll the queue now, so that the user sees the result of a decision at once."""
        self._nudged.set()

    def _run(self, job: Callable[[], None]) -> None:
        try:
            job()
        except Exception as error:
            self._post(ThreadFailed(error))

    @property
    def _is_idle(self) -> bool:
        return time.monotonic() - self._busy_at > _QUIET_SECONDS

    def _prune(self) -> None:
        startup.prune_daily(self._gate)
        while not self._stopped.wait(3600):
            startup.prune_daily(self._gate)

    def _follow_queue(self) -> None:
        shown: object = None
        while not self._stopped.is_set():
            started = time.thread_time()
            try:
                changed, problem = self._catch_up(), self._gate.config.problem
                problem = problem and f"No rule allows anything: {problem}"
                problem = problem or next(iter(self._gate.config.warnings), "")
                if changed or (self._agents, self._host_answers, problem) != shown:
                    self._post(self._snapshot(problem))
                    shown = self._agents, self._host_answers, problem
                    self._busy_at = time.monotonic()
            # A change was deleted during the listing. The next poll lists the queue again.
            except Deleted:
                pass
            except EXPECTED as error:
                if shown != (problem := explain(error)):
                    self._post(QueueSnapshot([], [], [], problem, was_read=False))
                    shown = problem
            # Listing a large set again and again must leave time to draw it.
            self._wait_for_next_poll(at_least=time.thread_time() - started)

    def _wait_for_next_poll(self, at_least: float) -> None:
        # Agents in the background store something all the time, and nobody waits to see it.
        is_busy = any(task.is_unfinished_work for task in self._tasks.values())
        pause = _IDLE_QUEUE_POLL if is_busy or self._is_idle else _QUEUE_POLL
        latest = time.monotonic() + _LONGEST_WAIT_SECONDS
        is_nudged = self._nudged.wait(max(pause, at_least))
        while is_busy and not is_nudged and time.monotonic() < latest:
            if (rest := _KEY_PAUSE_SECONDS - self._seconds_since_input()) <= 0:
                break
            is_nudged = self._nudged.wait(rest)
        if is_nudged:
            self._nudged.clear()

    def _snapshot(self, problem: str) -> QueueSnapshot:
        queue = self._listed[0] if self._listed else []
        waiting: dict[int, list[ChangeSummary]] = {number: [] for number in self._tasks}
        for entry in queue if waiting else ():
            if entry.task in waiting:
                waiting[entry.task].append(entry)
        return QueueSnapshot(
            queue,
            self._rows or [],
            self._agents,
            problem,
            self._progress,
            host_answers=self._host_answers,
            tasks=self._tasks,
            waiting_by_task=waiting,
        )

    def _catch_up(self) -> bool:
        """Read the queue if needed. Return True if its rows or the review progress changed."""
        gate, tasks = self._gate, self._tasks
        is_behind = not self._read_at or self._read_at.is_outdated()
        read_at = Bookmark(gate) if is_behind else self._read_at
        if is_behind or time.monotonic() - self._agents_polled_at > _AGENT_POLL:
            self._agents, self._agents_polled_at = agents.with_access(gate), time.monotonic()
            self._host_answers = hosts.answers_of_runs(gate, self._agents)
            gate.config.current()
            screens.finish_abandoned_work(gate)
            # A task's process can die without storing anything. The tasks are read before the
            # changes, so that a task that is ready has all of its work.
            if is_behind or any(task.is_live for task in tasks.values()):
                tasks = list_tasks(gate)
        is_in_use = self._seconds_since_input() < _REORDER_SECONDS
        ranks = ranks_of(tasks, kept=self._ranks if is_in_use else {})
        if (tasks, ranks) != (self._tasks, self._ranks):
            self._tasks, self._ranks, self._rows = tasks, ranks, None
        if self._rows is not None and not is_behind and self._config is gate.config.current():
            return False
        # A different `check` command invalidates earlier check results.
        self._config = gate.config.current()
        for entry in self._pending.poll():
            self._listed = self._rows = None
            if entry.forwarded and entry.note and entry.state not in ("pending", "undone"):
                self._post(WriteDiffered(entry))
        if not self._listed:
            queue = self._pending.oldest_first()
            self._listed = queue, self._row_builder.items(queue)
        rows = self._rows
        if rows is None:
            rows = group_rows(gate, self._listed[1], tasks, ranks)
        progress = progress_of(gate, rows)
        is_changed = self._rows is None or progress != self._progress
        self._rows, self._progress, self._read_at = rows, progress, read_at
        return is_changed

    def _follow_disk(self) -> None:
        with closing(Activity(self._gate)) as activity:
            with suppress(*EXPECTED):
                roots = [root for agent in agents.with_access(self._gate) for root in agent.roots]
                recall_roots = [*self._folders, *roots] if self._folders else []
                self._post(ActivitySeen(past_activity(self._gate, recall_roots)))
            while not self._stopped.is_set():
                folders = frozenset([*self._folders, *(r for a in self._agents for r in a.roots)])
                with suppress(*EXPECTED):  # The queue's thread reports a failing store.
                    activity.watch(folders)
                    self.watched = folders
                    lines, entries = activity.poll(), activity.take_entries()
                    if lines or entries:
                        self._post(ActivitySeen(lines, entries))
                        self._busy_at = time.monotonic()
                        paths = [
                            path for line in lines for path in (line.path, line.source) if path
                        ]
                        refresh_queue(self._gate, paths)
                self._stopped.wait(_IDLE_DISK_POLL if self._is_idle else _DISK_POLL)
