"""Find and highlight search text in a laid-out diff."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style

from console.diff.document import Note
from console.diff.file_diff import NEW, OLD
from console.diff.layout import Layout
from console.diff.lines import DisplayLine
from console.diff.sections import DiffLine
from proxy.change.comments import PlacedComment

MOST_MATCHES = 10_000


class Match(NamedTuple):
    y: int  # This screen line has one or more matches.
    row: int


class Search:
    """A search for plain text as it is displayed. Case matters only if the text has a capital."""

    def __init__(self, text: str) -> None:
        self.text = text
        flags = re.IGNORECASE if text == text.lower() else re.NOFLAG
        self._pattern = re.compile(re.escape(text), flags)
        # A space may match an expanded tab, and a non-ASCII character may match an escape symbol.
        self._is_literal = text.isascii() and " " not in text

    def matches(self, layout: Layout) -> list[Match]:
        return list(islice(self._matches(layout), MOST_MATCHES))

    def highlight_matches(
        self, segments: Iterable[Segment], text: str, start: int, highlight: Style
    ) -> list[Segment]:
        """Return the segments with each match highlighted.

        The segments show `text` from index `start`. A match may continue in another row.
        """
        found, overlap = [], len(self.text) - 1
        for segment in segments:
            stop = start + len(segment.text)
            cuts = [0]
            for match in self._pattern.finditer(text, max(start - overlap, 0), stop + overlap):
                cuts += [max(match.start() - start, 0), match.end() - start]
            for number, (first, last) in enumerate(pairwise([*cuts, len(segment.text)])):
                if piece := segment.text[first:last]:
                    found.append(Segment(piece, highlight if number % 2 else segment.style))
            start = stop
        return found

    def _matches(self, layout: Layout) -> Iterator[Match]:
        for index in range(layout.rows):
            parts = {
                part for found in self._matching_lines_by_text(layout, index) for part in found
            }
            yield from (Match(layout.top(index) + part, index) for part in sorted(parts))

    def _matching_lines_by_text(self, layout: Layout, index: int) -> Iterator[Iterable[int]]:
        """Yield, for each text in a row, the offsets of the wrapped lines that have a match."""
        row = layout.row(index)
        if isinstance(row, Note):
            yield self._matching_lines(*layout.note(row))
        elif isinstance(row, PlacedComment):
            yield (n for n, line in enumerate(layout.comment(row)) if self._pattern.search(line))
        elif isinstance(row, DiffLine):
            old = row.old if row.changed or row.new is None else None
            for side, number in ((OLD, old), (NEW, row.new)):
                if number is not None and self._may_be_in(row.file.lines[side][number]):
                    yield self._matching_lines(*layout.wrapped(row.file, side, number, row.changed))

    def _may_be_in(self, line: bytes) -> bool:
        """Return False if the line cannot match. This is much quicker than wrapping the line."""
        return not self._is_literal or bool(self._pattern.search(line.decode(errors="replace")))

    def _matching_lines(self, shown: DisplayLine, breaks: Sequence[int]) -> Iterator[int]:
        found = islice(self._pattern.finditer(shown.searchable), MOST_MATCHES)
        return (bisect_right(breaks, match.start()) - 1 for match in found)
