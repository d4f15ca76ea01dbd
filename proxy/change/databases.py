"""Find the SQLite databases that differ in two trees."""

from collections.abc import Callable, Iterable

from proxy.change.database_files import candidates, files_of, proves_database
from proxy.change.tree_diff import Difference, differing
from proxy.change.trees import Leaf, TreeEntry, entries_in, entry_at, same

# A function of this type returns the first bytes of a file or a gap in a tree.
ReadStart = Callable[[str, Leaf], bytes]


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
