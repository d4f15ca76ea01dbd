"""Find which staged changes depend on each other: a change needs each earlier one it overlaps."""

from collections.abc import Collection, Iterable
from typing import TypeVar

from proxy.change.database_files import main_file
from proxy.change.records import ChangeSummary
from proxy.queue.state import Gate
from proxy.util.paths import ancestors

E = TypeVar("E", bound=ChangeSummary)


class Footprint:
    """A footprint is a set of paths whose test for overlap does not slow down as the set grows."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self._paths: set[str] = set()
        self._ancestors: set[str] = set()
        self.add(paths)

    def add(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._paths.add(path)
            self._ancestors.update(ancestors(path))

    def overlaps(self, paths: Iterable[str]) -> bool:
        return any(
            path in self._ancestors or not self._paths.isdisjoint((path, *ancestors(path)))
            for path in paths
        )


def staged_in(gate: Gate, task: int) -> list[ChangeSummary]:
    """Return a task's staged changes that are pending, oldest first."""
    return [entry for entry in gate.changes.of_task(task, ["pending"]) if entry.staged]


def staged_by(gate: Gate, agent_id: int) -> list[ChangeSummary]:
    return staged_in(gate, gate.agents.get(agent_id).task)


def with_needs(staged: list[E], ids: Collection[int]) -> list[E]:
    """Return the changes with these ids and all the changes that they build on, oldest first."""
    return _closure(staged[::-1], set(ids), Footprint())[::-1]


def with_dependents(staged: list[E], ids: Collection[int]) -> list[E]:
    """Return the changes with these ids and all the changes that build on them, oldest first."""
    return _closure(staged, set(ids), Footprint())


def touching_with_dependents(staged: list[E], paths: Iterable[str]) -> list[E]:
    """Return the changes that touch these paths, and all the changes that build on those.

    Every change to a SQLite database names its main file, so the path of a side file also matches
    the main file.
    """
    footprint = Footprint(name for path in paths for name in (path, main_file(path)))
    return _closure(staged, set(), footprint)


def group_of(gate: Gate, ids: Collection[int]) -> list[int]:
    """Return these ids of one task's changes, and the ids that must be approved with them."""
    first = gate.changes.entry(min(ids))
    if not first.staged or first.state != "pending":
        return sorted(ids)
    return sorted({*ids, *(entry.id for entry in with_needs(staged_in(gate, first.task), ids))})


def decision_groups(queue: Iterable[ChangeSummary], ids: Iterable[int]) -> list[list[int]]:
    """Group the ids for deciding: one task's staged changes together, and each other one alone."""
    owners = {entry.id: entry.task for entry in queue if entry.staged}
    groups: dict[tuple[int, int], list[int]] = {}
    for number in dict.fromkeys(ids):
        key = (owners[number], 0) if number in owners else (0, number)
        groups.setdefault(key, []).append(number)
    return list(groups.values())


def _closure(entries: list[E], ids: set[int], footprint: Footprint) -> list[E]:
    found = []
    for entry in entries:
        if entry.id in ids or footprint.overlaps(entry.paths):
            footprint.add(entry.paths)
            found.append(entry)
    return found
