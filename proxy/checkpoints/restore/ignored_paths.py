"""Compare the git-ignored paths that a checkpoint saved with the disk, for a restore.

A missing path is brought back. An existing path is changed or removed only if the user named it.
"""

import hashlib
import os
import stat
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from proxy.change.database_files import main_file
from proxy.change.plans import Rename, paths_of_step
from proxy.change.records import Change
from proxy.change.tree_builder import replace_entries
from proxy.change.trees import Dir, Leaf, SkipReason, Tree, TreeEntry, absolute, joined, same
from proxy.checkpoints.restore.git_additions import can_create_in
from proxy.checkpoints.restore.git_history import git_dirs_in
from proxy.checkpoints.restore.other_tasks import is_under
from proxy.disk import databases as disk_databases
from proxy.disk.files import DISK, TEMP_NAME
from proxy.disk.ignore.generated import is_generated
from proxy.disk.nofollow import stamp_of
from proxy.disk.scan.extras import IGNORED
from proxy.disk.scan.git_history import is_git_dir
from proxy.disk.scan.project_tree import LARGEST_FILE
from proxy.util.errors import Refusal
from proxy.util.paths import relative, within

# This pairs the entry that is wanted at a path with the entry that is there now.
Sides = tuple[TreeEntry | None, TreeEntry | None]
_LEFT_ALONE = Leaf.gap(SkipReason.IGNORED_FILE)
_GIT = Leaf.gap(SkipReason.GIT)


