"""A set in strands: groups of changes whose paths have nothing to do with any other group's.

The net diff of a set is that of its strands side by side, so one more change alters only one.
"""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from proxy.change.records import ChangeSummary
from proxy.util.paths import tree_order

E = TypeVar("E", bound=ChangeSummary)
T = TypeVar("T")


def overlap_groups(entries: Sequence[E]) -> list[tuple[E, ...]]:
    """Each in the order given, and so are their first changes."""
    leaders = list(range(len(entries)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    top, owner = "\1", 0
    for key, index in sorted((tree_order(p), n) for n, e in enumerate(entries) for p in e.paths):
        if key.startswith(top):
            leaders[leader(index)] = leader(owner)
        else:
            top, owner = key, index
    found: dict[int, list[E]] = {}
    for index, entry in enumerate(entries):
        found.setdefault(leader(index), []).append(entry)
    return [tuple(members) for members in found.values()]


class PerGroupCache(Generic[E, T]):
    """Something that is worked out for each strand, and again only once that strand changes."""

    def __init__(self, work_out: Callable[[tuple[E, ...]], T]) -> None:
        self._work_out = work_out
        # By identity: a change that is stored anew may have another plan, and still compare equal.
        self._known: dict[tuple[int, ...], tuple[tuple[E, ...], T]] = {}

    def of(self, entries: Sequence[E]) -> list[T]:
        keyed = {tuple(map(id, strand)): strand for strand in overlap_groups(entries)}
        known = {k: self._known.get(k) or (s, self._work_out(s)) for k, s in keyed.items()}
        self._known = known
        return [result for _, result in known.values()]
