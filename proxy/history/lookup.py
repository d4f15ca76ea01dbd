"""Search the history for changes and checkpoints by path, agent, state or task."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice

from proxy.change.checkpoints import Checkpoint
from proxy.change.deciders import Authority
from proxy.change.kinds import Kind
from proxy.change.records import ChangeSummary
from proxy.disk import globs
from proxy.queue.filters import ChangeFilter
from proxy.queue.state import Gate
from proxy.util.errors import Refusal
from proxy.util.paths import overlap

# Search this many changes: they are listed by id, but an old one may have been decided last.
_RECENT = 5000


@dataclass(frozen=True)
class Filter:
    """A search of the history. An empty field matches everything."""

    # This is an absolute path, a relative path, or a glob that matches at any depth.
    path: str = ""
    agent: str = ""
    state: str = ""
    selection: ChangeFilter = field(default_factory=ChangeFilter)
    since: float = 0  # Match only changes proposed or decided from this time on.
    # True matches only outside changes, False none of them, and None all changes.
    outside: bool | None = False

    @classmethod
    def parse(cls, typed: str) -> "Filter":
        """Parse a query such as `src/*.py agent:cursor state:rejected task:7`."""
        named = r'(?i)(?<!\S)(agent|state|task):\s*("[^"]*"|\S+)'
        found = {name.lower(): value.strip('"') for name, value in re.findall(named, typed)}
        task = found.pop("task", "").removeprefix("#")
        if task and not re.fullmatch("[0-9]{1,18}", task):
            raise Refusal(f"task: takes a task's number, not {task[:60]!r}.")
        selection = ChangeFilter(int(task) if task else None)
        return cls(re.sub(named, "", typed).strip(), selection=selection, outside=None, **found)

    def entries(self, gate: Gate) -> Iterator[ChangeSummary]:
        """Return the matching changes, newest first."""
        touches = self._path_test() if self.path else None
        return (
            entry
            for entry in gate.changes.newest_first()
            if entry.state.startswith(self.state.lower())
            and self.agent.casefold() in ("", entry.agent.casefold())
            and self.outside in (None, entry.kind == Kind.OUTSIDE)
            and entry in self.selection
            and (entry.decided or entry.created) >= self.since
            and (not touches or touches(entry))
        )

    def checkpoints(self, gate: Gate) -> list[Checkpoint]:
        """Return the matching checkpoints, newest first. They have no path, agent or state."""
        found = [] if self.path or self.agent or self.state else gate.checkpoints.newest_first()
        return [each for each in found if self.selection.task in (None, each.task)]

    def _path_test(self) -> Callable[[ChangeSummary], bool]:
        real = os.path.realpath(os.path.expanduser(self.path))
        pattern = self.path.strip("/").removeprefix("./")
        anywhere = globs.matcher([f"**/{pattern}", f"**/{pattern}/**"])
        return lambda entry: (
            overlap(entry.paths, [real])
            or any(anywhere(path.replace(os.sep, "/").lstrip("/")) for path in entry.paths)
        )


def latest_undoable(
    gate: Gate, projects: Collection[str] = (), *, or_rejected: bool = False
) -> ChangeSummary | None:
    """Return the file change that was applied last, in these projects if any are given.

    With `or_rejected`, the user's rejections count too. Undos are skipped, so that each undo goes
    further back.
    """

    def counts(entry: ChangeSummary) -> bool:
        if entry.question or entry.kind in (Kind.UNDO, Kind.OUTSIDE):
            return False
        if projects and not overlap(entry.paths, list(projects)):
            return False
        if entry.state == "rejected":
            return or_rejected and entry.decided_by.authority is Authority.PERSON
        return entry.state == "applied" and not entry.was_already_done

    recent = islice(filter(counts, gate.changes.newest_first()), _RECENT)
    return max(recent, key=lambda entry: (entry.decided or 0, entry.id), default=None)
