"""Add work from outside a task's review, such as a file in an ignored folder, to its set."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from tempfile import NamedTemporaryFile, TemporaryDirectory

from proxy.change.intents import Transform, Transition
from proxy.change.nodes import File, Link, Node
from proxy.change.records import INCLUDE, Agent, Change
from proxy.disk.files import Files
from proxy.gate.session import Session
from proxy.queue.self_approval import require_person
from proxy.queue.state import Gate
from proxy.sandbox.home.written import written_in_home
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.util.paths import ancestors, overlap, relative, within
from proxy.util.units import MB
from proxy.workspace import task_workspace
from proxy.workspace.outside_review import OutsideFile, OutsideReview, files_written, holder_of
from proxy.workspace.task_workspace import TaskWorkspace
from proxy.workspace.workspace import Workspace


@dataclass
class Inclusion:
    """What became of the paths that were to be included."""

    changes: list[Change] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # Each is about one path.


def not_included(gate: Gate, task: int, listed: OutsideReview) -> OutsideReview:
    """Return the list without the files that the task's set or the project has taken since."""
    if not listed.files:
        return listed
    entries = (e for e in gate.changes.of_task(task, ["pending", "applied"]) if e.is_included)
    taken = {path: entry.created for entry in entries for path in entry.paths}
    left = [file for file in listed.files if file.written > taken.get(file.path, 0)]
    return replace(listed, files=left, included=[*taken])


def listed_in(gate: Gate, found: TaskWorkspace) -> OutsideReview:
    """Return a task's work outside its review, whether the task is live, ended or finished."""
    if not found.state.ended:
        return OutsideReview.of_running(found.workspace, gate.config.current().max_file_size)
    if found.state.trimmed:  # Writegate 0.2 saved no list.
        return OutsideReview.under(found.workspace, found.state.unqueued)
    listed = OutsideReview.load(found.workspace.folder)
    return listed if found.state.is_whole else replace(listed, generated=[])


def include(gate: Gate, task: int, paths: Sequence[str]) -> Inclusion:
    """Add what the task wrote at or under each real path to its set, as one change for each."""
    require_person(gate)
    if gate.tasks.get(task).way != "run":
        raise Refusal(f"Task {task} is not a run, so it has no workspace to include from.")
    with task_workspace.opened(gate, task) as found:
        if not found:
            raise Refusal(f"Nothing of task {task} is kept outside its review.")
        workspace, listed, problems = found.workspace, listed_in(gate, found), list[str]()
        groups: list[list[OutsideFile]] = []
        for path in dict.fromkeys(paths):
            files = [file for file in listed.files if within(file.path, path)]
            if any(within(path, folder) for folder in listed.generated):
                files = files_written(workspace, path)
            if files:
                groups.append(files)
            else:
                problems.append(_why_not(gate, task, workspace, path))
        done = _stage(gate, task, workspace, groups)
    return Inclusion(done.changes, [*problems, *done.problems])


def queue_newer_states(gate: Gate, task: int, workspace: Workspace) -> None:
    """Queue the included files that the command has written again. Any that fail stay listed."""
    entries = [entry for entry in gate.changes.of_task(task, ["pending"]) if entry.is_included]
    edited = {path for entry in entries if entry.edited for path in entry.paths}
    paths = {path for entry in entries for path in entry.paths} - edited
    written = [file for path in sorted(paths) for file in files_written(workspace, path)]
    newer = not_included(gate, task, OutsideReview(written)).files
    _stage(gate, task, workspace, [newer] if newer else [])


def _why_not(gate: Gate, task: int, workspace: Workspace, path: str) -> str:
    if not within(path, workspace.root):
        kept = written_in_home(workspace.home)
        places = [place + path[len(top) :] for top, place in kept.items() if overlap([top], [path])]
        if places := [*filter(os.path.lexists, places)]:
            return (
                f"{path} is outside the project, so it cannot be in the set. "
                f"It is kept at {', '.join(places[:5])}."
            )
        return f"{path} is outside the project, and task {task} has kept nothing there."
    name = relative(path, workspace.root) or path
    waiting = gate.changes.of_task(task, ["pending"])
    if any(overlap(entry.paths, [path]) for entry in waiting):
        return f"{name} is in the set of task {task} already."
    return f"Task {task} has kept nothing at {name} that it wrote outside its review."


def _stage(
    gate: Gate, task: int, workspace: Workspace, groups: Sequence[Sequence[OutsideFile]]
) -> Inclusion:
    done = Inclusion()
    if not groups:
        return done
    largest = max(
        size for files in groups for file in files for size in (file.size, _size_on_disk(file.path))
    )
    # The person has named these files, so the limit on an agent's files does not apply.
    flags = {"stage": True, "max_file_size": max(2 * largest, gate.config.current().max_file_size)}
    agent = Agent(name=gate.tasks.get(task).agent, roots=(workspace.root,), task=task)
    with (
        closing(Session(gate, agent, flags, way="run")) as session,
        TemporaryDirectory(dir=workspace.folder) as copies,
    ):
        for files in groups:
            paths = [file.path for file in files]
            name = relative(os.path.commonpath(paths), workspace.root) or workspace.root
            try:
                intent = _intent(workspace, session.scope().files, paths, copies)
                (outcome,) = session.stage_all(INCLUDE, [(intent, ())])
            except EXPECTED as error:
                outcome = explain(error)
            if isinstance(outcome, str) or outcome.state == "rejected":
                cause = outcome if isinstance(outcome, str) else outcome.reason
                done.problems.append(f"{name} was not included. {cause}")
            elif outcome.plan.steps:
                done.changes.append(gate.changes.get(_stored_id(gate, task, session.agent.id)))
            else:
                done.problems.append(f"{name} is the same in the project or the set already.")
    return done


def _stored_id(gate: Gate, task: int, agent: int) -> int:
    return max(entry.id for entry in gate.changes.of_task(task) if entry.agent_id == agent)


def _size_on_disk(path: str) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0


def _intent(workspace: Workspace, view: Files, paths: Iterable[str], copies: str) -> Transform:
    """Return the step from the project with the set on top, `view`, to the command's versions."""
    transitions = []
    for path in paths:
        above = (folder for folder in ancestors(path) if within(folder, workspace.root))
        if link := next((folder for folder in above if view.kind(folder) == "link"), None):
            raise Refusal(f"{link} is a link in the project, and a folder in the workspace.")
        if view.kind(path) == "folder":
            raise Refusal(f"{path} is a folder in the project.")
        transitions.append(Transition(path, view.node(path), _copy_of(workspace, path, copies)))
    return Transform(tuple(transitions))


def _copy_of(workspace: Workspace, path: str, copies: str) -> Node:
    """Return the command's version of a path, with its content out of the command's reach."""
    holder = holder_of(workspace, path)
    if isinstance(node := holder.leaf(path), Link):
        return node
    if not isinstance(node, File):
        raise Refusal(f"{path} is no longer a file in the workspace.")
    digest = hashlib.sha256()
    with holder.open(path) as file, NamedTemporaryFile(dir=copies, delete=False) as copy:
        while copy.tell() <= node.size and (chunk := file.read(MB)):
            digest.update(chunk)
            copy.write(chunk)
        size = copy.tell()
    if size != node.size or holder.leaf(path) != node:
        raise Refusal(f"The command is still writing {path}.")
    return File(digest.hexdigest(), size, node.meta, copy.name)
