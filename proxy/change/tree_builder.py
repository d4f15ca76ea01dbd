"""Build an edited copy of an in-memory file tree, path by path, without altering the original."""

import stat
from collections.abc import Callable, Mapping

from proxy import system
from proxy.change.trees import Dir, TreeEntry, entry_at

# A parent folder that a change has to create gets this mode.
NEW_FOLDER = stat.S_IFDIR | 0o777 & ~system.UMASK


class TreeBuilder:
    """A tree that is being edited. An edit inside a gap (a path left out of a scan) is ignored.

    A folder is copied when it is first edited, and the copy is then edited in place. All other
    folders are shared with the original tree. An entry that the builder returns never changes.
    """

    def __init__(self, top: TreeEntry | None, like: TreeEntry | None = None) -> None:
        """Start from `top`. A folder that has to be made gets its mode from the tree `like`."""
        self._top, self._like = top, like
        self._copies: dict[Dir, dict[str, TreeEntry]] = {}

    @property
    def top(self) -> TreeEntry | None:
        return self.at("")

    def top_folder(self) -> Dir:
        """Return the top of a tree whose top is known to be a folder."""
        top = self.top
        assert isinstance(top, Dir)
        return top

    def at(self, path: str) -> TreeEntry | None:
        """Return the entry at a path, or the gap that the path lies in."""
        entry = entry_at(self._top, path)
        if isinstance(entry, Dir) and entry in self._copies:
            self._copies = {}  # The caller may keep this folder, so later edits copy it again.
        return entry

    def is_folder(self, path: str) -> bool:
        return isinstance(entry_at(self._top, path), Dir)

    def put(self, path: str, entry: TreeEntry | None) -> None:
        """Put an entry at a path, or remove what is there if the entry is None.

        A parent folder is made if it is missing, or if a file or a link is in its place.
        """
        if not path:
            self._top = entry
            return
        parent, _, name = path.rpartition("/")
        found = entry_at(self._top, parent)
        if found and found.skip_reason:
            return
        if entry:
            self._entries_to_edit(parent)[name] = entry
        elif isinstance(found, Dir) and name in found.entries:
            del self._entries_to_edit(parent)[name]

    def put_in_existing_folder(self, path: str, entry: TreeEntry | None) -> None:
        """Do as `put` does, but do nothing if the parent folder is missing."""
        if not path or self.is_folder(path.rpartition("/")[0]):
            self.put(path, entry)

    def move(self, source: str, target: str) -> None:
        entry = self.at(source)
        self.put(source, None)
        self.put(target, entry)

    def set_folder_mode(self, path: str, mode: int) -> None:
        """Give the folder at a path another mode. Do nothing if no folder is there."""
        if isinstance(folder := self.at(path), Dir):
            self.put(path, Dir(mode, folder.entries))

    def prune_empty_parents(
        self,
        path: str,
        is_implied: Callable[[str], bool],
        original: Callable[[str], TreeEntry | None] = lambda _: None,
    ) -> None:
        """Remove the empty folders above a path that were only there to hold something.

        `is_implied` tells whether a folder is such a one, and `original` returns the entry that
        takes the folder's place, if any.
        """
        while path:
            path = path.rpartition("/")[0]
            folder = entry_at(self._top, path)
            if not isinstance(folder, Dir) or folder.entries or not is_implied(path):
                return
            self.put(path, original(path))

    def _entries_to_edit(self, folder: str) -> dict[str, TreeEntry]:
        like = self._like
        self._top = copy = self._copy_of(self._top, like)
        for name in filter(None, folder.split("/")):
            entries = self._copies[copy]
            like = like.entries.get(name) if isinstance(like, Dir) else None
            entries[name] = copy = self._copy_of(entries.get(name), like)
        return self._copies[copy]

    def _copy_of(self, entry: TreeEntry | None, like: TreeEntry | None) -> Dir:
        if not isinstance(entry, Dir):
            entry = Dir(like.mode if isinstance(like, Dir) else NEW_FOLDER, {})
        elif entry in self._copies:
            return entry
        entries = dict(entry.entries)
        copy = Dir(entry.mode, entries)
        self._copies[copy] = entries
        return copy


def put_entries(top: Dir, entries: Mapping[str, TreeEntry | None]) -> Dir:
    """Return a tree with other entries at some paths. Missing parent folders are made."""
    tree = TreeBuilder(top)
    for path in sorted(entries):
        tree.put(path, entries[path])
    return tree.top_folder()


def replace_entries(
    top: TreeEntry | None, entries: Mapping[str, TreeEntry | None]
) -> TreeEntry | None:
    """Return a tree with other entries at some paths. The outer paths are put first."""
    tree = TreeBuilder(top)
    for path in sorted(entries):
        tree.put_in_existing_folder(path, entries[path])
    return tree.top


def without_gaps(entry: TreeEntry) -> TreeEntry:
    """Return a copy of an entry without the paths that the scan left out."""
    if not isinstance(entry, Dir):
        return entry
    kept = {
        name: without_gaps(child) for name, child in entry.entries.items() if not child.skip_reason
    }
    return Dir(entry.mode, kept)
