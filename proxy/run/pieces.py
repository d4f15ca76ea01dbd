"""What a command did to a tree, cut into the changes that a person would decide on."""

import os
import stat
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache

from proxy.change.differences import Difference, differences
from proxy.change.text import is_binary
from proxy.change.trees import Branch, Entry, Leaf, entries_in, entry_at, grafted, joined
from proxy.run.drafts import NEW_FOLDER
from proxy.units import MB

Read = Callable[[str, Leaf], bytes]

_MOST_PAIRS, _LARGEST_COMPARED, _ALIKE = 10_000, MB, 0.6


def pieces(old: Branch, new: Branch, unsettled: Branch, read: Read) -> list[Difference]:
    """One for each file, link, move, empty folder and removed folder, in an order that works.

    `unsettled` is the tree with what is still being written: its folders are not empty."""
    found = differences(old, new)
    if edited := _edited_moves(found, read):
        without = grafted(old, dict.fromkeys(move.source for move in edited))
        found = [
            *edited,
            *differences(without, grafted(new, dict.fromkeys(m.path for m in edited))),
        ]
    cut = [piece for difference in found for piece in _cut(difference, unsettled)]
    closing = [piece for piece in cut if _closes(piece)]
    return [*sorted((p for p in cut if not _closes(p)), key=_turn), *reversed(closing)]


def is_mode_change(piece: Difference) -> bool:
    return isinstance(piece.was, Branch) and isinstance(piece.now, Branch) and not piece.source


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


def _cut(difference: Difference, unsettled: Branch) -> Iterator[Difference]:
    path, was, now, source = difference
    if was or source or not isinstance(now, Branch):
        yield difference
        return
    actual = entry_at(unsettled, path)
    is_implied = isinstance(actual, Branch) and any(not e.why for e in actual.entries.values())
    opened = Branch(now.mode | stat.S_IRWXU, {})
    if opened.mode != NEW_FOLDER or opened.mode != now.mode or not is_implied:
        yield Difference(path, None, opened)
    if opened.mode != now.mode:
        yield Difference(path, opened, Branch(now.mode, {}))
    for name, entry in sorted(now.entries.items()):
        if not entry.why:
            yield from _cut(Difference(joined(path, name), None, entry), unsettled)


def _edited_moves(found: list[Difference], read: Read) -> list[Difference]:
    """Files that were moved and changed, by the share of their lines that they have in common."""
    gone = _comparable((d.path, d.was) for d in found if not d.now)
    come = _comparable((d.path, d.now) for d in found if not d.was) if gone else {}

    @cache
    def lines(path: str) -> Counter[bytes]:
        data = read(path, gone.get(path) or come[path])
        return Counter(() if is_binary(data) else filter(bytes.strip, data.splitlines()))

    def likeness(source: str, path: str) -> float:
        one, other = lines(source), lines(path)
        return (one & other).total() / max(one.total(), other.total(), 3)

    by_name: dict[str, list[str]] = {}
    for path in come:
        by_name.setdefault(os.path.basename(path), []).append(path)
    few = len(gone) * len(come) <= _MOST_PAIRS
    pairs = (
        (source, path)
        for source in gone
        for path in (come if few else by_name.get(os.path.basename(source), [])[:10])
    )
    moves = []
    for share, source, path in sorted(((likeness(*pair), *pair) for pair in pairs), reverse=True):
        if share >= _ALIKE and source in gone and path in come:
            moves.append(Difference(path, gone.pop(source), come.pop(path), source))
    return moves


def _comparable(tops: Iterator[tuple[str, Entry | None]]) -> dict[str, Leaf]:
    return {
        path: entry
        for top, tree in tops
        for path, entry in entries_in(tree, top)
        if isinstance(entry, Leaf) and stat.S_ISREG(entry.mode) and entry.size <= _LARGEST_COMPARED
    }


def _is_file(entry: Entry) -> bool:
    return isinstance(entry, Leaf) and not entry.why
