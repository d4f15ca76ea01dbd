"""List the other names by which symbolic links make a path reachable."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from proxy.util.paths import within


class Aliases(NamedTuple):
    """A real path, and its name through each link that was followed to reach it."""

    path: str
    names: tuple[str, ...] = ()


def names_of(path: str, known: Iterable[Aliases]) -> Iterator[str]:
    """Yield a real path, and then its name through each known link to it or to a folder above."""
    yield path
    for top, names in known:
        if within(path, top):
            yield from (name + path[len(top) :] for name in names)
