"""How two trees differ. Nothing is said of a path that either of them left out."""

import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

from proxy.change.trees import Branch, Entry, entries_in, grafted, joined, same


class Difference(NamedTuple):
    """Where both sides are folders, they are given empty, and only the mode or place differs."""

    path: str
    was: Entry | None
    now: Entry | None
    source: str = ""  # where it was, if it moved


def differences(old: Entry | None, new: Entry | None, *, renames: bool = True) -> list[Difference]:
    """In an order that can be carried out: what is new or changed, what moved, what is gone."""
    found = list(_differing(old, new, ""))
    moves = _moves(found) if renames else []
    if moves:
        old = grafted(old, dict.fromkeys(move.source for move in moves))
        new = grafted(new, dict.fromkeys(move.path for move in moves))
        found = list(_differing(old, new, ""))
    return [*(d for d in found if d.now), *moves, *(d for d in found if not d.now)]


def _differing(old: Entry | None, new: Entry | None, path: str) -> Iterator[Difference]:
    if same(old, new) or (old and old.why) or (new and new.why):
        return
    if not (isinstance(old, Branch) and isinstance(new, Branch)):
        yield Difference(path, old, new)
        return
    if old.mode != new.mode:
        yield Difference(path, Branch(old.mode, {}), Branch(new.mode, {}))
    if old.content != new.content:
        was, now = dict(old.entries), dict(new.entries)
        names = (name for name in was | now if not same(was.get(name), now.get(name)))
        for name in sorted(names):
            yield from _differing(was.get(name), now.get(name), joined(path, name))


def _moves(found: list[Difference]) -> list[Difference]:
    """What left one place and came to another unchanged: whole folders first, then files."""
    gone = dict(pair for d in found if d.path and not d.now for pair in entries_in(d.was, d.path))
    if not gone:
        return []
    come = dict(pair for d in found if d.path and not d.was for pair in entries_in(d.now, d.path))
    moves = []
    for folders in (True, False):
        sources: dict[bytes, dict[str, list[str]]] = {}
        for path in sorted(gone, reverse=True):
            if _can_move(gone[path], folders):
                by_name = sources.setdefault(_likeness(gone[path]), {})
                by_name.setdefault(os.path.basename(path), []).append(path)
        for path in sorted(come):
            if path not in come or not _can_move(now := come[path], folders):
                continue
            if source := _take(sources.get(_likeness(now), {}), os.path.basename(path), gone):
                moves.append(Difference(path, gone[source], now, source))
                _forget(gone, source)
                _forget(come, path)
    return moves


def _can_move(entry: Entry, folders: bool) -> bool:
    """Empty things are all alike. A folder with a gap would take along what nobody was shown."""
    if isinstance(entry, Branch):
        return folders and entry.files > 0 and not any(e.why for _, e in entries_in(entry))
    return not folders and entry.size > 0


def _likeness(entry: Entry) -> bytes:
    mode = entry.mode if isinstance(entry, Branch) else stat.S_IFMT(entry.mode)
    return mode.to_bytes(4) + entry.content


def _take(by_name: dict[str, list[str]], name: str, gone: dict[str, Entry]) -> str | None:
    """Of several that are alike, one of the same name is the likeliest."""
    while by_name:
        name = name if name in by_name else next(reversed(by_name))
        path = by_name[name].pop()
        if not by_name[name]:
            del by_name[name]
        if path in gone:
            return path
    return None


def _forget(candidates: dict[str, Entry], path: str) -> None:
    """Neither what it holds nor a folder that holds it can move whole any more."""
    for inner, _ in entries_in(candidates[path], path):
        candidates.pop(inner, None)
    while path := path.rpartition("/")[0]:
        candidates.pop(path, None)
