"""A tree that is being changed, path by path."""

import os
import stat
from collections.abc import Iterable

from proxy import system
from proxy.change.nodes import File, Folder, Link, Node, files_in, mode_of
from proxy.change.plans import Rename, Step
from proxy.change.trees import Branch, Entry, Leaf, Why, entry_at
from proxy.util.paths import relative

NEW_FOLDER = stat.S_IFDIR | 0o777 & ~system.UMASK  # the mode of a folder that a change implies


class Draft:
    """Each folder is copied once, however many paths in it change, and the rest is shared."""

    def __init__(self, top: Branch) -> None:
        self._top = top
        self._mine: dict[int, tuple[Branch, dict[str, Entry]]] = {}

    def at(self, path: str) -> Entry | None:
        return entry_at(self._top, path)

    def put(self, path: str, entry: Entry | None) -> None:
        """Folders on the way are made where they are missing."""
        if not path:
            assert isinstance(entry, Branch)
            self._top = entry
            return
        if entry is None and self.at(path) is None:
            return
        *folders, name = path.split("/")
        if name == ".git" and entry and not entry.why and self.at(path) == Leaf.gap(Why.GIT):
            return  # A scan leaves it out, whatever is written there.
        self._top, entries = self._opened(self._top)
        for folder in folders:
            if (inner := entries.get(folder)) and inner.why:
                return
            entries[folder], entries = self._opened(inner)
        if entry:
            entries[name] = entry
        else:
            del entries[name]

    def done(self) -> Branch:
        self._mine = {}
        return self._top

    def _opened(self, entry: Entry | None) -> tuple[Branch, dict[str, Entry]]:
        if id(entry) in self._mine:
            return self._mine[id(entry)]
        old = entry if isinstance(entry, Branch) else Branch(NEW_FOLDER, {})
        new = Branch(old.mode, entries := dict(old.entries))
        self._mine[id(new)] = new, entries
        return new, entries


def after(top: Branch, root: str, steps: Iterable[Step]) -> tuple[Branch, dict[str, File]]:
    """The tree that these steps would leave, and the files that they write, by digest."""
    draft, written = Draft(top), dict[str, File]()
    for step in steps:
        path = relative(step.path, root)
        if isinstance(step, Rename):
            if entry := draft.at(source := relative(step.source, root)):
                draft.put(source, None)
                draft.put(path, entry)
        elif step.in_place and step.new:
            if isinstance(folder := draft.at(path), Branch):
                draft.put(path, Branch(stat.S_IFDIR | mode_of(step.new), folder.entries))
        elif not (step.makes_empty_folder and draft.at(path)):
            written |= {file.digest: file for file in files_in(step.new)}
            draft.put(path, entry_of(step.new) if step.new else None)
    return draft.done(), written


def without_gaps(entry: Entry) -> Entry:
    if not isinstance(entry, Branch):
        return entry
    kept = {name: without_gaps(child) for name, child in entry.entries.items() if not child.why}
    return Branch(entry.mode, kept)


def entry_of(node: Node) -> Entry:
    if isinstance(node, Folder):
        entries = {name: entry_of(child) for name, child in node.entries.items()}
        return Branch(stat.S_IFDIR | mode_of(node), entries)
    if isinstance(node, Link):
        return Leaf(stat.S_IFLNK, len(target := os.fsencode(node.target)), target)
    if isinstance(node, File) and node.hashed:
        return Leaf(stat.S_IFREG | mode_of(node), node.size, bytes.fromhex(node.digest))
    return Leaf.gap(Why.TOO_LARGE if isinstance(node, File) else Why.SPECIAL)
