"""Taking checkpoints: when a person asks, and by themselves."""

import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from proxy.change.checkpoints import Checkpoint, CheckpointReason
from proxy.checkpoints.snapshot import Snapshot, present
from proxy.disk.scan.project_tree import ProjectTooLarge
from proxy.queue.state import Gate
from proxy.store.errors import Busy
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.util.paths import home, within

_RETRY_SECONDS = 600  # counting a root that is past the limits is not cheap


class NotCovered(Refusal):
    """An automatic checkpoint could not be taken. Everything else goes on."""


class CheckpointInProgress(Refusal):
    """A change may not land before its task's checkpoint."""


def take(
    gate: Gate,
    root: str,
    occasion: CheckpointReason = CheckpointReason.ASKED,
    *,
    message: str = "",
    task: int = 0,
) -> Checkpoint:
    with present(gate, root) as now:
        return stored(gate, now, occasion, message=message, task=task)


def stored(
    gate: Gate, now: Snapshot, occasion: CheckpointReason, *, message: str = "", task: int = 0
) -> Checkpoint:
    """A root's first is also where its outside changes are counted from."""
    if not now.tree.top:
        raise Refusal(f"{now.state.root} does not exist.")
    checkpoint = replace(now.state, occasion=occasion, message=message, task=task)
    with gate.db.transaction():
        now.store(gate)
        if not gate.checkpoints.baseline(checkpoint.root):
            gate.checkpoints.set_baseline(checkpoint)
        return gate.checkpoints.add(checkpoint)


def are_automatic(gate: Gate) -> bool:
    return gate.config.current().checkpoints


@contextmanager
def unasked(gate: Gate, root: str, occasion: CheckpointReason, task: int = 0) -> Iterator[None]:
    """Around all saving that nobody asked for. A failure is noted, and raised as `NotCovered`."""
    earlier = None
    try:
        if within(os.path.realpath(home()), root):
            raise ProjectTooLarge("A whole home folder is saved only by `writegate checkpoint`.")
        earlier = gate.checkpoints.latest(root)
        if earlier and earlier.too_large and time.time() < earlier.created + _RETRY_SECONDS:
            raise ProjectTooLarge(earlier.problem)
        earlier = None
        yield
    except EXPECTED as error:
        failed = Checkpoint(
            root=root,
            created=earlier.created if earlier else time.time(),
            occasion=occasion,
            task=task,
            problem=explain(error),
            too_large=isinstance(error, ProjectTooLarge),
        )
        with suppress(*EXPECTED):  # the disk may be full
            _note(gate, failed)
        raise NotCovered(not_covered(failed)) from None


def not_covered(failed: Checkpoint) -> str:
    return f"No checkpoint covers {failed.root}. {failed.problem}"


def _note(gate: Gate, failed: Checkpoint) -> None:
    latest = gate.checkpoints.latest(failed.root)
    repeats = latest and latest.problem == failed.problem
    recent = latest and failed.created < latest.created + _RETRY_SECONDS
    if not (repeats and recent) or (
        failed.task and failed.root not in gate.checkpoints.of_task(failed.task)
    ):
        gate.checkpoints.add(failed)


def take_for_task(gate: Gate, root: str, task: int) -> None:
    """Unless it has one there. Two of its calls may start at once, in two processes."""
    if root in gate.checkpoints.of_task(task):
        return
    with (
        unasked(gate, root, CheckpointReason.TASK, task),
        gate.checkpoints.archive(root).lock.held(),
    ):
        if root not in gate.checkpoints.of_task(task):
            take(gate, root, CheckpointReason.TASK, task=task)


def require_for_run(gate: Gate, number: int, *, wait: bool = False) -> None:
    """Before a change lands: a run queues its work while its checkpoint is still being taken.
    Never `wait` under the gate's lock, which the end of a scan may need."""
    entry = gate.changes.entry(number)
    if not (entry.state == "pending" and (task := entry.task) and are_automatic(gate)):
        return
    found = gate.tasks.get(task)
    if found.way != "run" or (root := found.roots[0]) in gate.checkpoints.of_task(task):
        return
    try:  # outside `unasked`, which would note it as failed and let the change land
        with gate.checkpoints.archive(root).lock.held(wait=wait), suppress(NotCovered):
            take_for_task(gate, root, task)
    except Busy:
        raise CheckpointInProgress(
            f"The checkpoint of task {task} is still being taken, so nothing was written. "
            "Try again in a moment. If a Writegate is suspended, resume it."
        ) from None


class TaskCheckpoints:
    """A task's checkpoints, taken beside its calls: a change waits for them, and a read never."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._done: dict[tuple[int, str], threading.Event] = {}

    def begin(self, task: int, roots: Iterable[str]) -> None:
        for root, done in self._claimed(task, roots):
            threading.Thread(target=self._take, args=(task, root, done), daemon=True).start()

    def complete(self, task: int, roots: Iterable[str]) -> None:
        """Never under the gate's lock, which the end of a scan may need."""
        for root, done in self._claimed(task, roots):
            self._take(task, root, done)
        self.wait()

    def wait(self, seconds: float | None = None) -> None:
        for done in list(self._done.values()):
            done.wait(seconds)

    def _claimed(self, task: int, roots: Iterable[str]) -> Iterator[tuple[str, threading.Event]]:
        for root in roots:
            if task and (task, root) not in self._done:
                done = threading.Event()
                if self._done.setdefault((task, root), done) is done:
                    yield root, done

    def _take(self, task: int, root: str, done: threading.Event) -> None:
        try:
            if are_automatic(self._gate):
                take_for_task(self._gate, root, task)
        except EXPECTED as error:
            self._gate.committer.report(explain(error))
        finally:
            done.set()
