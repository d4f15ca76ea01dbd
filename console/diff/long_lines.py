"""A very long line with what stays the same in it folded, so that its changes are in sight."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate

from rapidfuzz.distance import Postfix, Prefix

from console.diff.lines import Piece, Shown
from console.diff.syntax import Span
from console.diff.word_diff import Ranges
from proxy.change.text.diff import Diff
from proxy.util.units import count

LONG = 2000  # bytes
_CONTEXT, _SHORTEST_FOLD = 100, 200  # characters
_PHRASE = re.compile(r"[^,;> ]{0,200}.", re.DOTALL)
_MOST_CHANGES = 200


class Abridged(Shown):
    """Only the `changes` of a line and what is around them. With none, only its start."""

    def __init__(self, body: str, changes: Ranges, tag: str = "") -> None:
        self._folds: list[Span] = []
        self._changes: Ranges = []
        text, position = "", 0
        for number, (start, stop) in enumerate([*changes, (len(body), len(body))]):
            head = _CONTEXT * (number > 0 or not changes)
            tail = _CONTEXT * (number < len(changes))
            if (hidden := start - position - head - tail) >= _SHORTEST_FOLD:
                text += body[position : position + head]
                fold = f"⋯ {count(hidden, 'unchanged character')} ⋯"
                self._folds.append((len(text), len(text) + len(fold), "symbol"))
                text, position = text + fold, start - tail
            text += body[position:stop]
            self._changes.append((len(text) - (stop - start), len(text)))
            position = stop
        super().__init__(text, tag)

    @cached_property
    def searchable(self) -> str:
        chars = list(self.text[: self._tag_at])
        for start, stop, _ in self._folds:
            first, end = self._place(start), self._place(stop)
            chars[first:end] = "\0" * (end - first)
        return "".join(chars)

    def pieces(
        self, start: int, stop: int, colours: list[Span], words: Ranges | None, tag_differs: bool
    ) -> Iterator[Piece]:
        changes = None if words is None else self._changes
        return super().pieces(start, stop, colours + self._folds, changes, tag_differs)


def changed_parts(old: str, new: str) -> tuple[Ranges, Ranges]:
    """Where two lines differ. All between these ranges is the same in both."""
    whole = _narrowed(old, new, (0, len(old)), (0, len(new)))
    phrases = [_PHRASE.findall(text, *span) for text, span in zip((old, new), whole, strict=True)]
    as_lines = ("\n".join([*side, ""]).encode(errors="surrogateescape") for side in phrases)
    blocks = Diff(next(as_lines), next(as_lines), None).blocks
    if not 0 < len(blocks) <= _MOST_CHANGES:
        return [whole[0]], [whole[1]]
    before, after = (
        list(accumulate(map(len, side), initial=span[0]))
        for side, span in zip(phrases, whole, strict=True)
    )
    found = [
        _narrowed(old, new, (before[a.start], before[a.stop]), (after[b.start], after[b.stop]))
        for a, b in blocks
    ]
    return [pair[0] for pair in found], [pair[1] for pair in found]


def _narrowed(
    old: str, new: str, here: tuple[int, int], there: tuple[int, int]
) -> tuple[tuple[int, int], tuple[int, int]]:
    """Without what both stretches start and end with."""
    old, new = old[slice(*here)], new[slice(*there)]
    start = Prefix.similarity(old, new)
    end = Postfix.similarity(old[start:], new[start:])
    return (here[0] + start, here[1] - end), (there[0] + start, there[1] - end)
