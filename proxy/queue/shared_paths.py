"""Find the paths that more than one task waits to change."""

from collections import defaultdict
from collections.abc import Sequence

from proxy.change.records import ChangeSummary
from proxy.util.paths import ancestors

# This maps a task to each of its shared paths, and that path to the other tasks.
SharedPaths = dict[int, dict[str, set[int]]]


def shared_paths(pending: Sequence[ChangeSummary]) -> SharedPaths:
    """Return, for each task, the paths at or under which another task has a pending change."""
    writes = [entry for entry in pending if not entry.question]
    if len({entry.task for entry in writes}) < 2:
        return {}
    tasks = defaultdict[str, set[int]](set)
    for entry in writes:
        for path in entry.paths:
            tasks[path].add(entry.task)
    found: SharedPaths = {}
    for path, here in tasks.items():
        for place in (path, *ancestors(path)):
            there = tasks.get(place, set())
            for one, other in ((a, b) for a in here for b in there if a != b):
                found.setdefault(one, {}).setdefault(path, set()).add(other)
                found.setdefault(other, {}).setdefault(place, set()).add(one)
    return found
