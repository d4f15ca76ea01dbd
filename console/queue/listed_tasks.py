"""Describe the tasks that the queue lists by title and status, and decide their order."""

from collections.abc import Mapping
from dataclasses import dataclass

from proxy.change.tasks import Status
from proxy.frontend import hosts, tasks
from proxy.gate import notify
from proxy.queue.state import Gate
from proxy.queue.task_status import TaskStatus

# An agent that asks is blocked, so it comes first. One that works needs nothing, so it comes last.
_ASKING_RANK, USUAL_RANK, _ONLY_TO_READ_RANK, _WORKING_RANK = range(4)


@dataclass(frozen=True, kw_only=True)
class ListedTask:
    """What the queue shows of a task that has a workspace. Its text has not been escaped."""

    id: int
    title: str
    status: Status
    agent: str
    root: str
    has_prompt: bool
    in_background: bool  # Its last run has no terminal of its own.
    has_changes: bool
    is_checking: bool
    was_refused: bool  # It has ended, and a host was refused because nobody answered.
    run_started: float
    announcement: str  # This says how the last run has ended, if the user should hear of that.

    @property
    def is_live(self) -> bool:
        return self.status in ("working", "asking")

    @property
    def is_unfinished_work(self) -> bool:
        """Return True if its changes are not meant to be reviewed yet."""
        return self.in_background and self.is_live

    @property
    def rank(self) -> int:
        if self.is_live:
            return _ASKING_RANK if self.status == "asking" else _WORKING_RANK
        needs_user = self.has_changes or self.was_refused or self.status == "failed"
        return USUAL_RANK if needs_user else _ONLY_TO_READ_RANK


def list_tasks(gate: Gate) -> dict[int, ListedTask]:
    return {now.task.id: _listed(gate, now) for now in tasks.current(gate)}


def ranks_of(listed: Mapping[int, ListedTask], kept: Mapping[int, int]) -> dict[int, int]:
    """Return each task's place in the order. A task in `kept` stays at the place that it has."""
    return {task.id: kept.get(task.id, task.rank) for task in listed.values()}


def _listed(gate: Gate, now: TaskStatus) -> ListedTask:
    task, run = now.task, now.task.last_run
    in_background = bool(run and run.prompt)
    # The changes of a command on a terminal are announced as they arrive.
    is_news = in_background or now.status == "failed"
    return ListedTask(
        id=task.id,
        title=task.title,
        status=now.status,
        agent=task.agent,
        root=task.roots[0],
        has_prompt=bool(task.prompt),
        in_background=in_background,
        has_changes=bool(now.open_changes),
        is_checking=bool(now.connected and run and run.is_checking),
        was_refused=not now.connected and bool(hosts.unanswered(gate, task.id)),
        run_started=run.started if run else 0,
        announcement=notify.end_announcement(now) if is_news else "",
    )
