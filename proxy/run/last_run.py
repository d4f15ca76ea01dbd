"""Keep the record of a task's last run: that it began, how it ended, and that it should stop."""

import secrets
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from proxy.change.tasks import LastRun, Task
from proxy.queue import task_status
from proxy.queue.state import Gate
from proxy.sandbox.backend import Controls
from proxy.store.errors import StoreError
from proxy.util.errors import Refusal
from proxy.util.repeating import repeating

_POLL_SECONDS = 0.4
_GRACE_SECONDS = 3  # A command has this long to save its state, before it is killed.
_STOP_SECONDS = 120  # Queueing a large amount of work can take a while.
_INTERRUPTED = (-signal.SIGINT, 128 + signal.SIGINT)


def new_lock_name() -> str:
    return f"supervisor-{secrets.token_hex(8)}"


def update(gate: Gate, number: int, **fields: Any) -> None:
    """Store new values for fields of the task's last run, if the task has had a run."""

    def change(task: Task) -> Task:
        return replace(task, last_run=task.last_run and replace(task.last_run, **fields))

    gate.tasks.update(number, change)


def require_over(gate: Gate, number: int) -> None:
    if task_status.has_live_run(gate, gate.tasks.get(number)):
        raise Refusal(f"Task {number} is still running. To end it: writegate stop --task {number}")


@contextmanager
def in_foreground(gate: Gate, number: int) -> Iterator[None]:
    """Record the block as the task's last run, which this process carries out."""
    run = LastRun(started=time.time(), lock=new_lock_name())
    gate.presence.enter(run.lock)
    try:
        with gate.db.transaction():
            require_over(gate, number)
            gate.tasks.update(number, lambda task: replace(task, last_run=run))
        yield
        with suppress(StoreError):  # This must not hide the run's outcome.
            update(gate, number, ended=time.time())
    finally:
        gate.presence.leave(run.lock)


def note_exit(gate: Gate, number: int, status: int, *, left_changes: bool) -> None:
    """Store the command's exit status. A command that ended with Ctrl-C counts as stopped."""
    stopped = {"stopped": True} if status in _INTERRUPTED else {}
    as_in_shell = status if status >= 0 else 128 - status
    with suppress(StoreError):  # This must not hide the run's outcome.
        update(gate, number, exit_status=as_in_shell, left_changes=left_changes, **stopped)


def stop(gate: Gate, number: int) -> bool:
    """End the task's run, and wait until its work is queued. Return False if it has no live run."""
    with gate.db.transaction():
        if not task_status.has_live_run(gate, task := gate.tasks.get(number)):
            return False
        update(gate, number, stop_requested=True)
    deadline = time.monotonic() + _STOP_SECONDS
    while task_status.has_live_run(gate, task):
        if time.monotonic() > deadline:
            raise Refusal(f"Task {number} was told to stop, and is still putting its work away.")
        time.sleep(0.02)
    return True


@contextmanager
def on_stop_request(gate: Gate, number: int, action: Callable[[], object]) -> Iterator[None]:
    """During the block, call `action` again and again once the task has been told to stop."""
    read_at: object = None
    is_requested = False

    def poll() -> None:
        nonlocal read_at, is_requested
        if not is_requested and (version := gate.db.version()) != read_at:
            read_at, is_requested = version, is_stop_requested(gate, number)
        if is_requested:
            action()

    with repeating(poll, _POLL_SECONDS):
        yield


def is_stop_requested(gate: Gate, number: int) -> bool:
    run = gate.tasks.get(number).last_run
    return bool(run and run.stop_requested)


class Stopper:
    """Ends a task's command: first with a request, and after a while by force."""

    def __init__(self, gate: Gate, number: int) -> None:
        self._gate, self._number = gate, number
        self._controls: Controls | None = None
        self._asked_at: float | None = None

    def prevents_start(self) -> bool:
        """Return True if the task was told to stop while its workspace was being made."""
        if is_requested := is_stop_requested(self._gate, self._number):
            update(self._gate, self._number, stopped=True)
        return is_requested

    def attach(self, controls: Controls) -> None:
        self._controls = controls

    def step(self) -> None:
        if not self._controls:
            return
        if self._asked_at is None:
            self._asked_at = time.monotonic()
            self._controls.terminate()
            update(self._gate, self._number, stopped=True)
        elif time.monotonic() - self._asked_at > _GRACE_SECONDS:
            self._controls.kill()
