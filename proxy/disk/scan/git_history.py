"""Reading the files of a git dir that hold its history, for a checkpoint. It runs no git."""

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

# In the order of reading. Git writes an object before the ref that names it, and packs a ref before
# it removes the loose one, so each saved ref has its objects even while git is at work.
_SAVED = (
    *("HEAD", "config", "config.worktree", "description", "hooks", "info"),
    *("commondir", "gitdir", "locked", "worktrees"),
    *("logs", "refs", "packed-refs", "reftable", "shallow", "objects"),
)
# Of these, only the fact that they were there is saved.
_NOTED = {
    "index": SkipReason.GIT,
    "lfs": SkipReason.IGNORED_FOLDER,
    "annex": SkipReason.IGNORED_FOLDER,
}
_IN_OBJECTS = re.compile(r"[0-9a-f]+|info|alternates|pack|(?!\.?tmp).+\.(pack|idx|promisor|mtimes)")


def is_git_dir(name: str, contents: Container[str]) -> bool:
    """Whether a folder is a `.git` or a bare repository, given its name and the names in it."""
    return name == ".git" or all(part in contents for part in ("HEAD", "objects", "refs"))


def is_history(path: str, root: str) -> bool:
    """Whether a real path is a git dir, or in one under this root, apart from hooks."""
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
    WORKTREES = auto()  # a folder of git dirs
    OBJECTS = auto()  # where a file's name stands for its content
    REFS = auto()  # and whatever else the history cannot do without
    SETTINGS = auto()  # and whatever else it can


_PARTS = {
    "objects": _Part.OBJECTS,
    "worktrees": _Part.WORKTREES,
    **dict.fromkeys(("config", "description", "hooks", "info", "logs"), _Part.SETTINGS),
}


class _Incomplete(Exception):
    """Part of a history cannot be saved. The rest alone would be a damaged repository."""

    def __init__(self, why: SkipReason) -> None:
        self.why = why


@dataclass
class _Room:
    size: int
    files: int


class HistoryScan:
    """Saves one repository after another, each whole or not at all, while the budget lasts."""

    def __init__(self, saver: Saver, most_bytes: int) -> None:
        self._saver, self._left = saver, _Room(most_bytes, MOST_FILES)
        self._room, self._reading, self._has_unread = self._left, False, False

    def git_dir(self, path: str, folder: OpenFolder, mode: int) -> TreeEntry:
        """The git dir with those of its submodules, or a gap that says why it is not saved."""
        try:
            # The first pass only measures, so that nothing is copied of what does not fit.
            found = self._pass(path, folder, mode, reading=False)
            if self._has_unread:
                found = self._pass(path, folder, mode, reading=True)
        except _Incomplete as incomplete:
            return Leaf.gap(incomplete.why)
        self._left = self._room
        if modules := self._modules(joined(path, "modules"), folder):
            return Dir(mode, {**found.entries, "modules": modules})
        return found

    def _modules(self, path: str, parent: OpenFolder) -> TreeEntry | None:
        """A submodule's name may hold slashes, so its git dir can lie several folders deep."""
        if self._saver.is_hidden(path, is_folder=True):
            return None
        try:
            with parent.inner(name := path.rpartition("/")[2]) as folder:
                names, mode = folder.listing(), folder.status().st_mode
                if is_git_dir(name, names):
                    return self.git_dir(path, folder, mode)
                inner = {name: self._modules(joined(path, name), folder) for name in sorted(names)}
        except OSError:
            return None
        return Dir(mode, {name: entry for name, entry in inner.items() if entry})

    def _pass(self, path: str, folder: OpenFolder, mode: int, *, reading: bool) -> Dir:
        self._room = _Room(self._left.size, self._left.files)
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
            entries = {name: Leaf.gap(why) for name, why in _NOTED.items() if name in listing}
        for name in _wanted(listing, part):
            entry = known.get(name)
            is_same_object = part is _Part.OBJECTS and name != "alternates"
            if not (is_same_object and isinstance(entry, Leaf) and self._saver.same_filter):
                try:
                    status = file_status.entry_status(listing[name])
                    entry = self._entry(joined(path, name), folder, status, _part_of(name, part))
                except FileNotFoundError:
                    if path.endswith("/objects/pack"):  # its objects went to a pack not listed yet
                        raise
                    continue
            if isinstance(entry, Leaf):
                self._spend(entry.size)
                if entry.why and _part_of(name, part) is not _Part.SETTINGS:
                    raise _Incomplete(entry.why)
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
            with parent.inner(path.rpartition("/")[2]) as folder:
                return self._folder(path, folder, status.st_mode, part)
        if stat.S_ISREG(status.st_mode) and not self._reading:
            if unchanged := self._saver.unchanged(path, status):
                return unchanged
            self._has_unread = True
            return Leaf(status.st_mode, status.st_size, b"")
        return self._saver.leaf(path, parent, status)

    def _spend(self, size: int) -> None:
        self._room.size -= size
        self._room.files -= 1
        if self._room.size < 0 or self._room.files < 0:
            raise _Incomplete(SkipReason.OVER_BUDGET)


def _wanted(listing: Collection[str], part: _Part) -> list[str]:
    if part is _Part.GIT_DIR:
        return [name for name in _SAVED if name in listing]
    if part is _Part.OBJECTS:  # sorted, loose objects come before the packs that they move to
        return sorted(filter(_IN_OBJECTS.fullmatch, listing))
    return [name for name in listing if not name.endswith(".lock")]


def _part_of(name: str, parent: _Part) -> _Part:
    if parent is _Part.GIT_DIR:
        return _PARTS.get(name, _Part.REFS)
    return _Part.GIT_DIR if parent is _Part.WORKTREES else parent
