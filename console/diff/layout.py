"""Compute the height and position of each row of a diff at one width. `paint` draws the rows."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, pairwise

from console.diff.document import Note, Part
from console.diff.file_diff import NEW, OLD, FileDiff, SideIndex, Target
from console.diff.lines import DisplayLine, body_of, max_line_width
from console.diff.long_lines import LONG
from console.diff.readable_diff import DisplayedFile, DisplayOptions, display_file
from console.diff.sections import DiffLine, Divider, FileRows, Row, Section
from console.text import describe
from proxy.change.comments import PlacedComment
from proxy.change.text.diff import Hunk

_MIN_WIDTH = 8
_MOST_WRAPPED_LINES = 1024


@dataclass(frozen=True)
class Options:
    width: int
    split: bool = False
    # None means that every fold is open.
    unfolded: frozenset[tuple[FileDiff, int]] | None = frozenset()
    # The keys are paths.
    comments: Mapping[str, tuple[PlacedComment, ...]] = field(default_factory=dict)
    lens: DisplayOptions = field(default_factory=DisplayOptions)


class Layout:
    """The positions of a document's rows. A row has an `index`, and a screen line has a `y`."""

    def __init__(
        self, parts: Sequence[Part], options: Options, earlier: "Layout | None" = None
    ) -> None:
        """Measure the parts, reusing all that has not changed since the `earlier` layout."""
        self.parts, self.options = parts, options
        seen = earlier._displayed if earlier and earlier.options.lens == options.lens else {}
        self._displayed: dict[Part, DisplayedFile] = {
            part: seen.get(part) or display_file(options.lens, part)
            for part in parts
            if isinstance(part, FileDiff)
        }
        self.is_inexact = any(found.inexact for found in self._displayed.values())
        self.hidden = sum(found.hidden for found in self._displayed.values())
        self.files = [part for part in self._displayed_parts() if isinstance(part, FileDiff)]
        counts = list(accumulate((len(file.hunks) for file in self.files), initial=0))
        self.hunks, self._counts = counts[-1], counts
        self._hunks_before = dict(zip(self.files, counts, strict=False))
        longest = max((len(side) for file in self.files for side in file.own_lines), default=0)
        self.digits = max(len(str(longest)), 2)
        self.comment_indent = 2 * self.digits + 3
        self.comment_width = max(options.width - self.comment_indent - 3, _MIN_WIDTH)
        self._code_widths: dict[FileDiff, int] = {}
        # An `lru_cache` on a method would keep a replaced layout until a garbage collection.
        self._wrapped: dict[object, tuple[DisplayLine, Sequence[int]]] = {}
        self._shape = options.width, options.split, options.lens.exact, self.digits
        known = earlier._section_cache if earlier and earlier._shape == self._shape else {}
        self._section_keys = list(self._list_section_keys())
        self._sections = sections = [
            known.get(section_key) or self._section(section_key)
            for section_key in self._section_keys
        ]
        self._section_cache: dict[object, Section] = dict(
            zip(self._section_keys, sections, strict=True)
        )
        self._starts = list(accumulate((section.length for section in sections), initial=0))
        self._tops = list(accumulate((section.height for section in sections), initial=0))
        self.rows, self.height = self._starts[-1], self._tops[-1]
        placed = [pair for pair in zip(sections, self._tops, strict=False) if pair[0].hunk_tops]
        self.hunk_tops = [top + y for section, top in placed for y in section.hunk_tops]
        self.hunk_ends = [top + y for section, top in placed for y in section.hunk_ends]

    def at(self, y: int) -> tuple[Row, int]:
        """Return the row on screen line `y`, and the offset of that line within the row."""
        index = self.index_at(y)
        return self.row(index), y - self.top(index)

    def index_at(self, y: int) -> int:
        number = bisect_right(self._tops, y) - 1
        inside = bisect_right(self._sections[number].tops, y - self._tops[number]) - 1
        return self._starts[number] + inside

    def top(self, index: int) -> int:
        if (number := bisect_right(self._starts, index) - 1) == len(self._sections):
            return self.height
        return self._tops[number] + self._sections[number].tops[index - self._starts[number]]

    def row(self, index: int) -> Row:
        number = bisect_right(self._starts, index) - 1
        row = self._sections[number].row(index - self._starts[number])
        if isinstance(row, DiffLine | Divider) and row.hunk:
            file = row.file if isinstance(row, DiffLine) else row.fold[0]
            return row._replace(hunk=row.hunk + self._hunks_before[file])
        return row

    def section_rows(self, index: int) -> range:
        """Return the indexes of all rows in the same section as the row at `index`."""
        number = bisect_right(self._starts, index) - 1
        return range(self._starts[number], self._starts[number + 1])

    def target_at(self, index: int) -> Target | None:
        """Return the file that a row belongs to. A blank row belongs to the file above it."""
        number = bisect_right(self._starts, index) - 1
        above = (_target(self._section_keys[n]) for n in range(number, -1, -1))
        return next(filter(None, above), None) or next(
            filter(None, map(_target, self._section_keys)), None
        )

    def find(self, index: int, other: "Layout") -> int | None:
        """Return this layout's index for the row at `index` in `other`, or None if it is gone."""
        row, target = other.row(index), other.target_at(index)
        wanted = other._section_keys[bisect_right(other._starts, index) - 1]
        for section_key, section, start in zip(
            self._section_keys, self._sections, self._starts, strict=False
        ):
            here = _target(section_key)
            near = (
                here.path == target.path if here and target else not here and section_key == wanted
            )
            if (near or isinstance(row, PlacedComment)) and (at := section.find(row)) is not None:
                return start + at
        return None

    def hunk(self, number: int) -> tuple[FileDiff, Hunk]:
        file = self.files[bisect_right(self._counts, number - 1) - 1]
        return file, file.hunks[number - 1 - self._hunks_before[file]]

    def has(self, file: FileDiff) -> bool:
        return file in self._hunks_before

    def hunks_before(self, file: FileDiff) -> int:
        return self._hunks_before[file]

    def heading_above(self, y: int) -> str:
        """Return the nearest heading above screen line `y`, or "" if a heading starts there."""
        for number in range(min(bisect_right(self._tops, y), len(self._section_keys)) - 1, -1, -1):
            if isinstance(note := self._section_keys[number], Note) and note.heading:
                return note.text if self._tops[number] < y else ""
        return ""

    def is_split(self, file: FileDiff) -> bool:
        return self.options.split and all(file.lines)

    def gutter_width(self, file: FileDiff) -> int:
        """Return the width of the current-hunk marker and the line numbers."""
        numbers = 2 if all(file.lines) and not self.options.split else 1
        return 1 + numbers * (self.digits + 1)

    def code_width(self, file: FileDiff) -> int:
        """Return the width that is left for code after the gutter and the +/- sign."""
        if file not in self._code_widths:
            width = (self.options.width - 1) // 2 if self.is_split(file) else self.options.width
            self._code_widths[file] = max(width - self.gutter_width(file) - 2, _MIN_WIDTH)
        return self._code_widths[file]

    def note(self, note: Note) -> tuple[DisplayLine, Sequence[int]]:
        shown = DisplayLine(note.text)
        return shown, shown.breaks(self.note_width(note))

    def note_width(self, note: Note) -> int:
        return max(
            self.options.width - 3 - max(len(note.aside), 8 if note.heading else 0), _MIN_WIDTH
        )

    def comment(self, placed: PlacedComment) -> list[str]:
        return _comment_lines(placed, self.comment_width)

    def wrapped(
        self, file: FileDiff, side: SideIndex, number: int, changed: bool
    ) -> tuple[DisplayLine, Sequence[int]]:
        """Return a line as it is displayed, and the offsets at which it breaks."""
        if not (found := self._wrapped.get(key := (file, side, number, changed))):
            if len(self._wrapped) >= _MOST_WRAPPED_LINES:
                self._wrapped.clear()
            found = self._wrapped[key] = self._wrap(*key)
        return found

    def _wrap(
        self, file: FileDiff, side: SideIndex, number: int, changed: bool
    ) -> tuple[DisplayLine, Sequence[int]]:
        shown = None if self.options.lens.exact else file.abridged(side, number, changed)
        tag = file.tag(side, number) if changed else ""
        shown = shown or DisplayLine(body_of(file.lines[side][number]), tag)
        return shown, shown.breaks(self.code_width(file))

    def _displayed_parts(self) -> Iterator[Part]:
        for part in self.parts:
            yield from self._displayed[part].parts if isinstance(part, FileDiff) else (part,)

    def _list_section_keys(self) -> Iterator["_SectionKey"]:
        """Yield the key of each section, from top to bottom.

        A comment goes under its lines, or at the top of its file if no lines are shown for it.
        """
        comments, unfolded = self.options.comments, self.options.unfolded
        folds: dict[FileDiff, frozenset[int]] = {}
        for file, start in unfolded or ():
            folds[file] = folds.get(file, frozenset()) | {start}
        with_lines = {file.target for file in self.files if file.texts} if comments else set()
        yield from ((None, placed) for placed in comments.get("", ()))
        target, on_lines = None, tuple[PlacedComment, ...]()
        for part in self._displayed_parts():
            if part.target and part.target is not target:
                target, on_lines = part.target, ()
                if here := comments.get(target.path):
                    on_lines = tuple(p for p in here if p.first and target in with_lines)
                    rest = [(target, placed) for placed in here if placed not in on_lines]
                    if isinstance(part, Note) and part.heading:
                        yield part
                        yield from rest
                        continue
                    yield from rest
            if isinstance(part, Note):
                yield part
            else:
                opened = None if unfolded is None else folds.get(part, ())
                yield part, opened, on_lines if part.texts else ()

    def _section(self, section_key: "_SectionKey") -> Section:
        if isinstance(section_key, Note):
            return Section([(section_key,)], self._height)
        if len(section_key) == 2:
            return Section([(section_key[1],)], self._height)
        file, opened, comments = section_key
        return Section(FileRows(file, self.is_split(file), opened, comments), self._height)

    def _height(self, row: Row) -> int:
        if isinstance(row, DiffLine):
            old = 1 if row.old is None or not row.changed else self._line_height(row, OLD, row.old)
            return max(old, 1 if row.new is None else self._line_height(row, NEW, row.new))
        if isinstance(row, PlacedComment):
            return len(self.comment(row))
        return len(self.note(row)[1]) if isinstance(row, Note) else 1

    def _line_height(self, row: DiffLine, side: SideIndex, number: int) -> int:
        line = row.file.lines[side][number]
        # Skip wrapping for lines that clearly fit, because there may be a million lines.
        room = self.code_width(row.file) - (len(" CRLF") if row.file.tags_endings else 0)
        if len(line) <= LONG and line.endswith(b"\n") and max_line_width(line) <= room:
            return 1
        return len(self.wrapped(row.file, side, number, row.changed)[1])


# A section's key holds all that the section depends on, apart from the layout's `_shape`.
_SectionKey = (
    Note
    | tuple[Target | None, PlacedComment]
    | tuple[FileDiff, frozenset[int] | tuple[()] | None, tuple[PlacedComment, ...]]
)


def _target(section_key: _SectionKey) -> Target | None:
    about = section_key if isinstance(section_key, Note) else section_key[0]
    return about.target if isinstance(about, Note | FileDiff) else about


@lru_cache(1024)
def _comment_lines(placed: PlacedComment, width: int) -> list[str]:
    """Return a line that says what the comment is about, followed by its wrapped text."""
    about = placed.lines if placed.first else "the file" if placed.path else "all of it"
    lines = [f"On {about}" + (", changed since" if placed.outdated else "")]
    if placed.reverted:
        name = describe.short_path(placed.path, placed.comment.root)
        lines = [f"Reverted: {name}" + (f", {about}" if placed.first else "")]
    for shown in map(DisplayLine, placed.comment.text.split("\n")):
        cuts = pairwise([*shown.breaks(width), len(shown.text)])
        lines += [shown.text[start:stop] for start, stop in cuts]
    return lines
