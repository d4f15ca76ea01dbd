"""Answer a front end's queries about the work that a task's review does not show."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from proxy.queue.state import Gate
from proxy.run import include
from proxy.sandbox.home.written import written_in_home
from proxy.util.paths import overlap
from proxy.workspace import run_folders
from proxy.workspace.outside_review import OutsideFile
from proxy.workspace.task_workspace import TaskWorkspace
from proxy.workspace.workspace import Workspace

_MOST_TASKS = 20


@dataclass(frozen=True)
class NotInReview:
    """What a task has written that no change holds. All paths are real paths."""

    task: int
    agent: str = ""
    root: str = ""
    files: Sequence[OutsideFile] = ()  # Each of these can be included.
    generated: Sequence[str] = ()  # These folders last until the task is finished.
    home: dict[str, str] = field(default_factory=dict)  # Each path has the place where it is kept.

    def __bool__(self) -> bool:
        return bool(self.files or self.generated or self.home)


def of_task(gate: Gate, task: int, *, even_if_running: bool = True) -> NotInReview:
    """Return the task's list. For a task that is running, that takes a walk of its workspace."""
    state = run_folders.of_task(gate, task)
    if not state or not (state.ended or even_if_running):
        return NotInReview(task)
    workspace = Workspace(state.root, state.folder)
    listed = include.listed_in(gate, TaskWorkspace(workspace, state))
    listed = include.not_included(gate, task, listed)
    home = written_in_home(workspace.home)
    return NotInReview(task, state.agent, state.root, listed.files, listed.generated, home)


def of_recent_tasks(gate: Gate, projects: Collection[str]) -> list[NotInReview]:
    """Return the latest runs' lists that are not empty, in these projects if any are given."""
    runs = [task for task in gate.tasks.all() if task.way == "run"]
    near = [task for task in runs if not projects or overlap(task.roots, projects)]
    return [*filter(None, (of_task(gate, task.id) for task in near[::-1][:_MOST_TASKS]))]
