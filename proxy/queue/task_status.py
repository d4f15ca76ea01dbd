"""Assign an agent to a new or an unfinished task, and report the status of each task."""

import time
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from proxy.change.kinds import Kind
from proxy.change.records import Agent, State
from proxy.change.tasks import GRANT_IDLE_SECONDS, Task
from proxy.queue import task_branch
from proxy.queue.state import Gate
from proxy.util.errors import Refusal


class TaskStatus(NamedTuple):
    """This is a task with its current status."""

    task: Task
    connected: bool
    finished: bool  # No agent is connected, no change is open, and no message is unread.
    changes: Counter[State]
    away: str = ""  # For an unfinished task, this says why the person is not on its branch.


def task_statuses(gate: Gate) -> list[TaskStatus]:
    """Return the status of every task, oldest first."""
    connected, counts = _connected_tasks(gate), gate.tasks.counts()
    unfinished = connected | {task.id for task in gate.tasks.unsettled()}
    # This comes before the tasks are read, since it may take a task along to another branch.
    away = {number: task_branch.away(gate, number) for number in unfinished}
    return [
        TaskStatus(
            task,
            task.id in connected,
            task.id not in unfinished,
            counts[task.id],
            away.get(task.id, ""),
        )
        for task in gate.tasks.all()
    ]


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
