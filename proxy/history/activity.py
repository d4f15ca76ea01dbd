"""What happens in the roots, and whether it went through the gate."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from proxy.change.deciders import NOBODY, Authority, Decider
from proxy.change.kinds import Kind
from proxy.change.marks import detect
from proxy.change.nodes import File, Folder, Node
from proxy.change.plans import Put, Rename, Step
from proxy.change.records import Change, ChangeSummary
from proxy.disk.files import DISK
from proxy.disk.watch.file_events import FileEvent, Watcher
from proxy.history.bursts import Bursts
from proxy.queue.feed import ChangeFeed
from proxy.queue.state import Gate
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors, overlap, relative

_REMEMBERED_SECONDS = 60
_RECALLED_CHANGES, _RECALLED_LINES = 200, 500


@dataclass(frozen=True)
class ActivityLine:
    """One row of the activity: a change on disk and how it came, or a fault of the watch."""

    time: float
    what: str  # created, modified, deleted, moved, touched; or a problem with the watch itself
    path: str = ""
    source: str = ""
    change: int | None = None
    problem: str = ""
    entry: int | None = None  # the outside entry that holds it, once there is one
    decided_by: Decider = NOBODY

    @property
    def warnings(self) -> list[str]:
        """Of what went around the gate. What came through it was marked before its approval."""
        if self.change:
            return []
        return [str(mark) for mark in detect.path_marks(filter(None, (self.source, self.path)))]

    @property
    def origin(self) -> str:
        if self.problem:
            return ""
        return f"approved #{self.change}" if self.change else "outside the gate"

    @property
    def route(self) -> str:
        """Its origin as a person reads it: only what somebody looked at is called approved."""
        unseen = self.decided_by.authority in (Authority.RULES, Authority.GRANT)
        return f"#{self.change} by {self.decided_by}" if unseen else self.origin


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
        self._feed, self._started = ChangeFeed(gate), time.time()
        self._left: dict[str, _Left] = {}
        self._reported: dict[int, float] = {}
        self._deferred: list[FileEvent] = []
        self._bursts = Bursts(gate)
        self._unwatched: list[ActivityLine] = []
        self._entries: list[ChangeSummary] = []

    def watch(self, folders: Iterable[str]) -> None:
        """On a new folder it takes a checkpoint, which can take a while."""
        self._folders = tuple(folders)
        self._watcher.watch(self._folders)
        for entry in self._bursts.watch(self._folders):
            self._unwatched += islice(_lines_of(self._gate.changes.get(entry.id)), _RECALLED_LINES)

    def finish(self) -> None:
        """Enter the burst that is under way, before the watch ends."""
        self._bursts.close_finished(all_of_them=True)

    def take_entries(self) -> list[ChangeSummary]:
        """The outside entries that any process has made in these folders, as of the last poll."""
        entries, self._entries = self._entries, []
        return entries

    def close(self) -> None:
        self._watcher.close()

    def poll(self) -> list[ActivityLine]:
        lines = self._poll()
        if outside := [line for line in lines if not line.change]:
            lost = any(line.problem for line in outside)
            self._bursts.note(
                None if lost else (p for o in outside for p in (o.path, o.source) if p)
            )
        self._bursts.close_finished()
        earlier, self._unwatched = self._unwatched, []
        problems = self._bursts.take_problems()
        return [
            *earlier,
            *lines,
            *(ActivityLine(time.time(), "problem", problem=p) for p in problems),
        ]

    def _poll(self) -> list[ActivityLine]:
        if self._deferred and self._gate.journal.busy():
            return []  # what is being applied is not in the history yet
        settled, problems = self._watcher.drain()
        lines = [ActivityLine(time.time(), "problem", problem=problem) for problem in problems]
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
                if self._gate.journal.busy() or self._feed.is_behind():
                    self._deferred.append(event)  # the gate may have written it again just now
                    continue
                if self._left:
                    self._left[event.path] = _Left(time.time(), None, known=False)
                lines.append(ActivityLine(event.first, event.what, event.path, event.source))
        return sorted(lines, key=lambda line: line.time)

    def _approved(self) -> list[ActivityLine]:
        if not (entries := self._feed.poll()):
            return []
        horizon = max(time.time() - _REMEMBERED_SECONDS, self._started)
        self._left = {path: left for path, left in self._left.items() if left.time > horizon}
        self._reported = {number: at for number, at in self._reported.items() if at > horizon}
        lines: list[ActivityLine] = []
        for entry in entries:
            fresh = entry.state in ("applied", "undone") and (entry.decided or 0) > horizon
            if fresh and not entry.part_of and entry.id not in self._reported:
                self._reported[entry.id] = time.time()
                if entry.kind != Kind.OUTSIDE:
                    lines += self._lines(self._gate.changes.get(entry.id))
                elif overlap(entry.paths, self._folders):
                    self._entries.append(entry)
        return lines

    def _lines(self, change: Change) -> Iterator[ActivityLine]:
        for step in change.plan.steps:
            if isinstance(step, Rename):
                self._left[step.source] = _Left(time.time(), None)
            self._left[step.path] = _Left(
                time.time(), step.node if isinstance(step, Rename) else step.new
            )
        for line in _lines_of(change):
            if overlap(filter(None, (line.source, line.path)), self._folders):
                yield line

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


def recalled(gate: Gate, folders: Sequence[str]) -> list[ActivityLine]:
    """What happened before a console started, from the history: in these folders, or anywhere."""
    lines: list[ActivityLine] = []
    for entry in islice(gate.changes.newest_first(), _RECALLED_CHANGES):
        landed = entry.state in ("applied", "undone") and not entry.part_of
        if landed and (not folders or overlap(entry.paths, folders)):
            with suppress(Refusal):  # its detail may have been pruned
                lines[:0] = islice(
                    _lines_of(gate.changes.get(entry.id)), _RECALLED_LINES - len(lines)
                )
        if len(lines) >= _RECALLED_LINES:
            break
    return sorted(lines, key=lambda line: line.time)


def _lines_of(change: Change) -> Iterator[ActivityLine]:
    ours, theirs = (None, change.id) if change.kind == Kind.OUTSIDE else (change.id, None)
    for step in change.plan.main_steps:
        source = step.source if isinstance(step, Rename) else ""
        when, by = change.decided or 0, change.decided_by if ours else NOBODY
        yield ActivityLine(when, _verb(step), step.path, source, ours, entry=theirs, decided_by=by)


def _verb(step: Step) -> str:
    if not isinstance(step, Put):
        return "moved"
    return "deleted" if step.new is None else "modified" if step.old else "created"
