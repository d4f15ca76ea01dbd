"""Find the repository that a task's work belongs to, and open what its commits are made from."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from proxy.change.records import Change
from proxy.change.tasks import Task
from proxy.disk.git import dirs
from proxy.disk.git.command import require_recent_git
from proxy.disk.git.repository import Repository
from proxy.landing import work
from proxy.landing.task_commits import TaskHistory, task_history
from proxy.queue.state import Gate
from proxy.util.errors import Refusal
from proxy.workspace.run_folders import new_folder


@dataclass(frozen=True)
class Source:
    """A task, its repository and its agent's history, opened for making commits."""

    gate: Gate
    task: Task
    repository: Repository
    history: TaskHistory | None
    scratch: str  # This folder takes temporary files.
    held: ExitStack  # What is entered here stays open as long as the source.

    def inside(self, name: str, repository: Repository) -> "Source":
        """Open the submodule `name` for making commits in `repository`."""
        assert self.history
        landed = (move.source for landing in self.task.landings for move in landing.submodules)
        history = self.held.enter_context(
            self.history.inside(name, repository, landed, self.scratch)
        )
        return replace(self, repository=repository, history=history)

    def applied(self) -> list[Change]:
        """Return the task's approved changes that have not been landed."""
        entries = work.unlanded(self.gate, self.gate.tasks.get(self.task.id))
        return [self.gate.changes.get(entry.id) for entry in entries]


def repository_of(gate: Gate, task: Task) -> Repository:
    """Return the repository around the root of the task's newest work, or refuse."""
    require_recent_git()
    entries = [*work.unlanded(gate, task), *gate.changes.of_task(task.id, ["pending"])]
    entries = [entry for entry in reversed(entries) if entry.paths and not entry.question]
    # A root may also be a folder of several projects.
    places = [*(e.root for e in entries), *(e.paths[-1] for e in entries[:1]), *task.roots]
    for top in filter(None, map(dirs.top_of, filter(None, dict.fromkeys(places)))):
        if repository := Repository.at(top):
            return repository
    where = task.roots[0] if task.roots else f"Task {task.id}"
    raise Refusal(
        f"{where} is not in a git repository. Run `git init` there first, "
        "or approve the task to write only its files."
    )


@contextmanager
def opened_source(gate: Gate, number: int) -> Iterator[Source]:
    """Open a task for making commits. Enter the block before taking the gate's lock."""
    task = gate.tasks.get(number)
    repository = repository_of(gate, task)
    with ExitStack() as held:
        scratch = held.enter_context(new_folder(gate))
        history = held.enter_context(task_history(gate, task, repository, scratch))
        yield Source(gate, task, repository, history, scratch, held)
