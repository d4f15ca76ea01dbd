"""The other names that links give a path."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from proxy.util.paths import within


class Aliases(NamedTuple):
    """A real path, and how it was spelled at each link on the way to it."""

    path: str
    names: tuple[str, ...] = ()


def names_of(path: str, known: Iterable[Aliases]) -> Iterator[str]:
    """A real path, and then its name by way of each link to it or to a folder above it."""
    yield path
    for top, names in known:
        if within(path, top):
            yield from (name + path[len(top) :] for name in names)
