"""What a command did to a tree, cut into the changes that a person would decide on."""

import stat
from collections.abc import Callable, Iterator

from proxy.change.tree_builder import NEW_FOLDER
from proxy.change.tree_diff import Difference, by_lines, differences
from proxy.change.trees import Dir, Leaf, TreeEntry, entries_in, entry_at, joined


def pieces(old: Dir, new: Dir, unsettled: Dir, read: Callable[[bytes], bytes]) -> list[Difference]:
    """One for each file, link, move, empty folder and removed folder, in an order that works.

    `unsettled` is the tree with what is still being written: its folders are not empty.
    `read` gives the content for a digest."""
    found = differences(old, new, similar=by_lines(read))
    cut = [piece for difference in found for piece in _cut(difference, unsettled)]
    closing = [piece for piece in cut if _closes(piece)]
    return [*sorted((p for p in cut if not _closes(p)), key=_turn), *reversed(closing)]


def is_mode_change(piece: Difference) -> bool:
    return isinstance(piece.was, Dir) and isinstance(piece.now, Dir) and not piece.source


def files_of(piece: Difference) -> Iterator[tuple[str, Leaf | None]]:
    """Each file or link that it writes or removes. Moving one removes nothing."""
    gone = () if piece.source else entries_in(piece.was, piece.path)
    before = {path: None for path, entry in gone if _is_file(entry)}
    come = entries_in(piece.now, piece.path)
    yield from (before | {p: e for p, e in come if isinstance(e, Leaf) and not e.why}).items()


def _turn(piece: Difference) -> int:
    return 1 if piece.source else 0 if piece.now else 2


def _closes(piece: Difference) -> bool:
    """After such a mode, nothing more can be changed in the folder."""
    return bool(piece.now and is_mode_change(piece) and ~piece.now.mode & stat.S_IRWXU)


def _cut(difference: Difference, unsettled: Dir) -> Iterator[Difference]:
    path, was, now, source = difference
    if was or source or not isinstance(now, Dir):
        yield difference
        return
    actual = entry_at(unsettled, path)
    is_implied = isinstance(actual, Dir) and any(not e.why for e in actual.entries.values())
    opened = Dir(now.mode | stat.S_IRWXU, {})
    if opened.mode != NEW_FOLDER or opened.mode != now.mode or not is_implied:
        yield Difference(path, None, opened)
    if opened.mode != now.mode:
        yield Difference(path, opened, Dir(now.mode, {}))
    for name, entry in sorted(now.entries.items()):
        if not entry.why:
            yield from _cut(Difference(joined(path, name), None, entry), unsettled)


def _is_file(entry: TreeEntry) -> bool:
    return isinstance(entry, Leaf) and not entry.why
