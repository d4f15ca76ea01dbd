"""Keep a run's task on the branch where it began.

A task is *away* while the person is on another branch, or in a rebase, merge or bisect. The files
on disk then say nothing about the task, so its set is neither planned against them nor applied.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, TypeVar

from proxy.change.tasks import Task
from proxy.disk.git.checkout import Position, checkout_around
from proxy.queue.state import Gate
from proxy.store.errors import StoreError
from proxy.util.errors import EXPECTED, explain

T = TypeVar("T")

_MOST_READS = 3


class Standing(NamedTuple):
    """A task's branch, and whether the project's files belong to that branch now."""

    branch: str = ""
    away: str = ""  # This says where the person is instead, and is empty if they are on the branch.
    position: Position | None = None


class Away(NamedTuple):
    """The project was not read, because the task is away."""

    cause: str


def current_branch(root: str) -> str:
    """Return the branch for a task that begins now.

    There is none on a detached HEAD, during an operation such as a merge, or without git.
    """
    with suppress(*EXPECTED):
        if checkout := checkout_around(root):
            position = checkout.position()
            return "" if position.operation else position.branch
    return ""


def standing(gate: Gate, number: int) -> Standing:
    """Return where a task stands. A switch to a branch at the same commit takes the task along."""
    if not (number and (task := gate.tasks.get(number)).branch):
        return Standing()
    try:
        return _standing(gate, task)
    except StoreError:
        raise
    except EXPECTED as error:
        unknown = f"it is not known where you are. {explain(error).rstrip('.')}"
        return Standing(task.branch, _sentence(task, unknown))


def away(gate: Gate, number: int) -> str:
    """Return a sentence that says why the task is away, or "" if it is not."""
    return standing(gate, number).away


def stamp(gate: Gate, number: int) -> object:
    """Return a value that changes whenever the task's standing may have. This never waits."""
    if not (number and (task := gate.tasks.get(number)).branch):
        return None
    with suppress(*EXPECTED):
        checkout = checkout_around(task.roots[0])
        return task.branch, checkout and (checkout.stamp(), checkout.held_lock())
    return task.branch


def read_on_branch(gate: Gate, number: int, read: Callable[[], T]) -> T | Away:
    """Return the result of `read`, if the person was on the task's branch for all of that call.

    `read` may be called again, or its result dropped, so it must store nothing.
    """
    before = standing(gate, number)
    for _ in range(_MOST_READS):
        if before.away:
            return Away(before.away)
        result = read()
        if not before.branch or (after := standing(gate, number)) == before:
            return result
        before = after
    return Away(before.away or _sentence(gate.tasks.get(number), "your HEAD keeps moving"))


def _standing(gate: Gate, task: Task) -> Standing:
    if not (checkout := checkout_around(task.roots[0])):
        return Standing(task.branch)
    now = checkout.position()
    if now.branch != task.branch and not (now.operation or now.lock):
        left, branch = task.branch, checkout.successor(task.branch, now, task.started)
        if branch != left:
            task = gate.tasks.update(
                task.id, lambda t: replace(t, branch=branch) if t.branch == left else t
            )
    if now.operation:
        where = f"you are in the middle of `git {now.operation}`"
    elif now.branch != task.branch:
        where = f"you are on {now.branch or 'a detached HEAD'}"
    elif now.lock:
        where = f"git is changing your files ({now.lock} exists)"
    else:
        return Standing(task.branch, "", now)
    return Standing(task.branch, _sentence(task, where), now)


def _sentence(task: Task, where: str) -> str:
    return f"Task {task.id} belongs to the branch {task.branch}, and {where}."