@dataclass
class SavedIgnoredPaths:
    """Adds ignored paths to two main trees in place of their gaps, so that they can be compared."""

    root: str
    hidden: Callable[[str, bool], object] | None = None
    named: Collection[str] = ()
    removed_on_purpose: Collection[str] = ()  # These missing paths stay missing.
    # The stamps in the latest scan of the extras avoid reading unchanged files.
    cache: Tree | None = None
    only_missing: bool = False  # If True, no file is read, and `differing` is incomplete.
    # These paths differ, but are left alone because they were not named.
    differing: list[str] = field(default_factory=list)
    # These paths are missing, and cannot be brought back.
    blocked: list[str] = field(default_factory=list)

    def fill(
        self,
        goal: TreeEntry | None,
        now: TreeEntry | None,
        extras: TreeEntry | None,
        path: str = "",
    ) -> Sides:
        """Return both trees with their ignored paths filled in.

        A git dir stays a gap, because its history is restored by other rules.
        """
        if not (goal and extras) or path.rpartition("/")[2] == ".git":
            return goal, now
        if goal.skip_reason in IGNORED:
            names = [name for name in self.named if is_under(name, path)]
            if (
                now
                and now.skip_reason
                and now.skip_reason not in IGNORED
                and now.skip_reason != SkipReason.TOO_LARGE
            ):
                return goal, now
            wanted, there = self._compare(path, extras, now is not None, names)
            # Keep the main tree's entry, unless the comparison found a real entry to use instead.
            return (wanted, now) if there and there.skip_reason and now else (wanted, there)
        if not (isinstance(goal, Dir) and isinstance(extras, Dir)) or (now and now.skip_reason):
            return goal, now
        now_entries = now.entries if isinstance(now, Dir) else {}
        inner = {
            name: self.fill(
                goal.entries.get(name), now_entries.get(name), entry, joined(path, name)
            )
            for name, entry in extras.entries.items()
        }
        return (
            replace_entries(goal, {name: sides[0] for name, sides in inner.items()}),
            replace_entries(now, {name: sides[1] for name, sides in inner.items()}),
        )

    def _compare(
        self, path: str, saved: TreeEntry | None, is_there: bool, names: list[str]
    ) -> Sides:
        try:
            if is_there and (status := DISK.stat(absolute(self.root, path))):
                return self._compare_existing(path, saved, status, names)
        except (OSError, Refusal):
            return saved and _without_history(saved, path), Leaf.gap(SkipReason.UNREADABLE)
        return self._goal_for_missing(path, saved, names), None

    def _goal_for_missing(
        self, path: str, saved: TreeEntry | None, names: list[str]
    ) -> TreeEntry | None:
        if not saved:
            return None
        saved = _without_history(saved, path)
        if saved.skip_reason or _is_named(path, names):
            return saved
        real = absolute(self.root, path)
        # If the rest of a database exists, an old `-wal` file beside it would corrupt it.
        database = main_file(real)
        if disk_databases.existing_files(DISK, database) and disk_databases.is_database(
            DISK, database
        ):
            if path == main_file(path):
                self.differing.append(path)
            return None
        if any(is_under(path, removed) for removed in self.removed_on_purpose):
            self.differing.append(path)
            return None
        inner = [other for other in self.removed_on_purpose if is_under(other, path)]
        self.differing += inner
        return replace_entries(saved, dict.fromkeys(other[len(path) + 1 :] for other in inner))

    def _compare_existing(
        self, path: str, saved: TreeEntry | None, status: os.stat_result, names: list[str]
    ) -> Sides:
        is_folder, is_named = stat.S_ISDIR(status.st_mode), _is_named(path, names)
        if saved and saved.skip_reason:
            return saved, saved
        if isinstance(saved, Dir) and is_git_dir(path.rpartition("/")[2], saved.entries):
            return _GIT, _GIT
        if self.hidden and self.hidden(path, is_folder):
            return _LEFT_ALONE, _LEFT_ALONE
        if is_folder and (is_named or isinstance(saved, Dir) or not saved):
            return self._compare_folder(path, saved, status, names)
        if is_named:
            return saved and _without_history(saved, path), self._read_leaf(path, status)
        if not self.only_missing and not self._is_same(path, saved, status):
            self.differing.append(path)
        return _LEFT_ALONE, _LEFT_ALONE

    def _compare_folder(
        self, path: str, saved: TreeEntry | None, status: os.stat_result, names: list[str]
    ) -> Sides:
        real, name = absolute(self.root, path), path.rpartition("/")[2]
        listing = [each for each in os.listdir(real) if not TEMP_NAME.fullmatch(each)]
        saved_entries = saved.entries if isinstance(saved, Dir) else {}
        if not isinstance(saved, Dir):
            if is_git_dir(name, listing):
                return saved, _GIT
            if is_generated(name, listing):
                return saved, Leaf.gap(SkipReason.GENERATED)
            if not any(is_under(each, path) or is_under(path, each) for each in names):
                self.differing.append(path)
                return _LEFT_ALONE, _LEFT_ALONE
        there = set(listing)
        inner = {
            each: self._compare(joined(path, each), saved_entries.get(each), each in there, names)
            for each in (saved_entries if self.only_missing else saved_entries.keys() | there)
        }
        goal_entries = {each: goal for each, (goal, _) in inner.items() if goal}
        now_entries = {each: now for each, (_, now) in inner.items() if now}
        is_named = _is_named(path, names)
        if not (is_named or can_create_in(real)):
            for each in [
                each for each in goal_entries.keys() - there if not goal_entries[each].skip_reason
            ]:
                self.blocked.append(joined(path, each))
                del goal_entries[each]
        now = Dir(status.st_mode, now_entries)
        if not is_named:
            return Dir(status.st_mode, goal_entries), now
        return Dir(saved.mode, goal_entries) if isinstance(saved, Dir) else saved, now

    def _is_same(self, path: str, saved: TreeEntry | None, status: os.stat_result) -> bool:
        if not saved or (stat.S_ISREG(saved.mode) and saved.size != status.st_size):
            return False
        return same(saved, self._read_leaf(path, status))

    def _read_leaf(self, path: str, status: os.stat_result) -> Leaf:
        real, known = absolute(self.root, path), self.cache.at(path) if self.cache else None
        if isinstance(known, Leaf) and (known.stamp, known.mode) == (
            stamp_of(status),
            status.st_mode,
        ):
            return known
        if stat.S_ISLNK(status.st_mode):
            return Leaf(stat.S_IFLNK, len(target := os.fsencode(DISK.link_target(real))), target)
        if not stat.S_ISREG(status.st_mode):
            return Leaf.gap(SkipReason.SPECIAL)
        if status.st_size > LARGEST_FILE:
            return Leaf.gap(SkipReason.TOO_LARGE)
        with DISK.open(real) as file:
            data = file.read(LARGEST_FILE + 1)
        return Leaf(status.st_mode, len(data), hashlib.sha256(data).digest())


def with_ignored(
    main: TreeEntry | None, extras: TreeEntry | None, path: str = ""
) -> TreeEntry | None:
    """Return a checkpoint's main tree, with its saved ignored paths in place of their gaps."""
    if main and extras and main.skip_reason in IGNORED:
        return _without_history(extras, path)
    if not (isinstance(main, Dir) and isinstance(extras, Dir)):
        return main
    inner = {
        name: with_ignored(main.entries.get(name), entry, joined(path, name))
        for name, entry in extras.entries.items()
    }
    return replace_entries(main, inner)


def removed_by(changes: Iterable[Change], root: str) -> list[str]:
    """Return the paths in a root that these changes deleted or moved away."""
    steps = (step for change in changes for step in change.plan.steps)
    gone = (paths_of_step(step)[0] for step in steps if isinstance(step, Rename) or not step.new)
    return [relative(path, root) for path in gone if within(path, root)]


def _is_named(path: str, names: list[str]) -> bool:
    return any(is_under(path, name) for name in names)


def _without_history(saved: TreeEntry, path: str) -> TreeEntry:
    git_dirs = [inner[len(path) + 1 :] for inner, _ in git_dirs_in(saved, path)]
    return replace_entries(saved, dict.fromkeys(git_dirs, _GIT)) or saved
