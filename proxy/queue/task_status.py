"""Which task an agent works on, and which tasks are finished."""

import time
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from proxy.change.kinds import Kind
from proxy.change.records import Agent, State
from proxy.change.tasks import QUIET_SECONDS, Task
from proxy.queue.state import Gate
from proxy.util.errors import Refusal


class TaskStatus(NamedTuple):
    """A task, and where it stands now."""

    task: Task
    connected: bool
    finished: bool  # no agent is connected, nothing is open, and nothing is left to tell
    changes: Counter[State]


def standings(gate: Gate) -> list[TaskStatus]:
    """Oldest first."""
    connected, counts = _connected(gate), gate.tasks.counts()
    unfinished = connected | {task.id for task in gate.tasks.unsettled()}
    return [
        TaskStatus(task, task.id in connected, task.id not in unfinished, counts[task.id])
        for task in gate.tasks.all()
    ]


def join(gate: Gate, agent: Agent, wanted: Task) -> tuple[Task, bool]:
    """Give an agent the task that it left unfinished, or else `wanted`. Says if it is an old one.

    Where `wanted` has an id, it is that very task.
    """
    with gate.db.transaction(durable=False):  # or two agents could take up one task
        if old := _earlier(gate, wanted):
            keeps_grants = old.conversation and old.active > time.time() - QUIET_SECONDS
            if old.grants and not keeps_grants:
                old = gate.tasks.update(old.id, lambda task: replace(task, grants=()))
            if old.staging:
                gate.tasks.add_news(old.id, _applied_since(gate, old))
        task = old or gate.tasks.add(wanted)
        gate.tasks.note_active(task.id, time.time())
        gate.agents.update(agent.id, lambda now: replace(now, task=task.id))
    return task, bool(old)


def _earlier(gate: Gate, wanted: Task) -> Task | None:
    if wanted.conversation:
        return gate.tasks.of_conversation(wanted.agent, wanted.conversation)
    if wanted.id:
        if wanted.id in _connected(gate):
            raise Refusal(f"Task {wanted.id} is in use: its agent is still running.")
        return gate.tasks.get(wanted.id)
    if not (wanted.staging and wanted.way == "serve"):
        return None
    busy = _connected(gate)
    alike = (
        task
        for task in gate.tasks.unsettled()
        if _identity(task) == _identity(wanted) and task.id not in busy
    )
    return max(alike, key=lambda task: task.active, default=None)


def _identity(task: Task) -> object:
    return task.agent, set(task.roots), task.way, task.staging


def _connected(gate: Gate) -> set[int]:
    return {agent.task for agent in gate.agents.connected()}


def _applied_since(gate: Gate, task: Task) -> list[int]:
    """An agent that is there sees an approval by its effect. One that was away is told."""
    return [
        entry.id
        for entry in gate.changes.of_task(task.id, ["applied"])
        if entry.staged and entry.kind != Kind.SET and (entry.decided or 0) > task.active
    ]
