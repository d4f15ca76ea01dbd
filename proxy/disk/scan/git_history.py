"""Save the files of a git dir that hold its history into a checkpoint, without running git."""

import os
import re
import stat
from collections.abc import Collection, Container
from dataclasses import dataclass
from enum import Enum, auto

from proxy.change.trees import Dir, Leaf, SkipReason, TreeEntry, joined
from proxy.disk.nofollow import OpenFolder
from proxy.disk.scan.file_saver import Saver
from proxy.system import file_status
from proxy.util.paths import ancestors, within

MOST_FILES = 20_000

# These are read in this order. Git writes an object before the ref that names it, and packs a ref
# before it removes the loose one, so each saved ref has its objects even while git is running.
_SAVED = (
    *("HEAD", "config", "config.worktree", "description", "hooks", "info"),
    *("commondir", "gitdir", "locked", "worktrees"),
    *("logs", "refs", "packed-refs", "reftable", "shallow", "objects"),
)
# For these names, only the fact that they existed is saved.
_SAVED_AS_GAPS = {
    "index": SkipReason.GIT,
    "lfs": SkipReason.IGNORED_FOLDER,
    "annex": SkipReason.IGNORED_FOLDER,
}
_IN_OBJECTS = re.compile(r"[0-9a-f]+|info|alternates|pack|(?!\.?tmp).+\.(pack|idx|promisor|mtimes)")


def is_git_dir(name: str, contents: Container[str]) -> bool:
    """Return True if a folder is a `.git` or a bare repository, given its name and contents."""
    return name == ".git" or all(part in contents for part in ("HEAD", "objects", "refs"))


def is_history(path: str, root: str) -> bool:
    """Return True if a real path is a git dir, or a part of one under `root` other than hooks."""
    if os.path.isdir(path) and is_git_dir(os.path.basename(path), OpenFolder(path)):
        return True
    for above, name in map(os.path.split, (path, *ancestors(path))):
        is_part = name in (*_SAVED, "modules", "index") and name != "hooks"
        if (
            is_part
            and within(above, root)
            and is_git_dir(os.path.basename(above), OpenFolder(above))
        ):
            return True
    return False


class _Part(Enum):
    GIT_DIR = auto()
    WORKTREES = auto()  # This is a folder of git dirs.
    OBJECTS = auto()  # Here, a file's name identifies its content.
    REFS = auto()  # This also covers everything else that the history needs.
    SETTINGS = auto()  # This also covers everything else that the history can do without.


_PARTS = {
    "objects": _Part.OBJECTS,
    "worktrees": _Part.WORKTREES,
    **dict.fromkeys(("config", "description", "hooks", "info", "logs"), _Part.SETTINGS),
}


class _Incomplete(Exception):
    """Part of a history cannot be saved. The rest alone would be a damaged repository."""

    def __init__(self, skip_reason: SkipReason) -> None:
        self.skip_reason = skip_reason


@dataclass
class _Allowance:
    size: int
    files: int


