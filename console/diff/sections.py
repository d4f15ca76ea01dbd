"""Build the rows of one section of a diff: a file's lines and folds, a note, or a comment.

Sections are independent, so a set that grows can reuse those of its unchanged files.
"""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

from console.diff.document import Note
from console.diff.file_diff import NEW, OLD, FileDiff, SideIndex
from proxy.change.comments import PlacedComment
from proxy.change.text.diff import Block
from proxy.change.text.line_selection import paired_lines


class DiffLine(NamedTuple):
    file: FileDiff
    old: int | None
    new: int | None
    changed: bool
    hunk: int  # Hunks are numbered from 1 through the whole document. A line between hunks has 0.

    def number(self, side: SideIndex) -> int | None:
        """Return the line's number in the file itself, counted from 0."""
        index = self.old if side == OLD else self.new
        return None if index is None else self.file.number(side, index)


class Divider(NamedTuple):
    """A row that replaces folded lines, and is the header of the hunk that follows."""

    fold: tuple[FileDiff, int]
    hidden: int
    hunk: int
    changes_at: int = 0  # The hunk's changes start at this line of the old file.


@dataclass(frozen=True, slots=True)
class _Run:
    """Consecutive lines, stored as ranges because a new file may have millions."""

    file: FileDiff
    old: range
    new: range
    changed: bool
    hunk: int

    def __len__(self) -> int:
        return max(len(self.old), len(self.new))

    def __getitem__(self, index: int) -> DiffLine:
        old = self.old[index] if index < len(self.old) else None
        new = self.new[index] if index < len(self.new) else None
        return DiffLine(self.file, old, new, self.changed, self.hunk)

    def cut(self, start: int, stop: int) -> "_Run":
        return _Run(self.file, self.old[start:stop], self.new[start:stop], self.changed, self.hunk)

    def index(self, side: SideIndex, number: int) -> int | None:
        lines = self.new if side == NEW else self.old
        return number - lines.start if number in lines else None


Row = Note | DiffLine | Divider | PlacedComment
Rows = _Run | tuple[Note | Divider | PlacedComment]


class Section:
    """A group of rows. Positions and hunk numbers are relative to the start of the section."""

    def __init__(self, runs: Iterable[Rows], height: Callable[[Row], int]) -> None:
        self._runs = [run for run in runs if run]
        self._starts = list(accumulate(map(len, self._runs), initial=0))
        heights = (height(run[n]) for run in self._runs for n in range(len(run)))
        self.tops = array("q", accumulate(heights, initial=0))
        self.length, self.height = self._starts[-1], self.tops[-1]
        tops: dict[int, int] = {}
        ends: dict[int, int] = {}
        for run, (start, stop) in zip(self._runs, pairwise(self._starts), strict=True):
            if isinstance(row := run[0], DiffLine | Divider) and row.hunk:
                tops.setdefault(row.hunk, self.tops[start])
                ends[row.hunk] = self.tops[stop]
        self.hunk_tops, self.hunk_ends = list(tops.values()), list(ends.values())

    def row(self, index: int) -> Row:
        run = bisect_right(self._starts, index) - 1
        return self._runs[run][index - self._starts[run]]

    def find(self, row: Row) -> int | None:
        """Return the index of the row for the same line, comment or heading, if there is one."""
        for run, start in zip(self._runs, self._starts, strict=False):
            if isinstance(run, _Run):
                line = _same_line_in(row, run.file) if isinstance(row, DiffLine) else None
                if line and (at := run.index(*line)) is not None:
                    return start + at
            elif _row_identity(run[0]) == _row_identity(row) is not None:
                return start
        return None


def line_of(row: DiffLine) -> tuple[SideIndex, int]:
    """Return a row's side and line index, preferring the new side."""
    return (NEW, row.new) if row.new is not None else (OLD, row.old or 0)


