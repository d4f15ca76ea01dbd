"""One line of a file as it is shown: every character visible, cut to a width, and styled."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import accumulate, groupby
from typing import NamedTuple

from rich.cells import get_character_cell_size

from console.diff.syntax import Span
from console.diff.word_diff import Ranges
from console.text.escape import symbol

TAB = 4
_PLAIN = bytes(range(0x20, 0x7F)) + b"\t\n"
_NOT_PLAIN = re.compile(r"[^ -~]")
_LONGEST_PROSE = 2000  # a longer line is data, and is cut wherever a row ends
_MOST_MARKS = 3  # combining marks on one letter; more would smear over other rows
_cells = cache(get_character_cell_size)


class Piece(NamedTuple):
    text: str
    colour: str  # a name in the palette, or "symbol"
    emphasised: bool


def body_of(line: bytes) -> str:
    """Without its ending."""
    ending = 2 if line.endswith(b"\r\n") else line.endswith(b"\n")
    return line[: len(line) - ending].decode(errors="surrogateescape")


def widest(line: bytes) -> int:
    """No fewer cells than its body takes when shown, and much quicker to find."""
    if line.translate(None, _PLAIN) in (b"", b"\r"):
        return len(line) + TAB * line.count(b"\t")
    return sum(map(_most_cells, body_of(line)))


class Shown:
    def __init__(self, body: str, tag: str = "") -> None:
        """`tag` follows the text, and says how the line ends."""
        self._body = body
        parts: list[str] = []
        # Each replaced character: its index in `body`, and where its stand-in starts and ends.
        self._swaps: list[tuple[int, int, int]] = []
        position = length = marks = 0
        for found in () if all(map(_is_ordinary, {*body})) else _NOT_PLAIN.finditer(body):
            index, char = found.start(), found[0]
            start = length + index - position
            follows_mark = index and not _cells(body[index - 1])
            marks = 0 if _cells(char) else marks * bool(follows_mark) + 1
            if stand_in := _stand_in(
                char, start, smears=marks > _MOST_MARKS or bool(marks and not index)
            ):
                parts += [body[position:index], stand_in]
                position, length = index + 1, start + len(stand_in)
                self._swaps.append((index, start, length))
        self._tag_at = length + len(body) - position
        self.text = "".join([*parts, body[position:], f" {tag}" if tag else ""])

    @cached_property
    def searchable(self) -> str:
        """`text` as far as it is the line's own, with each character in the same place."""
        return self.text[: self._tag_at]

    def hang(self, width: int) -> int:
        """How far its later rows are indented, so that wrapped code keeps its shape."""
        if len(self.text) >= _LONGEST_PROSE:
            return 0
        indent = len(self.text) - len(self.text.lstrip(" "))
        # Deeper than the code, or the rest of a statement would look like the next one.
        return min(indent + 2 * (indent > 1), width // 3)

    def breaks(self, width: int) -> Sequence[int]:
        """Where each of its rows starts: after a space, if there is one near the edge."""
        text, hang = self.text, self.hang(width)
        # Stand-ins and tags take a cell for each character, as ASCII does.
        narrow = self._body.isascii() or {*map(_cells, {*text})} == {1}
        if narrow and not width < len(text) < _LONGEST_PROSE:
            return range(0, len(text) or 1, width)
        edges = range(1, len(text) + 1) if narrow else array("q", accumulate(map(_cells, text)))
        starts, limit = [0], width
        while (end := bisect_right(edges, limit)) < len(text):
            space = text.rfind(" ", max(starts[-1], end - width // 3), end) + 1
            starts.append(space or end)
            limit = edges[starts[-1] - 1] + width - hang
        return starts

    def pieces(
        self, start: int, stop: int, colours: list[Span], words: Ranges | None, tag_differs: bool
    ) -> Iterator[Piece]:
        """`words` is None on an unchanged line, whose white space needs no showing."""
        chars = list(self.text[start:stop])
        colour, strong = ["text"] * len(chars), [False] * len(chars)

        def cells(first: int, end: int) -> range:
            return range(max(first - start, 0), min(end - start, len(chars)))

        for first, end, name in colours:
            for cell in cells(self._place(first), self._place(end)):
                colour[cell] = name
        blanks = [(len(self._body.rstrip(" \t")), len(self._body))] if words is not None else []
        for first, end in words or ():
            blanks += [(first, end)] if self._body[first:end].isspace() else []
            for cell in cells(self._place(first), self._place(end)):
                strong[cell] = True
        for first, end in blanks:
            for cell in cells(self._place(first), self._place(end)):
                chars[cell], colour[cell] = chars[cell].replace(" ", "·"), "muted"
        for index, first, end in self._swaps_between(start, stop):
            for cell in cells(first, end):
                if self._body[index] != "\t":
                    colour[cell] = "symbol"
                else:
                    arrow = words is not None and cell + start == first
                    chars[cell], colour[cell] = "→" if arrow else " ", "faint"
        for cell in cells(self._tag_at + 1, len(self.text)):
            colour[cell], strong[cell] = "amber" if tag_differs else "faint", tag_differs
        for look, run in groupby(zip(chars, colour, strong, strict=True), lambda cell: cell[1:]):
            yield Piece("".join(cell[0] for cell in run), *look)

    def _place(self, index: int) -> int:
        """Where a character of the body is in `text`."""
        before = bisect_right(self._swaps, index - 1, key=lambda swap: swap[0])
        if not before:
            return index
        swapped, _, end = self._swaps[before - 1]
        return end + index - swapped - 1

    def _swaps_between(self, start: int, stop: int) -> list[tuple[int, int, int]]:
        first = bisect_right(self._swaps, start, key=lambda swap: swap[2])
        return self._swaps[first : bisect_right(self._swaps, stop, key=lambda swap: swap[1])]


@cache
def _is_ordinary(char: str) -> bool:
    return bool(_cells(char)) and not symbol(char)


@cache
def _most_cells(char: str) -> int:
    return _cells(char) if _is_ordinary(char) else len("‹U+10FFFF›")


def _stand_in(char: str, column: int, smears: bool) -> str | None:
    if char == "\t":
        return " " * (TAB - column % TAB)
    if char == "\ufeff" and not column:
        return "‹BOM›"
    return symbol(char) or (f"‹U+{ord(char):04X}›" if smears else None)
