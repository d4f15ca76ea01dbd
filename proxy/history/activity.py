"""Report live file activity in the roots, and whether each change went through the gate."""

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
_MOST_PAST_CHANGES, _MOST_PAST_LINES = 200, 500


@dataclass(frozen=True)
class ActivityLine:
    """One row of activity: a change on disk and its origin, or a problem with the watcher."""

    time: float
    what: str  # This is "created", "modified", "deleted", "moved", "touched" or "problem".
    path: str = ""
    source: str = ""
    change: int | None = None
    problem: str = ""
    # This is the id of the outside change that records the line, once there is one.
    entry: int | None = None
    decided_by: Decider = NOBODY

    @property
    def warnings(self) -> list[str]:
        """Return the marks of an outside change. A gated change was marked before its approval."""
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
        """Return the origin for display.

        A change that a rule or grant allowed is not "approved".
        """
        unseen = self.decided_by.authority in (Authority.RULES, Authority.GRANT)
        return f"#{self.change} by {self.decided_by}" if unseen else self.origin


class _GateWrite(NamedTuple):
    """What the gate last wrote at a path."""

    time: float
    node: Node | None
    known: bool = True  # This becomes False once something else has changed the path.


class Activity:
    """Turns the watcher's events into activity lines, separating the gate's writes from others."""

    def __init__(self, gate: Gate) -> None:
        self._gate, self._watcher = gate, Watcher(gate.home)
        self._folders: tuple[str, ...] = ()
        self._feed, self._started = ChangeFeed(gate), time.time()
        self._gate_writes: dict[str, _GateWrite] = {}
        self._reported: dict[int, float] = {}
        self._deferred: list[FileEvent] = []
        self._bursts = Bursts(gate)
        self._unwatched: list[ActivityLine] = []
        self._entries: list[ChangeSummary] = []

    def watch(self, folders: Iterable[str]) -> None:
        """Set the folders to watch. A new folder gets a checkpoint, which can take a while."""
        self._folders = tuple(folders)
        self._watcher.watch(self._folders)
        for entry in self._bursts.watch(self._folders):
            self._unwatched += islice(_lines_of(self._gate.changes.get(entry.id)), _MOST_PAST_LINES)

    def finish(self) -> None:
        """Record any burst of outside changes that is still in progress, before watching ends."""
        self._bursts.close_finished(all_of_them=True)

    def take_entries(self) -> list[ChangeSummary]:
        """Return the outside changes that any process has recorded here since the last call.

        The list is only as recent as the last poll.
        """
        entries, self._entries = self._entries, []
        return entries

    def close(self) -> None:
        self._watcher.close()

    def poll(self) -> list[ActivityLine]:
        """Return the new activity lines, and record each finished burst of outside changes."""
        lines = self._poll()
        if outside := [line for line in lines if not line.change]:
            lost = any(line.problem for line in outside)
            paths = (path for line in outside for path in (line.path, line.source) if path)
            self._bursts.record(None if lost else paths)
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
            return []  # The change that is being applied is not in the history yet.
        settled, problems = self._watcher.drain()
        lines = [ActivityLine(time.time(), "problem", problem=problem) for problem in problems]
        events, self._deferred = self._deferred + settled, []
        if events and self._gate.journal.busy():
            events, self._deferred = [], events
        running = self._gate.changes.entries(["running"]) if events else []
        being_written = [path for entry in running for path in entry.paths]
        lines += self._applied_lines()
        for event in events:
            if overlap([event.path], being_written):
                self._deferred.append(event)
            elif not all(map(self._matches_gate_write, filter(None, (event.source, event.path)))):
                if self._gate.journal.busy() or self._feed.is_behind():
                    self._deferred.append(event)  # The gate may have just written the path again.
                    continue
                if self._gate_writes:
                    self._gate_writes[event.path] = _GateWrite(time.time(), None, known=False)
                lines.append(ActivityLine(event.first, event.what, event.path, event.source))
        return sorted(lines, key=lambda line: line.time)

    def _applied_lines(self) -> list[ActivityLine]:
        """Return lines for the changes that the gate has applied since the last poll."""
        if not (entries := self._feed.poll()):
            return []
        horizon = max(time.time() - _REMEMBERED_SECONDS, self._started)
        self._gate_writes = {
            path: write for path, write in self._gate_writes.items() if write.time > horizon
        }
        self._reported = {number: at for number, at in self._reported.items() if at > horizon}
        lines: list[ActivityLine] = []
        for entry in entries:
            fresh = entry.state in ("applied", "undone") and (entry.decided or 0) > horizon
            if fresh and not entry.part_of and entry.id not in self._reported:
                self._reported[entry.id] = time.time()
                if entry.kind != Kind.OUTSIDE:
                    lines += self._remember_and_list(self._gate.changes.get(entry.id))
                elif overlap(entry.paths, self._folders):
                    self._entries.append(entry)
        return lines

    def _remember_and_list(self, change: Change) -> Iterator[ActivityLine]:
        for step in change.plan.steps:
            if isinstance(step, Rename):
                self._gate_writes[step.source] = _GateWrite(time.time(), None)
            self._gate_writes[step.path] = _GateWrite(
                time.time(), step.node if isinstance(step, Rename) else step.new
            )
        for line in _lines_of(change):
            if overlap(filter(None, (line.source, line.path)), self._folders):
                yield line

    def _matches_gate_write(self, path: str) -> bool:
        """Return True if the path is still as the gate recently wrote it."""
        tops = [top for top in (path, *ancestors(path)) if top in self._gate_writes]
        if not tops:
            return False
        top = max(tops, key=lambda top: self._gate_writes[top].time)
        write = self._gate_writes[top]
        if not write.known or write.time < time.time() - _REMEMBERED_SECONDS:
            return False
        node = write.node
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


def past_activity(gate: Gate, folders: Sequence[str]) -> list[ActivityLine]:
    """Return past activity from the history, in these folders, or anywhere if none are given."""
    lines: list[ActivityLine] = []
    for entry in islice(gate.changes.newest_first(), _MOST_PAST_CHANGES):
        was_applied = entry.state in ("applied", "undone") and not entry.part_of
        if was_applied and (not folders or overlap(entry.paths, folders)):
            with suppress(Refusal):  # The change's details may have been pruned.
                lines[:0] = islice(
                    _lines_of(gate.changes.get(entry.id)), _MOST_PAST_LINES - len(lines)
                )
        if len(lines) >= _MOST_PAST_LINES:
            break
    return sorted(lines, key=lambda line: line.time)


def _lines_of(change: Change) -> Iterator[ActivityLine]:
    gated_id, outside_id = (None, change.id) if change.kind == Kind.OUTSIDE else (change.id, None)
    for step in change.plan.main_steps:
        source = step.source if isinstance(step, Rename) else ""
        when, by = change.decided or 0, change.decided_by if gated_id else NOBODY
        yield ActivityLine(
            when, _verb(step), step.path, source, gated_id, entry=outside_id, decided_by=by
        )


def _verb(step: Step) -> str:
    if not isinstance(step, Put):
        return "moved"
    if step.new is None:
        return "deleted"
    return "modified" if step.old else "created"
