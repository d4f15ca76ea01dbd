"""Let a front end end every run of a state folder that it is about to remove."""

import time

from proxy.queue.state import Gate
from proxy.run import last_run

_POLL_SECONDS = 0.02


def stop_every_run(gate: Gate) -> None:
    """Stop each task's run, and wait until the process that carried it out has exited."""
    while True:
        locks = _locks_of_runs(gate)
        running = [task for task, lock in locks.items() if gate.presence.is_running(lock)]
        # A process may have resumed its task, under a new lock, just before it exited.
        if not running and locks == _locks_of_runs(gate):
            return
        for task in running:
            last_run.stop(gate, task)
        time.sleep(_POLL_SECONDS)


def _locks_of_runs(gate: Gate) -> dict[int, str]:
    return {task.id: task.last_run.lock for task in gate.tasks.all() if task.last_run}
