"""Lay edits on the entries of a commit or an index, and so part them from the person's own work.

An edit's old side is what was on disk, with the person's uncommitted lines. It is the base of a
three-way merge, so only what the edit itself changes reaches the entries.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from proxy.change.text.encoding import is_binary
from proxy.change.text.merge import merge
from proxy.disk.git.entries import EXECUTABLE, FILE, UNMERGED, id_in, mode_in
from proxy.landing.add_rules import folders_of
from proxy.landing.blobs import GitBlobs
from proxy.landing.work import PathMove
from proxy.util.errors import Refusal

UNREAD = "unread -"  # This is the old side of a file that was too large to save.
_REGULAR = (FILE, EXECUTABLE)
_NAMES_SHOWN = 10


class EntryEdit(NamedTuple):
    """A `FileEdit` whose two sides are git's entries."""

    name: str
    old: str
    new: str
    encoding: str = "utf-8"


class Inseparable(Refusal):
    """The task's work cannot be committed without some of the person's own."""

    def __init__(self, names: Collection[str]) -> None:
        super().__init__(
            f"In {listed(names)}, the task's work cannot be parted from your own uncommitted or "
            "staged work. Commit or stash yours first."
        )


class MergedEntries:
    """The entries of a commit or an index, as edits change them."""

    def __init__(self, start: Mapping[str, str], blobs: GitBlobs) -> None:
        self.start, self.blobs = start, blobs
        self._now = dict(start)
        self._touched: set[str] = set()
        self._conflicts: set[str] = set()
        self.merged: set[str] = set()  # An edit of these did not start from the entry.

    def apply(self, operations: Sequence[EntryEdit | PathMove]) -> None:
        self.blobs.fetch(
            id_in(entry)
            for edit in operations
            if isinstance(edit, EntryEdit) and self._now.get(edit.name, "") not in edit[1:3]
            for entry in (self._now.get(edit.name, ""), edit.old, edit.new)
            if mode_in(entry) in _REGULAR
        )
        for operation in operations:
            if isinstance(operation, PathMove):
                self._move(operation)
            else:
                self._edit(operation)

    @property
    def touched(self) -> frozenset[str]:
        return frozenset(self._touched)

    @property
    def entries(self) -> Mapping[str, str]:
        return self._now

    def forget(self, names: Iterable[str]) -> None:
        """Give these names their first entries again."""
        for name in names:
            self._set(name, self.start.get(name, ""))
            self._conflicts.discard(name)
            self.merged.discard(name)

    def changes(self) -> dict[str, str]:
        """Return each entry that differs from the start, or raise `Inseparable`."""
        found = {name: self._now.get(name, "") for name in sorted(self._touched)}
        found = {name: entry for name, entry in found.items() if entry != self.start.get(name, "")}
        added = {name for name, entry in found.items() if entry and name not in self.start}
        # A file cannot be added where the entries still have a folder, nor under a file.
        files = {folder[:-1] for folder in folders_of(added)} & self._now.keys()
        folders = {f[:-1] for f in folders_of(self._now)} & added if added else set()
        if conflicts := self._conflicts | files | folders:
            raise Inseparable(conflicts)
        return found

    def _set(self, name: str, entry: str) -> None:
        self._touched.add(name)
        if entry:
            self._now[name] = entry
        else:
            self._now.pop(name, None)

    def _move(self, move: PathMove) -> None:
        # Looking through every name is needed only for a folder.
        names = [move.source] if move.source in self._now else [*self._now, *self._conflicts]
        for name, target in move.moved(dict.fromkeys(names)).items():
            entry, had_conflict = self._now.get(name, ""), name in self._conflicts
            self._conflicts.discard(name)
            self._set(name, "")
            if target:
                if had_conflict or entry == UNMERGED or self._now.get(target, entry) != entry:
                    self._conflicts.add(target)
                self._set(target, entry)

    def _edit(self, edit: EntryEdit) -> None:
        current = self._now.get(edit.name, "")
        if id_in(current) != id_in(edit.old):
            self.merged.add(edit.name)
        result = self._result(current, edit)
        if result is None:
            self._conflicts.add(edit.name)
        self._set(edit.name, current if result is None else result)

    def _result(self, current: str, edit: EntryEdit) -> str | None:
        """Return the entry after an edit, or None if the edit conflicts with the entry."""
        old = current if edit.old == UNREAD else edit.old
        new = edit.new
        if current == UNMERGED:
            return None
        if current == new or old == new:
            return current
        if not (current and old and new):
            return new if id_in(current) == id_in(old) else None
        mode = mode_in(current if mode_in(old) == mode_in(new) else new)
        if id_in(current) in (id_in(old), id_in(new)):
            return f"{mode} {id_in(new)}"
        if id_in(old) == id_in(new):
            return f"{mode} {id_in(current)}"
        if any(mode_in(entry) not in _REGULAR for entry in (old, current, new)):
            return None
        base, ours, theirs = (self.blobs.read(id_in(entry)) for entry in (old, current, new))
        if any(map(is_binary, (base, ours, theirs))):
            return None
        merged = merge(base, ours, theirs, edit.encoding)
        return None if merged.conflicts else f"{mode} {self.blobs.add(merged.data)}"


def listed(names: Collection[str]) -> str:
    """Return the first few names in order, with a count of the rest."""
    shown = sorted(names)[:_NAMES_SHOWN]
    rest = f" and {len(names) - len(shown):,} more" if len(names) > len(shown) else ""
    return ", ".join(shown) + rest
