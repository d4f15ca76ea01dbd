"""Treat the files of a SQLite database as one unit in a restore and in an outside change."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from proxy.change import databases
from proxy.change.database_files import files_of, main_file, proves_database
from proxy.change.tree_builder import replace_entries
from proxy.change.tree_diff import Difference
from proxy.change.trees import Leaf, SkipReason, Source, TreeEntry, absolute
from proxy.disk.databases import is_database, open_among, read_start
from proxy.disk.files import DISK
from proxy.util.paths import relative

_LEFT_ALONE = Leaf.gap(SkipReason.CHANGING)


class Restorable(NamedTuple):
    """A restore's two trees, with a gap for each file of the databases that it must leave alone."""

    goal: TreeEntry | None
    now: TreeEntry | None
    open: list[str]  # A program has these databases open.
    split: list[str]  # Only some of these databases' files could be restored.


@dataclass(frozen=True)
class RootDatabases:
    """The databases in a root's trees. `source` says where saved content is read from."""

    root: str
    source: Source

    def with_all_files(self, names: Iterable[str], saved: TreeEntry | None) -> list[str]:
        """Return the named paths, and all files of any database that one of them belongs to."""
        found = dict.fromkeys(names)
        for name in list(found):
            for database in {name, main_file(name)} - {""}:
                if is_database(DISK, absolute(self.root, database)) or any(
                    proves_database(database, path, self._read_start(path, leaf))
                    for path, leaf in databases.leaves_of(database, saved).items()
                ):
                    found |= dict.fromkeys(files_of(database))
        return list(found)

    def restorable(
        self, goal: TreeEntry | None, now: TreeEntry | None, saved: TreeEntry | None
    ) -> Restorable:
        """Leave out each database that is open, or whose files would not all match `saved`."""
        changed = self.changed_between(now, goal)
        on_disk = (absolute(self.root, database) for database in changed)
        in_use = [relative(path, self.root) for path in open_among(on_disk)]
        split = [
            database
            for database in changed
            if database not in in_use
            if databases.has_gap(database, goal, now)
            or not databases.is_same_in(database, goal, saved)
        ]
        left = in_use + split
        return Restorable(_with_gaps_for(left, goal), _with_gaps_for(left, now), in_use, split)

    def changed_between(self, old: TreeEntry | None, new: TreeEntry | None) -> list[str]:
        return databases.changed_between(old, new, self._read_start)

    def unchanged_files(self, old: TreeEntry | None, new: TreeEntry | None) -> list[Difference]:
        """Return the unchanged files of changed databases, which a restore has to list too."""
        return [
            file
            for database in self.changed_between(old, new)
            for file in databases.unchanged_files(database, old, new)
        ]

    def relevant_differences(
        self,
        found: list[Difference],
        trees: tuple[TreeEntry | None, ...],
        is_relevant: Callable[[Difference], bool],
    ) -> list[Difference]:
        """Return the differences that an outside change records: all of a database's, or none.

        A side file that disappears does not count by itself, because closing a database removes its
        side files.
        """
        kept = {difference.path for difference in found if is_relevant(difference)}
        at_path = {end: d for d in found for end in (d.path, d.source) if end}
        for database in databases.databases_in_differences(found, trees, self._read_start):
            own = [at_path[path] for path in files_of(database) if path in at_path]
            has_relevant = any(d.path in kept and (d.now or d.path == database) for d in own)
            if has_relevant and not databases.has_gap(database, *trees):
                kept.update(difference.path for difference in own)
            else:
                kept.difference_update(difference.path for difference in own)
        return [difference for difference in found if difference.path in kept]

    def _read_start(self, path: str, leaf: Leaf) -> bytes:
        saved = self.source(path, leaf.content.hex()) if leaf.is_file else b""
        start = read_start(DISK, saved) if isinstance(saved, str) else saved
        return start or read_start(DISK, absolute(self.root, path))


def _with_gaps_for(left: list[str], tree: TreeEntry | None) -> TreeEntry | None:
    paths = (path for database in left for path in databases.leaves_of(database, tree))
    return replace_entries(tree, dict.fromkeys(paths, _LEFT_ALONE))
