"""Fold the unchanged text of a very long line, so that the changes in the line are visible."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate

from rapidfuzz.distance import Postfix, Prefix

from console.diff.lines import DisplayLine, Piece
from console.diff.syntax import Span
from console.diff.word_diff import Ranges
from proxy.change.text.diff import Diff
from proxy.util.units import count

LONG = 2000  # A line with more bytes than this is folded.
_CONTEXT, _SHORTEST_FOLD = 100, 200  # Both limits are in characters.
_PHRASE = re.compile(r"[^,;> ]{0,200}.", re.DOTALL)
_MAX_CHANGES = 200


class AbridgedLine(DisplayLine):
    """A long line that shows only its `changes` with context, or its start if it has none."""

    def __init__(self, body: str, changes: Ranges, tag: str = "") -> None:
        self._folds: list[Span] = []
        self._changes: Ranges = []
        text, position = "", 0
        for number, (start, stop) in enumerate([*changes, (len(body), len(body))]):
            head = _CONTEXT if number > 0 or not changes else 0
            tail = _CONTEXT if number < len(changes) else 0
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
            first, end = self._text_index(start), self._text_index(stop)
            chars[first:end] = "\0" * (end - first)
        return "".join(chars)

    def pieces(
        self, start: int, stop: int, colours: list[Span], words: Ranges | None, tag_differs: bool
    ) -> Iterator[Piece]:
        changes = None if words is None else self._changes
        return super().pieces(start, stop, colours + self._folds, changes, tag_differs)


def changed_parts(old: str, new: str) -> tuple[Ranges, Ranges]:
    """Return the ranges in which two lines differ. All other text is the same in both."""
    whole = _trim_common_ends(old, new, (0, len(old)), (0, len(new)))
    phrases = [_PHRASE.findall(text, *span) for text, span in zip((old, new), whole, strict=True)]
    as_lines = ("\n".join([*side, ""]).encode(errors="surrogateescape") for side in phrases)
    blocks = Diff(next(as_lines), next(as_lines), None).blocks
    if not 0 < len(blocks) <= _MAX_CHANGES:
        return [whole[0]], [whole[1]]
    before, after = (
        list(accumulate(map(len, side), initial=span[0]))
        for side, span in zip(phrases, whole, strict=True)
    )
    found = [
        _trim_common_ends(
            old, new, (before[a.start], before[a.stop]), (after[b.start], after[b.stop])
        )
        for a, b in blocks
    ]
    return [pair[0] for pair in found], [pair[1] for pair in found]


def _trim_common_ends(
    old: str, new: str, old_span: tuple[int, int], new_span: tuple[int, int]
) -> tuple[tuple[int, int], tuple[int, int]]:
    """Return the two spans without their common prefix and suffix."""
    old, new = old[slice(*old_span)], new[slice(*new_span)]
    start = Prefix.similarity(old, new)
    end = Postfix.similarity(old[start:], new[start:])
    return (old_span[0] + start, old_span[1] - end), (new_span[0] + start, new_span[1] - end)
