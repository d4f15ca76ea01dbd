"""Find the places in a home folder that match a pattern, reading each folder at most once."""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice

from proxy.sandbox.home.places import MOVED_BY_VARIABLE

MOST_ENTRIES = 5_000  # No more than this is read of a folder, so that a start stays quick.


class PlaceFinder:
    """Looks up paths under the real folder `home`."""

    def __init__(self, home: str, variables: Mapping[str, str]) -> None:
        self.home, self._variables = home, variables
        self._listings: dict[str, dict[str, os.DirEntry[str]]] = {}
        self.moved = {
            usual: os.path.realpath(path)
            for usual, variable in MOVED_BY_VARIABLE.items()
            for path in self.named_by([variable])[:1]
        }

    def listing(self, folder: str) -> dict[str, os.DirEntry[str]]:
        """Return a folder's entries by name, or none if it cannot be read."""
        if folder not in self._listings:
            self._listings[folder] = {}
            with suppress(OSError), os.scandir(folder) as found:
                self._listings[folder] = {one.name: one for one in islice(found, MOST_ENTRIES)}
        return self._listings[folder]

    def named_by(self, variables: Iterable[str]) -> list[str]:
        """Return the absolute paths in these variables, each of which may hold several."""
        values = (self._variables.get(name, "") for name in variables)
        return [path for value in values for path in value.split(os.pathsep) if os.path.isabs(path)]

    def matching(self, patterns: Iterable[str], *, absent: bool = False) -> Iterator[str]:
        """Yield each match. All links are resolved, except for one that is the match itself.

        With `absent`, also yield a name without a wildcard that its folder does not have yet.
        """
        for pattern in patterns:
            yield from self.matching_in(self.home, pattern, absent=absent)
            for usual, moved in self.moved.items():
                if pattern == usual:
                    yield moved
                elif pattern.startswith(f"{usual}/"):
                    yield from self.matching_in(moved, pattern[len(usual) + 1 :], absent=absent)

    def folders_matching(self, patterns: Iterable[str]) -> Iterator[str]:
        """Yield the real path of each match that is a folder, or a link to one."""
        for path in self.matching(patterns):
            with suppress(OSError):
                mode = os.lstat(path).st_mode
                if stat.S_ISDIR(mode):
                    yield path
                elif stat.S_ISLNK(mode) and os.path.isdir(path):
                    yield os.path.realpath(path)

    def matching_in(self, folder: str, pattern: str, *, absent: bool = False) -> Iterator[str]:
        """Do as `matching` does, for one pattern that is relative to a real folder."""
        first, _, rest = pattern.partition("/")
        listing = self.listing(folder)
        if "*" in first:
            start = first.partition("*")[0]
            names = [name for name in listing if name.startswith(start) and matches(name, first)]
        elif first in listing:
            names = [first]
        else:
            if absent and listing and not rest:
                yield os.path.join(folder, first)
            return
        for name in names:
            path = listing[name].path
            if not rest:
                yield path
            else:
                inner = os.path.realpath(path) if listing[name].is_symlink() else path
                yield from self.matching_in(inner, rest, absent=absent)


def matches(name: str, pattern: str) -> bool:
    """Match a name with `*` wildcards. `fnmatch` would spend a start compiling the patterns."""
    first, *others = pattern.split("*")
    if not others:
        return name == pattern
    if not name.startswith(first):
        return False
    position = len(first)
    for part in others[:-1]:
        if (found := name.find(part, position)) < 0:
            return False
        position = found + len(part)
    return name[position:].endswith(others[-1])


def is_under(path: str, patterns: Iterable[str]) -> bool:
    """Return True if a relative path, or a folder above it, matches one of the patterns."""
    names = path.split("/")
    wanted = (pattern.split("/") for pattern in patterns)
    return any(len(one) <= len(names) and all(map(matches, names, one)) for one in wanted)
