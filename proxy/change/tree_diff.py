"""Compare two scanned file trees, and list what was added, changed, renamed or removed.

A path that either scan left out is never reported.
"""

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
# If there are at most this many pairs of removed and added files, every pair is compared to find
# files that were both renamed and edited.
_MOST_PAIRS = 2500


class Difference(NamedTuple):
    """One path that differs between two trees.

    If both sides are folders, only the mode or the location differs. For a change of mode, the
    folders are given without their contents.
    """

    path: str
    was: TreeEntry | None
    now: TreeEntry | None
    source: str = ""  # This is the old path, if the entry was moved.


def differences(
    old: TreeEntry | None,
    new: TreeEntry | None,
    *,
    renames: bool = True,
    similar: Similar | None = None,
) -> list[Difference]:
    """Return the differences in an order that can be applied: new or changed, moved, removed.

    With `similar`, a file that was both moved and edited also counts as a move.
    """
    found = list(differing(old, new))
    moves = _find_moves(found, similar) if renames else []
    if moves:
        old = replace_entries(old, dict.fromkeys(move.source for move in moves))
        new = replace_entries(new, dict.fromkeys(move.path for move in moves))
        found = list(differing(old, new))
    return [*(d for d in found if d.now), *moves, *(d for d in found if not d.now)]


def similar_by_lines(read: Callable[[bytes], bytes]) -> Similar:
    """Return a function that calls two files similar if they share half their lines, like git.

    `read` returns the content for a digest, or empty bytes if the content is not available.
    """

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
    """Convert differences to transitions. `was` and `now` locate the content of each side."""
    return [
        Transition(
            absolute(root, difference.path),
            node_of(difference.was, difference.source or difference.path, was),
            node_of(difference.now, difference.path, now),
            difference.source and absolute(root, difference.source),
        )
        for difference in found
    ]


def steps_of(found: Iterable[Difference], root: str, was: Source, now: Source) -> tuple[Step, ...]:
    """Convert differences to steps, as a record of what has already happened.

    To apply the differences to the disk, plan their `transitions` instead.
    """
    steps: list[Step] = []
    for difference in found:
        (transition,) = transitions([difference], root, was, now)
        if transition.source and transition.was:
            steps.append(Rename(transition.source, transition.path, transition.was))
        if not same(difference.was, difference.now):
            in_place = isinstance(difference.was, Dir) and isinstance(difference.now, Dir)
            steps.append(Put(transition.path, transition.was, transition.now, in_place))
    return tuple(steps)


def differing(old: TreeEntry | None, new: TreeEntry | None, path: str = "") -> Iterator[Difference]:
    """Yield the differences between two entries at one path, by name, without finding renames."""
    if same(old, new) or (old and old.skip_reason) or (new and new.skip_reason):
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


def _find_moves(found: list[Difference], similar: Similar | None) -> list[Difference]:
    """Return the entries that moved: whole folders, then identical files, then similar files."""
    removed = dict(
        pair for d in found if d.path and not d.now for pair in entries_in(d.was, d.path)
    )
    if not removed:
        return []
    added = dict(pair for d in found if d.path and not d.was for pair in entries_in(d.now, d.path))
    moves = []
    for folders in (True, False):
        sources: dict[bytes, dict[str, list[str]]] = {}
        for path in sorted(removed, reverse=True):
            if _can_move(removed[path], folders):
                by_name = sources.setdefault(_match_key(removed[path]), {})
                by_name.setdefault(os.path.basename(path), []).append(path)
        for path in sorted(added):
            if path not in added or not _can_move(now := added[path], folders):
                continue
            if source := _pop_source(
                sources.get(_match_key(now), {}), os.path.basename(path), removed
            ):
                moves.append(Difference(path, removed[source], now, source))
                _drop_candidate(removed, source)
                _drop_candidate(added, path)
    return [
        *moves,
        *(
            _find_edited_moves(_nonempty_files(removed), _nonempty_files(added), similar)
            if similar
            else ()
        ),
    ]


def _find_edited_moves(
    removed: dict[str, Leaf], added: dict[str, Leaf], similar: Similar
) -> Iterator[Difference]:
    by_name = {os.path.basename(path): path for path in removed}
    compare_all = len(removed) * len(added) <= _MOST_PAIRS
    for path, now in added.items():
        for source in (by_name.get(os.path.basename(path), ""), *(removed if compare_all else ())):
            if source in removed and similar(removed[source], now):
                yield Difference(path, removed.pop(source), now, source)
                break


def _nonempty_files(entries: dict[str, TreeEntry]) -> dict[str, Leaf]:
    return {
        p: e for p, e in sorted(entries.items()) if isinstance(e, Leaf) and e.is_file and e.size
    }


def _can_move(entry: TreeEntry, folders: bool) -> bool:
    """Return True if an entry can be matched in the pass for folders, or in the pass for files.

    Empty entries cannot, because they are all alike. A folder with a gap cannot, because moving the
    folder would also move paths that nobody was shown.
    """
    if isinstance(entry, Dir):
        return folders and entry.files > 0 and not any(e.skip_reason for _, e in entries_in(entry))
    return not folders and entry.size > 0


def _match_key(entry: TreeEntry) -> bytes:
    mode = entry.mode if isinstance(entry, Dir) else stat.S_IFMT(entry.mode)
    return mode.to_bytes(4) + entry.content


def _pop_source(
    by_name: dict[str, list[str]], name: str, removed: dict[str, TreeEntry]
) -> str | None:
    """Remove and return one of several identical sources, preferring one with the same name."""
    while by_name:
        name = name if name in by_name else next(reversed(by_name))
        path = by_name[name].pop()
        if not by_name[name]:
            del by_name[name]
        if path in removed:
            return path
    return None


def _drop_candidate(candidates: dict[str, TreeEntry], path: str) -> None:
    """Remove a matched path from the candidates, with its contents and its parent folders."""
    for inner, _ in entries_in(candidates[path], path):
        candidates.pop(inner, None)
    while path := path.rpartition("/")[0]:
        candidates.pop(path, None)
