"""Split the difference between two trees into pieces that the user can decide on one by one."""

import stat
from collections.abc import Callable, Iterator

from proxy.change.tree_builder import NEW_FOLDER
from proxy.change.tree_diff import Difference, differences, similar_by_lines
from proxy.change.trees import Dir, Leaf, TreeEntry, entries_in, entry_at, joined


def split_into_pieces(
    old: Dir, new: Dir, unsettled: Dir, read: Callable[[bytes], bytes]
) -> list[Difference]:
    """Return one piece for each file, link, move, empty folder and removed folder.

    The pieces are in an order in which they can be applied. `unsettled` is the tree that includes
    what is still being written, and so tells which folders are not really empty. `read` returns the
    content for a digest.
    """
    found = differences(old, new, similar=similar_by_lines(read))
    cut = [piece for difference in found for piece in _split(difference, unsettled)]
    locking = [piece for piece in cut if _locks_folder(piece)]
    return [*sorted((p for p in cut if not _locks_folder(p)), key=_order), *reversed(locking)]


def is_mode_change(piece: Difference) -> bool:
    return isinstance(piece.was, Dir) and isinstance(piece.now, Dir) and not piece.source


def files_of(piece: Difference) -> Iterator[tuple[str, Leaf | None]]:
    """Yield each file or link that the piece writes, or removes with None. A move removes none."""
    gone = () if piece.source else entries_in(piece.was, piece.path)
    before = {path: None for path, entry in gone if _is_file(entry)}
    written = entries_in(piece.now, piece.path)
    yield from (
        before | {p: e for p, e in written if isinstance(e, Leaf) and not e.skip_reason}
    ).items()


def _order(piece: Difference) -> int:
    """Return the piece's place in the order: writes come first, then moves, then removals."""
    if piece.source:
        return 1
    return 0 if piece.now else 2


def _locks_folder(piece: Difference) -> bool:
    """Return True if the piece sets a mode that stops further changes in a folder."""
    return bool(piece.now and is_mode_change(piece) and ~piece.now.mode & stat.S_IRWXU)


def _split(difference: Difference, unsettled: Dir) -> Iterator[Difference]:
    path, was, now, source = difference
    if was or source or not isinstance(now, Dir):
        yield difference
        return
    actual = entry_at(unsettled, path)
    is_implied = isinstance(actual, Dir) and any(not e.skip_reason for e in actual.entries.values())
    # A repository with no file to review, as after a rejection of them all, is not an empty folder.
    if not is_implied and isinstance(actual, Dir) and ".git" in actual.entries:
        return
    opened = Dir(now.mode | stat.S_IRWXU, {})
    if opened.mode != NEW_FOLDER or opened.mode != now.mode or not is_implied:
        yield Difference(path, None, opened)
    if opened.mode != now.mode:
        yield Difference(path, opened, Dir(now.mode, {}))
    for name, entry in sorted(now.entries.items()):
        if not entry.skip_reason:
            yield from _split(Difference(joined(path, name), None, entry), unsettled)


def _is_file(entry: TreeEntry) -> bool:
    return isinstance(entry, Leaf) and not entry.skip_reason
