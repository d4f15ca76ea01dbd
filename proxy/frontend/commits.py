"""Answer a front end's queries about a task's commits. All their text is the agent's."""

import os
import time
from dataclasses import dataclass, replace

from proxy.change.kinds import Kind
from proxy.change.landings import Landing
from proxy.change.nodes import File, Link, Meta, Node
from proxy.change.plans import Plan, Put
from proxy.change.records import Change
from proxy.disk.git import entries
from proxy.landing import messages
from proxy.landing.blobs import read_objects
from proxy.landing.source import Source, opened_source
from proxy.landing.task_commits import AgentCommit, head_in_workspace
from proxy.landing.versions import LARGEST_SEARCHED
from proxy.landing.work import path_of
from proxy.plan.summary import with_summary
from proxy.queue.state import Gate
from proxy.util.errors import Refusal


@dataclass(frozen=True)
class TaskCommit:
    """One commit that a task's agent made in its workspace."""

    id: str
    author: str
    time: float
    message: str
    paths: tuple[str, ...]

    @property
    def subject(self) -> str:
        return messages.subject(self.message)


def stamp(gate: Gate, task: int) -> str:
    """Return a value that changes whenever the task's commits may have, or "" if it has none.

    This starts no process.
    """
    return head_in_workspace(gate, task)


def of_task(gate: Gate, task: int) -> list[TaskCommit]:
    """Return the commits that the agent made, oldest first, for as long as they are kept."""
    if not stamp(gate, task):
        return []
    with opened_source(gate, task) as source:
        return [_described(commit, source.repository.top) for commit in _commits(source)]


def landings_of(gate: Gate, task: int) -> tuple[Landing, ...]:
    """Return where the task's work has landed, oldest first."""
    return gate.tasks.get(task).landings


def as_change(gate: Gate, task: int, commit_id: str) -> Change:
    """Return what one of the task's commits changes, as a change that is only for display."""
    with opened_source(gate, task) as source:
        commit = next((each for each in _commits(source) if each.id == commit_id), None)
        if not (commit and source.history):
            raise Refusal(f"Task {task} no longer has the commit {commit_id[:10]}.")
        ids = {entries.id_in(entry) for pair in commit.changes.values() for entry in pair if entry}
        texts = read_objects(source.history.objects.git, ids, LARGEST_SEARCHED)
    top = source.repository.top
    steps = tuple(
        Put(path_of(name, top), _node(old, texts), _node(new, texts))
        for name, (old, new) in commit.changes.items()
    )
    plan = Plan.of(steps, "utf-8")
    change = Change(
        agent=source.task.agent, tool="", kind=Kind.UPDATE, created=time.time(), plan=plan
    )
    return with_summary(change, plan, (top,))


def _commits(source: Source) -> list[AgentCommit]:
    if not (history := source.history):
        return []
    # Commits that have been landed are still the task's.
    base = "" if history.followed else source.repository.head().commit
    commits = replace(history, landed=()).commits(history.refs.head.commit, base)
    return [commit for commit in commits if history.objects.has_own(commit.id)]


def _described(commit: AgentCommit, top: str) -> TaskCommit:
    name, _, rest = commit.author.decode(errors="replace").partition("<")
    seconds = rest.rpartition("> ")[2].partition(" ")[0]
    return TaskCommit(
        commit.id,
        name.strip(),
        int(seconds) if seconds.isascii() and seconds.isdigit() and len(seconds) < 11 else 0,
        messages.decoded(commit.message, commit.encoding),
        tuple(path_of(name, top) for name in commit.changes),
    )


def _node(entry: str, texts: dict[str, bytes]) -> Node | None:
    mode, object_id = entries.mode_in(entry), entries.id_in(entry)
    if not entry:
        return None
    if mode == entries.SUBMODULE:
        return File.of(f"Subproject commit {object_id}\n".encode())
    data = texts.get(object_id, f"The object {object_id} is too large to show.\n".encode())
    if mode == entries.LINK:
        return Link(os.fsdecode(data))
    return File.of(data, Meta(0o755 if mode == entries.EXECUTABLE else 0o644))
