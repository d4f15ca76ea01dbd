"""Open a task's workspace for reading, whether the task is live, unfinished or finished."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from proxy.queue.state import Gate
from proxy.workspace import run_folders
from proxy.workspace.run_folders import RunState
from proxy.workspace.workspace import Workspace


class TaskWorkspace(NamedTuple):
    """A task's workspace, and the state of the task's last run.

    Everything is at the same path for the task's whole life. Once the task is finished, the
    workspace has only the `.git` folders and the ignored paths that the command changed.
    """

    workspace: Workspace
    state: RunState


@contextmanager
def opened(gate: Gate, task: int) -> Iterator[TaskWorkspace | None]:
    """Yield the task's workspace, or None if the task never had one or it has expired.

    Writegate removes nothing from the workspace during the block, but a live command may. Enter the
    block before taking the gate's lock, which recovering a workspace needs.
    """
    if not (state := run_folders.of_task(gate, task)):
        yield None
        return
    with gate.runs.lock(state.folder).held():
        state = RunState.load(state.folder)
        yield TaskWorkspace(Workspace(state.root, state.folder), state) if state else None
