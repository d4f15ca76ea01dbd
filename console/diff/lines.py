"""Prepare one line of a file for display: escape invisible characters, wrap it and style it."""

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
# A longer line is treated as data, and wraps at the edge instead of at a space.
_LONGEST_PROSE = 2000
_MAX_COMBINING_MARKS = (
    3  # More combining marks than this on one letter would be drawn over other rows.
)
_cells = cache(get_character_cell_size)


class Piece(NamedTuple):
    text: str
    colour: str  # This is the name of a palette colour, or "symbol".
    emphasised: bool


def body_of(line: bytes) -> str:
    """Decode a line, and return it without its line ending."""
    ending = 2 if line.endswith(b"\r\n") else 1 if line.endswith(b"\n") else 0
    return line[: len(line) - ending].decode(errors="surrogateescape")


def max_line_width(line: bytes) -> int:
    """Return a quick upper bound for the number of cells that the line takes on screen."""
    if line.translate(None, _PLAIN) in (b"", b"\r"):
        return len(line) + TAB * line.count(b"\t")
    return sum(map(_max_cells, body_of(line)))


class DisplayLine:
    """One line of text as it is displayed, with tabs and invisible characters replaced."""

    def __init__(self, body: str, tag: str = "") -> None:
        """Escape `body`. `tag` is shown after the text, and says how the line ends."""
        self._body = body
        parts: list[str] = []
        # Each entry is a character's index in `body`, and the start and end of its replacement.
        self._replacements: list[tuple[int, int, int]] = []
        position = length = marks = 0
        for found in () if all(map(_is_ordinary, {*body})) else _NOT_PLAIN.finditer(body):
            index, char = found.start(), found[0]
            start = length + index - position
            follows_mark = index and not _cells(body[index - 1])
            earlier_marks = marks if follows_mark else 0
            marks = 0 if _cells(char) else earlier_marks + 1
            if replacement := _replacement_for(
                char, start, is_stray_mark=marks > _MAX_COMBINING_MARKS or bool(marks and not index)
            ):
                parts += [body[position:index], replacement]
                position, length = index + 1, start + len(replacement)
                self._replacements.append((index, start, length))
        self._tag_at = length + len(body) - position
        self.text = "".join([*parts, body[position:], f" {tag}" if tag else ""])

    @cached_property
    def searchable(self) -> str:
        """Return `text` without anything that is not the line's own, at unchanged positions."""
        return self.text[: self._tag_at]

    def hang(self, width: int) -> int:
        """Return the indent of the line's continuation rows, so wrapped code keeps its shape."""
        if len(self.text) >= _LONGEST_PROSE:
            return 0
        indent = len(self.text) - len(self.text.lstrip(" "))
        # Indent deeper than the code, or a continuation row would look like the next statement.
        return min(indent + 2 if indent > 1 else indent, width // 3)

    def breaks(self, width: int) -> Sequence[int]:
        """Return the index at which each row starts. A row breaks after a space near the edge."""
        text, hang = self.text, self.hang(width)
        # Replacements and tags take one cell for each character, as ASCII does.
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
        """Yield the text from `start` to `stop` in runs of one style.

        `words` is None for an unchanged line, whose whitespace is not marked.
        """
        chars = list(self.text[start:stop])
        colour, strong = ["text"] * len(chars), [False] * len(chars)

        def cells(first: int, end: int) -> range:
            return range(max(first - start, 0), min(end - start, len(chars)))

        for first, end, name in colours:
            for cell in cells(self._text_index(first), self._text_index(end)):
                colour[cell] = name
        blanks = [(len(self._body.rstrip(" \t")), len(self._body))] if words is not None else []
        for first, end in words or ():
            blanks += [(first, end)] if self._body[first:end].isspace() else []
            for cell in cells(self._text_index(first), self._text_index(end)):
                strong[cell] = True
        for first, end in blanks:
            for cell in cells(self._text_index(first), self._text_index(end)):
                chars[cell], colour[cell] = chars[cell].replace(" ", "·"), "muted"
        for index, first, end in self._replacements_between(start, stop):
            for cell in cells(first, end):
                if self._body[index] != "\t":
                    colour[cell] = "symbol"
                else:
                    arrow = words is not None and cell + start == first
                    chars[cell], colour[cell] = "→" if arrow else " ", "faint"
        for cell in cells(self._tag_at + 1, len(self.text)):
            colour[cell], strong[cell] = "amber" if tag_differs else "faint", tag_differs
        for appearance, run in groupby(
            zip(chars, colour, strong, strict=True), lambda cell: cell[1:]
        ):
            yield Piece("".join(cell[0] for cell in run), *appearance)

    def _text_index(self, index: int) -> int:
        """Convert an index in the original line to the matching index in `text`."""
        before = bisect_right(self._replacements, index - 1, key=lambda entry: entry[0])
        if not before:
            return index
        replaced, _, end = self._replacements[before - 1]
        return end + index - replaced - 1

    def _replacements_between(self, start: int, stop: int) -> list[tuple[int, int, int]]:
        first = bisect_right(self._replacements, start, key=lambda entry: entry[2])
        return self._replacements[
            first : bisect_right(self._replacements, stop, key=lambda entry: entry[1])
        ]


@cache
def _is_ordinary(char: str) -> bool:
    return bool(_cells(char)) and not symbol(char)


@cache
def _max_cells(char: str) -> int:
    return _cells(char) if _is_ordinary(char) else len("‹U+10FFFF›")


def _replacement_for(char: str, column: int, is_stray_mark: bool) -> str | None:
    if char == "\t":
        return " " * (TAB - column % TAB)
    if char == "\ufeff" and not column:
        return "‹BOM›"
    return symbol(char) or (f"‹U+{ord(char):04X}›" if is_stray_mark else None)
