"""Assign an agent to a new or an unfinished task, and report the status of each task."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from proxy.change.kinds import Kind
from proxy.change.records import OPEN, Agent, State
from proxy.change.tasks import GRANT_IDLE_SECONDS, LastRun, Status, Task
from proxy.queue import task_branch
from proxy.queue.state import Gate
from proxy.store.prune.priority import DAY
from proxy.util.errors import Refusal

_FOREGROUND_LISTED_SECONDS = 3600


class TaskStatus(NamedTuple):
    """This is a task with its current status."""

    task: Task
    status: Status
    connected: bool
    finished: bool  # No agent is connected, no change is open, and no message is unread.
    changes: Counter[State]
    away: str = ""  # For an unfinished task, this says why the person is not on its branch.

    @property
    def open_changes(self) -> int:
        return sum(self.changes[state] for state in OPEN)

    @property
    def is_unread(self) -> bool:
        """True if the run has ended with no changes, and the person may not have seen how.

        Such a task is listed until it is dismissed, because it has closing words or a failure.
        """
        run = self.task.last_run
        if self.connected or self.open_changes or not run or run.left_changes or run.dismissed:
            return False
        return bool(run.prompt) or self.status != "done"

    @property
    def failure(self) -> str:
        """Return a sentence that says why the task has failed, or "" if it has not."""
        run = self.task.last_run
        if self.status != "failed" or not run:
            return ""
        if run.problem:
            return run.problem
        if run.exit_status:
            return f"It ended with exit status {run.exit_status}."
        return "It was cut off, as by a restart or a kill."


def task_statuses(gate: Gate) -> list[TaskStatus]:
    """Return the status of every task, oldest first."""
    return _statuses(gate, gate.tasks.all())


def current_statuses(gate: Gate) -> list[TaskStatus]:
    """Return the tasks with a workspace that are not done or are unread, oldest first.

    A task with nothing to decide is left out after `keep_days`, or after an hour if its command
    ran on the person's terminal.
    """
    now = time.time()
    since = max(0, now - gate.config.current().keep_days * DAY)
    recent = gate.tasks.with_unseen_run(since, now - _FOREGROUND_LISTED_SECONDS)
    tasks = {task.id: task for task in (*recent, *gate.tasks.unsettled())}
    tasks |= {n: gate.tasks.get(n) for n in _connected_tasks(gate) if n and n not in tasks}
    runs = sorted(number for number, task in tasks.items() if task.way == "run")
    found = _statuses(gate, [tasks[number] for number in runs], only=runs) if runs else []
    return [one for one in found if one.status != "done" or one.is_unread]


def of_task(gate: Gate, number: int) -> TaskStatus:
    return _statuses(gate, [gate.tasks.get(number)], only=[number])[0]


def has_live_run(gate: Gate, task: Task) -> bool:
    """Return True if a process still carries out the last run that `task` records."""
    run = task.last_run
    return bool(run and not run.ended and gate.presence.is_running(run.lock))


def _statuses(gate: Gate, tasks: list[Task], only: Iterable[int] | None = None) -> list[TaskStatus]:
    # Who is running is read before what they stored, so that an ended run has all its results.
    running = {task.id for task in tasks if has_live_run(gate, task)}
    connected = running | _connected_tasks(gate)
    counts, asking = gate.tasks.counts(only), gate.tasks.asking()
    unfinished = connected | {task.id for task in gate.tasks.unsettled()}
    statuses = []
    for task in tasks:
        away = task_branch.away(gate, task.id) if task.id in unfinished else ""
        # The run may have ended since, and `away` may take a task along to another branch.
        if task.id in unfinished or (task.last_run and not task.last_run.ended):
            task = gate.tasks.get(task.id)
        if is_connected := task.id in connected or has_live_run(gate, task):
            status: Status = "asking" if task.id in asking else "working"
        else:
            status = _after_end(task.last_run, any(counts[task.id][state] for state in OPEN))
        is_finished = not is_connected and task.id not in unfinished
        statuses.append(TaskStatus(task, status, is_connected, is_finished, counts[task.id], away))
    return statuses


def _after_end(run: LastRun | None, has_open_changes: bool) -> Status:
    """Return the status of a task whose agent has gone.

    A run that failed or was stopped shows as such until the person has decided its changes. With
    no changes, it shows until the person dismisses it.
    """
    if run and (has_open_changes or not (run.left_changes or run.dismissed)):
        if run.stopped:
            return "stopped"
        if run.exit_status != 0 or run.problem:
            return "failed"
    return "ready" if has_open_changes else "done"


def join(gate: Gate, agent: Agent, wanted: Task) -> tuple[Task, bool]:
    """Give an agent the task that it left unfinished, or else the new task `wanted`.

    Return the task, and True if the task was resumed. If `wanted` has an id, the task with that id
    is resumed.
    """
    # Without the transaction, two agents could resume one task.
    with gate.db.transaction(durable=False):
        if old := _task_to_resume(gate, wanted):
            keeps_grants = old.conversation and old.active > time.time() - GRANT_IDLE_SECONDS
            if old.grants and not keeps_grants:
                old = gate.tasks.update(old.id, lambda task: replace(task, grants=()))
            if old.staging:
                gate.tasks.add_unreported(old.id, _applied_since(gate, old))
        task = old or gate.tasks.add(wanted)
        gate.tasks.note_active(task.id, time.time())
        gate.agents.update(agent.id, lambda now: replace(now, task=task.id))
    return task, bool(old)


def _task_to_resume(gate: Gate, wanted: Task) -> Task | None:
    if wanted.conversation:
        return gate.tasks.of_conversation(wanted.agent, wanted.conversation)
    if wanted.id:
        if wanted.id in _connected_tasks(gate):
            raise Refusal(f"Task {wanted.id} is in use: its agent is still running.")
        return gate.tasks.get(wanted.id)
    if not (wanted.staging and wanted.way == "serve"):
        return None
    busy = _connected_tasks(gate)
    alike = (
        task
        for task in gate.tasks.unsettled()
        if _identity(task) == _identity(wanted) and task.id not in busy
    )
    return max(alike, key=lambda task: task.active, default=None)


def _identity(task: Task) -> object:
    return task.agent, set(task.roots), task.way, task.staging


def _connected_tasks(gate: Gate) -> set[int]:
    return {agent.task for agent in gate.agents.connected()}


def _applied_since(gate: Gate, task: Task) -> list[int]:
    """Return the ids of the staged changes that were applied since the task was last active.

    A connected agent sees an approval by its effect, but an agent that was away has to be told.
    """
    return [
        entry.id
        for entry in gate.changes.of_task(task.id, ["applied"])
        if entry.staged and entry.kind != Kind.SET and (entry.decided or 0) > task.active
    ]
