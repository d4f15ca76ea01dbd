"""Recognise the files of a SQLite database, and find the databases that differ in two trees.

A database is its main file together with the `-wal`, `-shm` and `-journal` files beside it. If
these come from different moments, SQLite mixes them and corrupts the data. A database is named by
the path of its main file, which need not exist.
"""

import os
from collections.abc import Callable, Iterable, Iterator

from proxy.change.tree_diff import Difference, differing
from proxy.change.trees import Leaf, TreeEntry, entries_in, entry_at, same

START_SIZE = 16  # This many leading bytes tell whether a file belongs to a database.
MAIN_START = b"SQLite format 3\0"
_SIDE_STARTS = {
    "-wal": (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83"),
    "-shm": (b"\x18\xe2\x2d\x00", b"\x00\x2d\xe2\x18"),
    "-journal": (b"\xd9\xd5\x05\xf9\x20\xa1\x63\xd7",),
}
SUFFIXES = tuple(_SIDE_STARTS)
_SMALLEST_PAGE = 512
_LONGEST_NAME = 255

# A function of this type returns the first bytes of a file or a gap in a tree.
ReadStart = Callable[[str, Leaf], bytes]


def files_of(database: str) -> tuple[str, ...]:
    """Return the paths that a database can have, with the main file first."""
    room = _LONGEST_NAME - len(os.fsencode(os.path.basename(database)))
    return (database, *(database + suffix for suffix in SUFFIXES if len(suffix) <= room))


def main_file(path: str) -> str:
    """Return the path without the suffix of a side file."""
    return path.rpartition("-")[0] if path.endswith(SUFFIXES) else path


def candidates(path: str, size: int) -> Iterator[str]:
    """Yield the databases that a file could belong to, going by its name and size alone."""
    if size and size % _SMALLEST_PAGE == 0:
        yield path
    if path.endswith(SUFFIXES) and os.path.basename(path) not in SUFFIXES:
        yield main_file(path)


def proves_database(database: str, path: str, start: bytes) -> bool:
    """Return True if `start`, the first bytes of `path`, proves that `database` is a database.

    Names prove nothing: `work` and `work-journal` may be two texts. The side files are enough,
    because the main file may be encrypted, empty or gone.
    """
    return start.startswith(_SIDE_STARTS.get(path.removeprefix(database), MAIN_START))


def changed_between(
    old: TreeEntry | None, new: TreeEntry | None, read_start: ReadStart
) -> list[str]:
    """Return the databases of which some file differs between two trees."""
    return databases_in_differences(differing(old, new), (old, new), read_start)


def databases_in_differences(
    found: Iterable[Difference], trees: Iterable[TreeEntry | None], read_start: ReadStart
) -> list[str]:
    """Return the databases that have a file among the differences `found` between the `trees`."""
    suspects = {
        database
        for difference in found
        for top, side in (
            (difference.source or difference.path, difference.was),
            (difference.path, difference.now),
        )
        for path, entry in entries_in(side, top)
        if isinstance(entry, Leaf) and entry.is_file
        for database in candidates(path, entry.size)
    }
    return [
        database
        for database in sorted(suspects)
        if any(
            proves_database(database, path, read_start(path, leaf))
            for tree in trees
            for path, leaf in leaves_of(database, tree).items()
        )
    ]


def leaves_of(database: str, tree: TreeEntry | None) -> dict[str, Leaf]:
    """Return a tree's entries for the files of a database, including gaps."""
    entries = {path: entry_at(tree, path) for path in files_of(database)}
    return {path: entry for path, entry in entries.items() if isinstance(entry, Leaf)}


def has_gap(database: str, *trees: TreeEntry | None) -> bool:
    """Return True if the scan of any of the trees left out a file of the database."""
    return any(leaf.skip_reason for tree in trees for leaf in leaves_of(database, tree).values())


def is_same_in(database: str, one: TreeEntry | None, other: TreeEntry | None) -> bool:
    return all(same(entry_at(one, path), entry_at(other, path)) for path in files_of(database))


def unchanged_files(
    database: str, old: TreeEntry | None, new: TreeEntry | None
) -> list[Difference]:
    """Return the files of a database that are the same in both trees, each as a difference.

    A change to a database lists these too. The planner can then check that they are still the
    files that its other files belong with.
    """
    return [
        Difference(path, leaf, leaf)
        for path, leaf in leaves_of(database, old).items()
        if leaf.is_file and same(leaf, entry_at(new, path))
    ]