def _same_line_in(row: DiffLine, file: FileDiff) -> tuple[SideIndex, int]:
    """Return the side and index of the row's line in another diff of the same file."""
    side, index = line_of(row)
    number = None if file is row.file else row.number(side)
    return side, index if number is None else file.index(side, number)


def _row_identity(row: Row) -> object:
    if isinstance(row, PlacedComment):
        return row.comment.id
    if isinstance(row, Divider):
        return row.fold[1], row.hunk > 0
    return row.text if isinstance(row, Note) else None


@dataclass(frozen=True)
class FileRows:
    """One file's hunks and folds, with each comment under its last line."""

    file: FileDiff
    split: bool
    # These folds are open, each named by its first line. None means that all are open.
    unfolded: Collection[int] | None
    comments: Sequence[PlacedComment]

    def __iter__(self) -> Iterator[Rows]:
        for run in self._runs():
            if not (self.comments and isinstance(run, _Run)):
                yield run
                continue
            start = 0
            for at, placed in self._comments_in(run):
                yield from (run.cut(start, at + 1), (placed,))
                start = at + 1
            yield run.cut(start, len(run))

    def _runs(self) -> Iterator[Rows]:
        file, old, new = self.file, 0, 0
        for number, hunk in enumerate(file.hunks, 1):
            folded = self._unchanged(range(old, hunk.old.start), new, 0)
            yield from self._rows_between_hunks(folded, number, hunk.blocks[0].old.start)
            old, new = hunk.old.start, hunk.new.start
            for block in hunk.blocks:
                yield self._unchanged(range(old, block.old.start), new, number)
                yield from self._changed(block, number)
                old, new = block.old.stop, block.new.stop
            yield self._unchanged(range(old, hunk.old.stop), new, number)
            old, new = hunk.old.stop, hunk.new.stop
        yield from self._rows_between_hunks(
            self._unchanged(range(old, len(file.lines[OLD])), new, 0)
        )

    def _rows_between_hunks(
        self, lines: _Run, hunk: int = 0, changes_at: int = 0
    ) -> Iterator[Rows]:
        """Yield the folds for the lines between hunks. A line with a comment is never folded."""
        start = 0
        for at, placed in self._comments_in(lines):
            first = max(at - placed.last + placed.first, start)
            yield from self._fold(lines.cut(start, first))
            yield lines.cut(first, at + 1)
            start = at + 1
        yield from self._fold(lines.cut(start, len(lines)), hunk, changes_at)

    def _fold(self, lines: _Run, hunk: int = 0, changes_at: int = 0) -> Iterator[Rows]:
        start = lines.old.start
        is_open = self.unfolded is None or start in self.unfolded
        if is_open:
            yield lines
        if (lines and not is_open) or (hunk and len(self.file.hunks) > 1):
            yield (Divider((self.file, start), 0 if is_open else len(lines), hunk, changes_at),)

    def _changed(self, block: Block, hunk: int) -> Iterator[_Run]:
        file = self.file
        if not self.split:
            yield _Run(file, block.old, range(0), True, hunk)
            yield _Run(file, range(0), block.new, True, hunk)
            return
        old, new = block.old.start, block.new.start
        for next_old, next_new in [
            *paired_lines(file.diff, block),
            (block.old.stop, block.new.stop),
        ]:
            yield _Run(file, range(old, next_old), range(new, next_new), True, hunk)
            old, new = next_old + 1, next_new + 1
            if next_old < block.old.stop:
                yield _Run(file, range(next_old, old), range(next_new, new), True, hunk)

    def _unchanged(self, old: range, new: int, hunk: int) -> _Run:
        return _Run(self.file, old, range(new, new + len(old)), False, hunk)

    def _comments_in(self, run: _Run) -> list[tuple[int, PlacedComment]]:
        sides = ((OLD if placed.comment.removed else NEW, placed) for placed in self.comments)
        found = ((run.index(side, self.file.index(side, p.last - 1)), p) for side, p in sides)
        return sorted(((at, p) for at, p in found if at is not None), key=lambda pair: pair[0])
