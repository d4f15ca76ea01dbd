"""The rows of one part of a document. A set that grows keeps those of all its other files."""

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
from proxy.change.text.line_selection import partners


class DiffLine(NamedTuple):
    file: FileDiff
    old: int | None
    new: int | None
    changed: bool
    hunk: int  # from 1, through the whole document; 0 between hunks

    def number(self, side: SideIndex) -> int | None:
        """In the file itself, from 0."""
        index = self.old if side == OLD else self.new
        return None if index is None else self.file.number(side, index)


class Divider(NamedTuple):
    """Stands for folded lines, and heads the hunk that follows."""

    fold: tuple[FileDiff, int]
    hidden: int
    hunk: int
    changes_at: int = 0  # the old line at which that hunk's changes start


@dataclass(frozen=True, slots=True)
class _Run:
    """Lines that follow each other, kept as ranges: a new file may have millions."""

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
    """Rows and their heights, all counted from its own start, and so are its hunks."""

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
        """The row that stands for the same line, comment or heading."""
        for run, start in zip(self._runs, self._starts, strict=False):
            if isinstance(run, _Run):
                line = _counterpart(row, run.file) if isinstance(row, DiffLine) else None
                if line and (at := run.index(*line)) is not None:
                    return start + at
            elif _name(run[0]) == _name(row) is not None:
                return start
        return None


def line_of(row: DiffLine) -> tuple[SideIndex, int]:
    """The line that a row stands for: its new one, if it has one."""
    return (NEW, row.new) if row.new is not None else (OLD, row.old or 0)


def _counterpart(row: DiffLine, file: FileDiff) -> tuple[SideIndex, int]:
    """The same line in another view of its file."""
    side, index = line_of(row)
    number = None if file is row.file else row.number(side)
    return side, index if number is None else file.index(side, number)


def _name(row: Row) -> object:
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
    unfolded: Collection[int] | None  # the folds that are open, by their first line. None: all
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
            yield from self._between(folded, number, hunk.blocks[0].old.start)
            old, new = hunk.old.start, hunk.new.start
            for block in hunk.blocks:
                yield self._unchanged(range(old, block.old.start), new, number)
                yield from self._changed(block, number)
                old, new = block.old.stop, block.new.stop
            yield self._unchanged(range(old, hunk.old.stop), new, number)
            old, new = hunk.old.stop, hunk.new.stop
        yield from self._between(self._unchanged(range(old, len(file.lines[OLD])), new, 0))

    def _between(self, lines: _Run, hunk: int = 0, changes_at: int = 0) -> Iterator[Rows]:
        """A line that has a comment is never folded away."""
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
        for next_old, next_new in [*partners(file.diff, block), (block.old.stop, block.new.stop)]:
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
