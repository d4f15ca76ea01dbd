"""Split staged changes into groups, so that no path of one group overlaps a path of another.

The net diff of a set is the net diffs of its groups side by side, so one more change alters the
diff of only one group.
"""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from proxy.change.records import ChangeSummary
from proxy.util.paths import tree_order

E = TypeVar("E", bound=ChangeSummary)
T = TypeVar("T")


def overlap_groups(entries: Sequence[E]) -> list[tuple[E, ...]]:
    """Return the groups in the order of their first changes. Each keeps the order of `entries`."""
    leaders = list(range(len(entries)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    keys = [tree_order(path) for entry in entries for path in entry.paths]
    owners = [index for index, entry in enumerate(entries) for _ in entry.paths]
    top, owner, has_overlap = "\1", 0, False
    for place in sorted(range(len(keys)), key=keys.__getitem__):
        if keys[place].startswith(top):
            leaders[leader(owners[place])], has_overlap = leader(owner), True
        else:
            top, owner = keys[place], owners[place]
    if not has_overlap:  # This is the usual case, and a console meets it at each new change.
        return [(entry,) for entry in entries]
    found: dict[int, list[E]] = {}
    for index, entry in enumerate(entries):
        found.setdefault(leader(index), []).append(entry)
    return [tuple(members) for members in found.values()]


class PerGroupCache(Generic[E, T]):
    """This cache computes a value for each overlap group, and again only if the group changes."""

    def __init__(self, compute: Callable[[tuple[E, ...]], T]) -> None:
        self._compute = compute
        # The keys are object identities, because a change that is stored again may have another
        # plan and still compare equal.
        self._known: dict[tuple[int, ...], tuple[tuple[E, ...], T]] = {}

    def of(self, entries: Sequence[E]) -> list[T]:
        keyed = {tuple(map(id, group)): group for group in overlap_groups(entries)}
        known = {
            key: self._known.get(key) or (group, self._compute(group))
            for key, group in keyed.items()
        }
        self._known = known
        return [result for _, result in known.values()]
