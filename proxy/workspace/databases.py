"""Keep the files of a SQLite database together when a workspace and its project are synced."""

import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from proxy.change import databases
from proxy.change.database_files import START_SIZE, candidates, files_of
from proxy.change.tree_builder import TreeBuilder
from proxy.change.tree_diff import Difference
from proxy.change.trees import Dir, Leaf, absolute, entries_in, entry_at
from proxy.disk.databases import existing_files, is_database, open_among, read_start
from proxy.disk.files import DISK
from proxy.disk.nofollow import NoFollowDir, stamp_of
from proxy.system import file_operations
from proxy.util.paths import relative
from proxy.workspace.contents import Contents

_ATTEMPTS = 3


class WorkspaceDatabases:
    """Finds the databases in a run's trees. `base` is always the sync state's tree."""

    def __init__(self, files: NoFollowDir, bases: Contents) -> None:
        self._files, self._bases = files, bases
        # This maps each path in the latest pieces to its database.
        self._database_by_path: dict[str, str] = {}

    def ready_to_queue(self, base: Dir, settled: Dir, copied: Dir, final: bool) -> Dir:
        """Return `settled` without the databases that are open, unsettled or partly left out."""
        changed = self._changed(base, settled)
        waiting = [
            database
            for database in changed
            if databases.has_gap(database, base, copied)
            or not databases.is_same_in(database, settled, copied)
        ]
        if not final:
            waiting += self._open_among(changed)
        return _reset_databases(waiting, settled, base)

    def ready_for_workspace(
        self, base: Dir, goal: Dir, holds: Callable[[str, Leaf], bool]
    ) -> tuple[Dir, bool]:
        """Return `goal` without the databases that cannot be replaced whole in the workspace.

        Also return whether the command is using one of them, so that a later try may work.
        `holds` says whether a real path in the workspace still has a leaf's content.
        """

        def matches_base(path: str) -> bool:
            entry = entry_at(base, path)
            if isinstance(entry, Leaf):
                return holds(self._real(path), entry)
            return self._files.kind(self._real(path)) != "file"

        changed = self._changed(base, goal)
        left_out = [database for database in changed if databases.has_gap(database, base, goal)]
        covered = [database for database in changed if database not in left_out]
        busy = self._open_among(covered)
        busy += (d for d in covered if not all(map(matches_base, files_of(d))))
        return _reset_databases(left_out + busy, goal, base), bool(busy)

    def with_unchanged_files(
        self, pieces: Sequence[Difference], base: Dir, new: Dir
    ) -> list[Difference]:
        """Add the files that stay the same in each database that the pieces change."""
        changed = databases.databases_in_differences(pieces, (base, new), self._read_start)
        self._database_by_path = {path: each for each in changed for path in files_of(each)}
        unchanged = (databases.unchanged_files(each, base, new) for each in changed)
        return [*(file for files in unchanged for file in files), *pieces]

    def units(self, pieces: Iterable[Difference]) -> list[list[Difference]]:
        """Group the pieces by database, each group at the position of its last piece.

        A piece that touches no database is a group of its own.
        """
        units: dict[int, list[Difference]] = {}
        unit_of: dict[str, int] = {}
        for number, piece in enumerate(pieces):
            touched = self._databases_in(piece)
            earlier = sorted({unit_of[database] for database in touched if database in unit_of})
            units[number] = [*(each for key in earlier for each in units.pop(key)), piece]
            unit_of |= {d: number for each in units[number] for d in self._databases_in(each)}
        return list(units.values())

    def _databases_in(self, piece: Difference) -> set[str]:
        if not self._database_by_path:
            return set()
        sides = entries_in(piece.was, piece.source or piece.path), entries_in(piece.now, piece.path)
        return {
            self._database_by_path[path]
            for side in sides
            for path, _ in side
            if path in self._database_by_path
        }

    def _changed(self, old: Dir, new: Dir) -> list[str]:
        return databases.changed_between(old, new, self._read_start)

    def _open_among(self, found: list[str]) -> list[str]:
        in_use = open_among(map(self._real, found), self._files)
        return [relative(path, self._files.root) for path in in_use]

    def _read_start(self, path: str, leaf: Leaf) -> bytes:
        if leaf.is_file and leaf.content.hex() in self._bases:
            return self._bases.read(leaf.content.hex())[:START_SIZE]
        return read_start(self._files, self._real(path))

    def _real(self, path: str) -> str:
        return absolute(self._files.root, path)


def database_of(path: str, size: int) -> str | None:
    """Return the database that a file on the disk belongs to, if its main file exists."""
    found = (each for each in candidates(path, size) if DISK.kind(each) == "file")
    return next((each for each in found if is_database(DISK, each)), None)


def copy_together(database: str, place: str) -> None:
    """Copy all files of a database that no scan covers, and retry if one changed meanwhile."""

    def stamps() -> dict[str, int | None]:
        statuses = {path: DISK.stat(path) for path in existing_files(DISK, database)}
        return {path: status and stamp_of(status) for path, status in statuses.items()}

    for _ in range(_ATTEMPTS):
        before = stamps()
        for path in files_of(database):
            target = place + path.removeprefix(database)
            if os.path.isfile(target):
                file_operations.unlink(target)
            if path in before:
                with suppress(FileNotFoundError):
                    shutil.copy2(path, target, follow_symlinks=False)
        if stamps() == before:
            return


def _reset_databases(held: Iterable[str], tree: Dir, base: Dir) -> Dir:
    """Return `tree` with the files of the `held` databases as they are in `base`."""
    builder = TreeBuilder(tree)
    for path in (path for database in held for path in files_of(database)):
        if not isinstance(entry := entry_at(base, path), Dir):
            builder.put(path, entry)
    return builder.top_folder()
