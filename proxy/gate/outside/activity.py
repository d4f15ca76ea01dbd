"""What happens in the roots, and whether it went through the gate."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from proxy.change.nodes import File, Folder, Node
from proxy.change.plans import Put, Rename, Step
from proxy.change.records import Change
from proxy.disk.files import DISK
from proxy.disk.watching import Event, Watcher
from proxy.errors import Refusal
from proxy.gate.gate import Gate
from proxy.paths import ancestors, overlap, relative

_REMEMBERED_SECONDS = 60


@dataclass(frozen=True)
class Line:
    """One row of the activity: a change on disk and how it came, or a fault of the watch."""

    time: float
    what: str  # created, modified, deleted, moved, touched; or a problem with the watch itself
    path: str = ""
    source: str = ""
    change: int | None = None
    problem: str = ""

    @property
    def origin(self) -> str:
        if self.problem:
            return ""
        return f"approved #{self.change}" if self.change else "outside the gate"


class _Left(NamedTuple):
    """What the gate left at a path."""

    time: float
    node: Node | None
    known: bool = True  # False once someone else has changed it


class Activity:
    """The watcher's events, told apart by whether the gate itself made them."""

    def __init__(self, gate: Gate) -> None:
        self._gate, self._watcher = gate, Watcher(gate.home)
        self._folders: tuple[str, ...] = ()
        self._version, self._started = gate.db.version(), time.time()
        self._left: dict[str, _Left] = {}
        self._reported: dict[int, float] = {}
        self._deferred: list[Event] = []

    def watch(self, folders: Iterable[str]) -> None:
        self._folders = tuple(folders)
        self._watcher.watch(self._folders)

    def close(self) -> None:
        self._watcher.close()

    def poll(self) -> list[Line]:
        if self._deferred and self._gate.journal.busy():
            return []  # what is being applied is not in the history yet
        settled, problems = self._watcher.drain()
        lines = [Line(time.time(), "problem", problem=problem) for problem in problems]
        events, self._deferred = self._deferred + settled, []
        if events and self._gate.journal.busy():
            events, self._deferred = [], events
        running = self._gate.changes.entries(["running"]) if events else []
        being_written = [path for entry in running for path in entry.paths]
        lines += self._approved()
        for event in events:
            if overlap([event.path], being_written):
                self._deferred.append(event)
            elif not all(map(self._is_as_left, filter(None, (event.source, event.path)))):
                if self._gate.journal.busy() or self._gate.db.version() != self._version:
                    self._deferred.append(event)  # the gate may have written it again just now
                    continue
                if self._left:
                    self._left[event.path] = _Left(time.time(), None, known=False)
                lines.append(Line(event.first, event.what, event.path, event.source))
        return sorted(lines, key=lambda line: line.time)

    def _approved(self) -> list[Line]:
        if (version := self._gate.db.version()) == self._version:
            return []
        entries, self._version = self._gate.changes.changed_since(self._version), version
        horizon = max(time.time() - _REMEMBERED_SECONDS, self._started)
        self._left = {path: left for path, left in self._left.items() if left.time > horizon}
        self._reported = {number: at for number, at in self._reported.items() if at > horizon}
        lines: list[Line] = []
        for entry in entries:
            fresh = entry.state in ("applied", "undone") and (entry.decided or 0) > horizon
            if fresh and not entry.part_of and entry.id not in self._reported:
                self._reported[entry.id] = time.time()
                lines += self._lines(self._gate.changes.get(entry.id))
        return lines

    def _lines(self, change: Change) -> Iterator[Line]:
        for step in change.plan.steps:
            if isinstance(step, Rename):
                self._left[step.source] = _Left(time.time(), None)
            self._left[step.path] = _Left(
                time.time(), step.node if isinstance(step, Rename) else step.new
            )
        for step in change.plan.main_steps:
            source = step.source if isinstance(step, Rename) else ""
            if overlap(filter(None, (source, step.path)), self._folders):
                yield Line(change.decided or 0, _verb(step), step.path, source, change.id)

    def _is_as_left(self, path: str) -> bool:
        tops = [top for top in (path, *ancestors(path)) if top in self._left]
        if not tops:
            return False
        top = max(tops, key=lambda top: self._left[top].time)
        left = self._left[top]
        if not left.known or left.time < time.time() - _REMEMBERED_SECONDS:
            return False
        node = left.node
        for name in filter(None, relative(path, top).split("/")):
            node = node.entries.get(name) if isinstance(node, Folder) else None
        with suppress(Refusal, OSError):
            found = DISK.leaf(path)
            if isinstance(found, File) and isinstance(node, File):
                if node.meta and found.meta and node.meta.mode != found.meta.mode:
                    return False
                return node == (DISK.node(path, node.size) if node.hashed else found)
            return isinstance(found, Folder) if isinstance(node, Folder) else found == node
        return False


def _verb(step: Step) -> str:
    if not isinstance(step, Put):
        return "moved"
    return "deleted" if step.new is None else "modified" if step.old else "created"