class HistoryScan:
    """A scan that saves repositories in turn, each whole or not at all, within one budget."""

    def __init__(self, saver: Saver, most_bytes: int) -> None:
        self._saver, self._remaining = saver, _Allowance(most_bytes, MOST_FILES)
        self._allowance, self._reading, self._has_unread = self._remaining, False, False

    def git_dir(self, path: str, folder: OpenFolder, mode: int) -> TreeEntry:
        """Save a git dir with those of its submodules, or return a gap that gives the reason."""
        try:
            # The first pass only measures, so that nothing is copied from a history that is too
            # big.
            found = self._scan_once(path, folder, mode, reading=False)
            if self._has_unread:
                found = self._scan_once(path, folder, mode, reading=True)
        except _Incomplete as incomplete:
            return Leaf.gap(incomplete.skip_reason)
        self._remaining = self._allowance
        if modules := self._modules(joined(path, "modules"), folder):
            return Dir(mode, {**found.entries, "modules": modules})
        return found

    def _modules(self, path: str, parent: OpenFolder) -> TreeEntry | None:
        """Save the submodules' git dirs, which can lie deep, since a name may contain slashes."""
        if self._saver.is_hidden(path, is_folder=True):
            return None
        try:
            with parent.open_subfolder(name := path.rpartition("/")[2]) as folder:
                names, mode = folder.listing(), folder.status().st_mode
                if is_git_dir(name, names):
                    return self.git_dir(path, folder, mode)
                inner = {name: self._modules(joined(path, name), folder) for name in sorted(names)}
        except OSError:
            return None
        return Dir(mode, {name: entry for name, entry in inner.items() if entry})

    def _scan_once(self, path: str, folder: OpenFolder, mode: int, *, reading: bool) -> Dir:
        self._allowance = _Allowance(self._remaining.size, self._remaining.files)
        self._reading, self._has_unread = reading, False
        try:
            return self._folder(path, folder, mode, _Part.GIT_DIR)
        except FileNotFoundError:
            raise _Incomplete(SkipReason.CHANGING) from None
        except OSError:
            raise _Incomplete(SkipReason.UNREADABLE) from None

    def _folder(self, path: str, folder: OpenFolder, mode: int, part: _Part) -> Dir:
        listing, before = folder.listing(), self._saver.previous(path)
        known = before.entries if isinstance(before, Dir) else {}
        entries: dict[str, TreeEntry] = {}
        if part is _Part.GIT_DIR:
            entries = {
                name: Leaf.gap(skip_reason)
                for name, skip_reason in _SAVED_AS_GAPS.items()
                if name in listing
            }
        for name in _names_to_save(listing, part):
            entry = known.get(name)
            is_same_object = part is _Part.OBJECTS and name != "alternates"
            if not (is_same_object and isinstance(entry, Leaf) and self._saver.same_filter):
                try:
                    status = file_status.entry_status(listing[name])
                    entry = self._entry(joined(path, name), folder, status, _part_of(name, part))
                except FileNotFoundError:
                    # The pack's objects have moved to a pack that is not in the listing.
                    if path.endswith("/objects/pack"):
                        raise
                    continue
            if isinstance(entry, Leaf):
                self._spend(entry.size)
                if entry.skip_reason and _part_of(name, part) is not _Part.SETTINGS:
                    raise _Incomplete(entry.skip_reason)
            entries[name] = entry
        if isinstance(before, Dir) and before.mode == mode and entries == known:
            return before
        return Dir(mode, entries)

    def _entry(
        self, path: str, parent: OpenFolder, status: os.stat_result, part: _Part
    ) -> TreeEntry:
        is_folder = stat.S_ISDIR(status.st_mode)
        if self._saver.is_hidden(path, is_folder):
            return Leaf.gap(SkipReason.HIDDEN)
        if is_folder:
            with parent.open_subfolder(path.rpartition("/")[2]) as folder:
                return self._folder(path, folder, status.st_mode, part)
        if stat.S_ISREG(status.st_mode) and not self._reading:
            if unchanged := self._saver.unchanged(path, status):
                return unchanged
            self._has_unread = True
            return Leaf(status.st_mode, status.st_size, b"")
        return self._saver.leaf(path, parent, status)

    def _spend(self, size: int) -> None:
        self._allowance.size -= size
        self._allowance.files -= 1
        if self._allowance.size < 0 or self._allowance.files < 0:
            raise _Incomplete(SkipReason.OVER_BUDGET)


def _names_to_save(listing: Collection[str], part: _Part) -> list[str]:
    if part is _Part.GIT_DIR:
        return [name for name in _SAVED if name in listing]
    if part is _Part.OBJECTS:  # Sorting puts loose objects before the packs that they may move to.
        return sorted(filter(_IN_OBJECTS.fullmatch, listing))
    return [name for name in listing if not name.endswith(".lock")]


def _part_of(name: str, parent: _Part) -> _Part:
    if parent is _Part.GIT_DIR:
        return _PARTS.get(name, _Part.REFS)
    return _Part.GIT_DIR if parent is _Part.WORKTREES else parent
