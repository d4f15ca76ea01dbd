"""List what a task's changes do to one repository, file by file and in order."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from proxy.change.intents import Transform
from proxy.change.kinds import Kind
from proxy.change.nodes import File, Link, Node, walk
from proxy.change.plans import Rename, Step, split_into_leaf_steps
from proxy.change.records import Change, ChangeSummary
from proxy.change.tasks import Task
from proxy.queue.dependencies import Footprint
from proxy.queue.state import Gate
from proxy.util.paths import relative, within

Leaf = File | Link


class FileEdit(NamedTuple):
    """One file or link, named from the repository's top, before and after a change."""

    name: str
    old: Leaf | None
    new: Leaf | None
    encoding: str = "utf-8"


class PathMove(NamedTuple):
    """The move of a file or a folder. A name is empty if that end is outside the repository."""

    source: str
    name: str

    def moved(self, names: Iterable[str]) -> dict[str, str]:
        """Map each of the names that this moves to its new name, or to "" if it has none."""
        folder, length = f"{self.source}/", len(self.source)
        taken = (name for name in names if name == self.source or name.startswith(folder))
        return {name: self.name and self.name + name[length:] for name in taken}


Operation = FileEdit | PathMove


class Work(NamedTuple):
    """What a task does to one repository."""

    done: list[Operation]  # These are on disk already.
    to_do: list[Operation]

    @property
    def every(self) -> list[Operation]:
        return [*self.done, *self.to_do]

    def inside(self, folder: str) -> "Work":
        """Return the work in the folder that ends up with this name, named from that folder."""
        return Work(_inside(self.done, self.name_on_disk(folder)), _inside(self.to_do, folder))

    def name_on_disk(self, folder: str) -> str:
        return reduce(_before, reversed(self.to_do), folder)

    def name_before(self, folder: str) -> str:
        return reduce(_before, reversed(self.every), folder)


def _before(folder: str, operation: Operation) -> str:
    """Return the name that a folder had before an operation."""
    if isinstance(operation, PathMove) and operation.name:
        return PathMove(operation.name, operation.source).moved([folder]).get(folder) or folder
    return folder


def _inside(operations: Sequence[Operation], folder: str) -> list[Operation]:
    def inner(name: str) -> str:
        return name[len(folder) + 1 :] if name.startswith(f"{folder}/") else ""

    found: list[Operation] = []
    for each in reversed(operations):
        if isinstance(each, FileEdit):
            if inner(each.name) not in ("", ".git"):
                found.append(each._replace(name=inner(each.name)))
        elif (earlier := _before(folder, each)) != folder:
            folder = earlier
        elif inner(each.source) or inner(each.name):
            found.append(PathMove(inner(each.source), inner(each.name)))
    return found[::-1]


def unlanded(gate: Gate, task: Task) -> list[ChangeSummary]:
    """Return the task's approved changes that no landing holds, in the order of their approval.

    What a hooked agent's shell commands did was never approved, so it is not among them.
    """
    landed = {number for landing in task.landings for number in landing.changes}
    approved = (
        entry
        for entry in gate.changes.of_task(task.id, ["applied"])
        if not (entry.part_of or entry.question or entry.kind == Kind.OUTSIDE)
    )
    found = [entry for entry in approved if entry.id not in landed]
    return sorted(found, key=lambda entry: (entry.decided or 0, entry.id))


def operations(changes: Iterable[Change], top: str) -> list[Operation]:
    """Return what the changes do under `top`. Edits that follow on from each other become one."""
    found: list[Operation] = []
    latest: dict[str, tuple[int, FileEdit]] = {}
    for change in changes:
        for operation in _of_steps(change.plan.steps, top, change.plan.encoding):
            position = len(found)
            if isinstance(operation, PathMove):
                latest.clear()
            else:
                if (last := latest.get(operation.name)) and last[1].new == operation.old:
                    position, operation = last[0], operation._replace(old=last[1].old)
                latest[operation.name] = position, operation
            found[position : position + 1] = [operation]
    return found


def _of_steps(steps: Iterable[Step], top: str, encoding: str) -> Iterator[Operation]:
    for step in steps:
        if isinstance(step, Rename):
            if within(step.source, top) or within(step.path, top):
                yield PathMove(name_in(step.source, top), name_in(step.path, top))
        elif within(step.path, top) and not step.in_place:
            for leaf in split_into_leaf_steps(step):
                old, new = _as_leaf(leaf.old), _as_leaf(leaf.new)
                if old or new:
                    yield FileEdit(relative(leaf.path, top), old, new, encoding)


def name_in(path: str, top: str) -> str:
    return relative(path, top) if within(path, top) else ""


def path_of(name: str, top: str) -> str:
    return os.path.join(top, *name.split("/"))


def _as_leaf(node: Node | None) -> Leaf | None:
    """Git has no entry for a folder, a pipe or a socket."""
    return node if isinstance(node, File | Link) else None


def as_proposed(gate: Gate, task: int, top: str, edits: Sequence[FileEdit]) -> set[str]:
    """Return the names of those edits whose result is just what the agent's run proposed last."""
    paths = {path_of(edit.name, top): edit for edit in edits}
    footprint, proposed = Footprint(paths), {}
    for entry in gate.changes.of_task(task, ["pending", "applied", "rejected"]) if paths else ():
        if entry.kind == Kind.SET or not footprint.overlaps(entry.paths):
            continue
        intent = gate.changes.get(entry.id).intent
        is_agents_own = not (entry.edited or entry.put_back)
        for each in intent.transitions if isinstance(intent, Transform) else ():
            before = {path: None for path, _ in walk(each.was, each.path)}
            for path, node in (before | dict(walk(each.now, each.path))).items():
                proposed[path] = (
                    is_agents_own and path in paths and paths[path].new == _as_leaf(node)
                )
    return {edit.name for path, edit in paths.items() if proposed.get(path)}
