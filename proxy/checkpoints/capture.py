"""Take checkpoints, either at the user's request or automatically before a task's changes.

The scan is imported late, because a server lists its tools before it needs one.
"""

import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from proxy.change.checkpoints import Checkpoint, CheckpointReason
from proxy.queue.state import Gate
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.util.paths import home, within

if TYPE_CHECKING:
    from proxy.checkpoints.snapshot import Snapshot

# Wait this long before retrying a root that is too large, because counting its files is slow.
_RETRY_SECONDS = 600


class NotCovered(Refusal):
    """An automatic checkpoint could not be taken. Other work continues without the checkpoint."""


def take(
    gate: Gate,
    root: str,
    occasion: CheckpointReason = CheckpointReason.ASKED,
    *,
    message: str = "",
    task: int = 0,
) -> Checkpoint:
    """Scan a root, and store its state as a new checkpoint."""
    from proxy.checkpoints.snapshot import take_snapshot

    with take_snapshot(gate, root) as now:
        return store_checkpoint(gate, now, occasion, message=message, task=task)


def store_checkpoint(
    gate: Gate, now: "Snapshot", occasion: CheckpointReason, *, message: str = "", task: int = 0
) -> Checkpoint:
    """Store a snapshot as a checkpoint.

    If the root has no baseline yet, the checkpoint also becomes the baseline.
    """
    if not now.tree.top:
        raise Refusal(f"{now.state.root} does not exist.")
    checkpoint = replace(now.state, occasion=occasion, message=message, task=task)
    with gate.db.transaction():
        now.store(gate)
        if not gate.checkpoints.baseline(checkpoint.root):
            gate.checkpoints.set_baseline(checkpoint)
        return gate.checkpoints.add(checkpoint)


def are_automatic(gate: Gate) -> bool:
    """Return True if automatic checkpoints are switched on in the config."""
    return gate.config.current().checkpoints


@contextmanager
def automatic_checkpoint(
    gate: Gate, root: str, occasion: CheckpointReason, task: int = 0
) -> Iterator[None]:
    """Wrap an automatic checkpoint or scan. A failure is recorded, and raised as `NotCovered`."""
    from proxy.disk.scan.project_tree import ProjectTooLarge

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
        with suppress(*EXPECTED):  # Recording the failure can fail too, for example on a full disk.
            _record_failure(gate, failed)
        raise NotCovered(not_covered_message(failed)) from None


def not_covered_message(failed: Checkpoint) -> str:
    """Return the message that says why a checkpoint could not be taken."""
    return f"No checkpoint covers {failed.root}. {failed.problem}"


def _record_failure(gate: Gate, failed: Checkpoint) -> None:
    """Record a failed checkpoint. A repeat is skipped, unless its task has no record yet."""
    latest = gate.checkpoints.latest(failed.root)
    repeats = latest and latest.problem == failed.problem
    recent = latest and failed.created < latest.created + _RETRY_SECONDS
    if not (repeats and recent) or (
        failed.task and failed.root not in gate.checkpoints.of_task(failed.task)
    ):
        gate.checkpoints.add(failed)


def take_for_task(gate: Gate, root: str, task: int) -> None:
    """Take the task's checkpoint of a root, unless the task already has one.

    Two of the task's calls may start at once in two processes, so the test is repeated under the
    root's lock.
    """
    if root in gate.checkpoints.of_task(task):
        return
    with (
        automatic_checkpoint(gate, root, CheckpointReason.TASK, task),
        gate.checkpoints.archive(root).lock.held(),
    ):
        if root not in gate.checkpoints.of_task(task):
            take(gate, root, CheckpointReason.TASK, task=task)


class TaskCheckpoints:
    """Checkpoints taken in the background for tasks.

    A change waits for them, but a read does not.
    """

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._done: dict[tuple[int, str], threading.Event] = {}

    def begin(self, task: int, roots: Iterable[str]) -> None:
        """Start taking the task's checkpoints in background threads."""
        for root, done in self._claim(task, roots):
            threading.Thread(target=self._take, args=(task, root, done), daemon=True).start()

    def complete(self, task: int, roots: Iterable[str]) -> None:
        """Take any checkpoints that have not been started, and wait for all of them.

        Never call this while holding the gate's lock, which the end of a scan may need.
        """
        for root, done in self._claim(task, roots):
            self._take(task, root, done)
        self.wait()

    def wait(self, seconds: float | None = None) -> None:
        for done in list(self._done.values()):
            done.wait(seconds)

    def _claim(self, task: int, roots: Iterable[str]) -> Iterator[tuple[str, threading.Event]]:
        """Yield each root whose checkpoint is not started, with the event to set when done."""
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
