"""How two trees differ. Nothing is said of a path that either of them left out."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from proxy.change.intents import Transition
from proxy.change.plans import Put, Rename, Step
from proxy.change.tree_builder import replace_entries
from proxy.change.trees import (
    Dir,
    Leaf,
    Source,
    TreeEntry,
    absolute,
    entries_in,
    joined,
    node_of,
    same,
)
from proxy.util.units import KB

Similar = Callable[[Leaf, Leaf], bool]
_LARGEST_COMPARED = 256 * KB
_MOST_PAIRS = 2500  # of files with other names and other content, compared each with each


class Difference(NamedTuple):
    """Where both sides are folders, they are given empty, and only the mode or place differs."""

    path: str
    was: TreeEntry | None
    now: TreeEntry | None
    source: str = ""  # where it was, if it moved


def differences(
    old: TreeEntry | None,
    new: TreeEntry | None,
    *,
    renames: bool = True,
    similar: Similar | None = None,
) -> list[Difference]:
    """In an order that can be carried out: what is new or changed, what moved, what is gone.
    With `similar`, a file may have been both moved and changed."""
    found = list(differing(old, new))
    moves = _moves(found, similar) if renames else []
    if moves:
        old = replace_entries(old, dict.fromkeys(move.source for move in moves))
        new = replace_entries(new, dict.fromkeys(move.path for move in moves))
        found = list(differing(old, new))
    return [*(d for d in found if d.now), *moves, *(d for d in found if not d.now)]


def by_lines(read: Callable[[bytes], bytes]) -> Similar:
    """As for git, a file that keeps half of its lines is the same file. `read` gives the content
    for a digest, or nothing."""

    @cache
    def lines(digest: bytes) -> list[bytes]:
        return read(digest).splitlines(keepends=True)

    def similar(was: Leaf, now: Leaf) -> bool:
        from rapidfuzz.distance import Indel

        if max(was.size, now.size) > min(_LARGEST_COMPARED, 3 * min(was.size, now.size)):
            return False
        one, other = lines(was.content), lines(now.content)
        return bool(one) and Indel.normalized_similarity(one, other) > 0.5

    return similar


def transitions(
    found: Iterable[Difference], root: str, was: Source, now: Source
) -> list[Transition]:
    """`was` and `now` say where each side's content is read from."""
    return [
        Transition(
            absolute(root, d.path),
            node_of(d.was, d.source or d.path, was),
            node_of(d.now, d.path, now),
            d.source and absolute(root, d.source),
        )
        for d in found
    ]


def steps_of(found: Iterable[Difference], root: str, was: Source, now: Source) -> tuple[Step, ...]:
    """As a record of what has happened. To make it happen, plan its transitions."""
    steps: list[Step] = []
    for d in found:
        (each,) = transitions([d], root, was, now)
        if each.source and each.was:
            steps.append(Rename(each.source, each.path, each.was))
        if not same(d.was, d.now):
            in_place = isinstance(d.was, Dir) and isinstance(d.now, Dir)
            steps.append(Put(each.path, each.was, each.now, in_place))
    return tuple(steps)


def differing(old: TreeEntry | None, new: TreeEntry | None, path: str = "") -> Iterator[Difference]:
    """Of two entries at one path, by name and with no renames."""
    if same(old, new) or (old and old.why) or (new and new.why):
        return
    if not (isinstance(old, Dir) and isinstance(new, Dir)):
        yield Difference(path, old, new)
        return
    if old.mode != new.mode:
        yield Difference(path, Dir(old.mode, {}), Dir(new.mode, {}))
    if old.content != new.content:
        was, now = dict(old.entries), dict(new.entries)
        names = (name for name in was | now if not same(was.get(name), now.get(name)))
        for name in sorted(names):
            yield from differing(was.get(name), now.get(name), joined(path, name))


def _moves(found: list[Difference], similar: Similar | None) -> list[Difference]:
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
    return [*moves, *(_changed_moves(_files(gone), _files(come), similar) if similar else ())]


def _changed_moves(
    gone: dict[str, Leaf], come: dict[str, Leaf], similar: Similar
) -> Iterator[Difference]:
    by_name = {os.path.basename(path): path for path in gone}
    few = len(gone) * len(come) <= _MOST_PAIRS
    for path, now in come.items():
        for source in (by_name.get(os.path.basename(path), ""), *(gone if few else ())):
            if source in gone and similar(gone[source], now):
                yield Difference(path, gone.pop(source), now, source)
                break


def _files(entries: dict[str, TreeEntry]) -> dict[str, Leaf]:
    return {
        p: e for p, e in sorted(entries.items()) if isinstance(e, Leaf) and e.is_file and e.size
    }


def _can_move(entry: TreeEntry, folders: bool) -> bool:
    """Empty things are all alike. A folder with a gap would take along what nobody was shown."""
    if isinstance(entry, Dir):
        return folders and entry.files > 0 and not any(e.why for _, e in entries_in(entry))
    return not folders and entry.size > 0


def _likeness(entry: TreeEntry) -> bytes:
    mode = entry.mode if isinstance(entry, Dir) else stat.S_IFMT(entry.mode)
    return mode.to_bytes(4) + entry.content


def _take(by_name: dict[str, list[str]], name: str, gone: dict[str, TreeEntry]) -> str | None:
    """Of several that are alike, one of the same name is the likeliest."""
    while by_name:
        name = name if name in by_name else next(reversed(by_name))
        path = by_name[name].pop()
        if not by_name[name]:
            del by_name[name]
        if path in gone:
            return path
    return None


def _forget(candidates: dict[str, TreeEntry], path: str) -> None:
    """Neither what it holds nor a folder that holds it can move whole any more."""
    for inner, _ in entries_in(candidates[path], path):
        candidates.pop(inner, None)
    while path := path.rpartition("/")[0]:
        candidates.pop(path, None)
