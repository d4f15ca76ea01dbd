"""A document's rows at one width. Only their heights are worked out here; `paint` draws them."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, pairwise

from console.diff.document import Note, Part
from console.diff.file_diff import NEW, OLD, FileDiff, SideIndex, Target
from console.diff.lines import Shown, body_of, widest
from console.diff.long_lines import LONG
from console.diff.readable_diff import ReadableDiffs, Seen, seen_through
from console.diff.sections import DiffLine, Divider, FileRows, Row, Section
from proxy.change.comments import PlacedComment
from proxy.change.text.diff import Hunk

_NARROWEST = 8


@dataclass(frozen=True)
class Options:
    width: int
    split: bool = False
    unfolded: frozenset[tuple[FileDiff, int]] | None = frozenset()  # None: all
    comments: Mapping[str, tuple[PlacedComment, ...]] = field(default_factory=dict)  # by path
    lens: ReadableDiffs = field(default_factory=ReadableDiffs)


class Layout:
    """Where each row of a document is. Rows have an index, and screen lines a `y`."""

    def __init__(
        self, parts: Sequence[Part], options: Options, earlier: "Layout | None" = None
    ) -> None:
        """What has not changed since the `earlier` layout is not measured again."""
        self.parts, self.options = parts, options
        seen = earlier._seen if earlier and earlier.options.lens == options.lens else {}
        self._seen: dict[Part, Seen] = {
            part: seen.get(part) or seen_through(options.lens, part)
            for part in parts
            if isinstance(part, FileDiff)
        }
        self.is_inexact = any(found.inexact for found in self._seen.values())
        self.hidden = sum(found.hidden for found in self._seen.values())
        self.files = [part for part in self._shown() if isinstance(part, FileDiff)]
        counts = list(accumulate((len(file.hunks) for file in self.files), initial=0))
        self.hunks, self._counts = counts[-1], counts
        self._hunks_before = dict(zip(self.files, counts, strict=False))
        longest = max((len(side) for file in self.files for side in file.own_lines), default=0)
        self.digits = max(len(str(longest)), 2)
        self.comment_indent = 2 * self.digits + 3
        self.comment_width = max(options.width - self.comment_indent - 3, _NARROWEST)
        self.code_widths = {file: self._code_width(file) for file in self.files}
        self.wrapped = lru_cache(1024)(self._wrap)
        self._shape = options.width, options.split, options.lens.exact, self.digits
        known = earlier._known if earlier and earlier._shape == self._shape else {}
        self._recipes = list(self._arranged())
        self._known: dict[object, Section] = {
            recipe: known.get(recipe) or self._section(recipe) for recipe in self._recipes
        }
        self._sections = sections = [self._known[recipe] for recipe in self._recipes]
        self._starts = list(accumulate((section.length for section in sections), initial=0))
        self._tops = list(accumulate((section.height for section in sections), initial=0))
        self.rows, self.height = self._starts[-1], self._tops[-1]
        placed = [pair for pair in zip(sections, self._tops, strict=False) if pair[0].hunk_tops]
        self.hunk_tops = [top + y for section, top in placed for y in section.hunk_tops]
        self.hunk_ends = [top + y for section, top in placed for y in section.hunk_ends]

    def at(self, y: int) -> tuple[Row, int]:
        """The row on a screen line, and which of its own lines that is."""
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
        """The rows of the part that this one is in."""
        number = bisect_right(self._starts, index) - 1
        return range(self._starts[number], self._starts[number + 1])

    def target_at(self, index: int) -> Target | None:
        """The file that a row belongs to. A gap goes with the one above it."""
        number = bisect_right(self._starts, index) - 1
        above = (_target(self._recipes[n]) for n in range(number, -1, -1))
        return next(filter(None, above), None) or next(
            filter(None, map(_target, self._recipes)), None
        )

    def find(self, index: int, other: "Layout") -> int | None:
        """Where a row of another layout is in this one."""
        row, target = other.row(index), other.target_at(index)
        wanted = other._recipes[bisect_right(other._starts, index) - 1]
        for recipe, section, start in zip(
            self._recipes, self._sections, self._starts, strict=False
        ):
            here = _target(recipe)
            near = here.path == target.path if here and target else not here and recipe == wanted
            if (near or isinstance(row, PlacedComment)) and (at := section.find(row)) is not None:
                return start + at
        return None

    def hunk(self, number: int) -> tuple[FileDiff, Hunk]:
        file = self.files[bisect_right(self._counts, number - 1) - 1]
        return file, file.hunks[number - 1 - self._hunks_before[file]]

    def hunks_before(self, file: FileDiff) -> int:
        return self._hunks_before[file]

    def heading_above(self, y: int) -> str:
        """What a screen line belongs to, unless it is a heading itself."""
        for number in range(min(bisect_right(self._tops, y), len(self._recipes)) - 1, -1, -1):
            if isinstance(note := self._recipes[number], Note) and note.heading:
                return note.text if self._tops[number] < y else ""
        return ""

    def is_split(self, file: FileDiff) -> bool:
        return self.options.split and all(file.lines)

    def gutter_width(self, file: FileDiff) -> int:
        """Of a bar and the line numbers."""
        numbers = 2 if all(file.lines) and not self.options.split else 1
        return 1 + numbers * (self.digits + 1)

    def _code_width(self, file: FileDiff) -> int:
        """What the gutter and the sign leave."""
        width = (self.options.width - 1) // 2 if self.is_split(file) else self.options.width
        return max(width - self.gutter_width(file) - 2, _NARROWEST)

    def note(self, note: Note) -> tuple[Shown, Sequence[int]]:
        shown = Shown(note.text)
        return shown, shown.breaks(self.note_width(note))

    def note_width(self, note: Note) -> int:
        return max(self.options.width - 3 - max(len(note.aside), 8 * note.heading), _NARROWEST)

    def comment(self, placed: PlacedComment) -> list[str]:
        return _comment_lines(placed, self.comment_width)

    def _wrap(
        self, file: FileDiff, side: SideIndex, number: int, changed: bool
    ) -> tuple[Shown, Sequence[int]]:
        shown = None if self.options.lens.exact else file.abridged(side, number, changed)
        tag = file.tag(side, number) if changed else ""
        shown = shown or Shown(body_of(file.lines[side][number]), tag)
        return shown, shown.breaks(self.code_widths[file])

    def _shown(self) -> Iterator[Part]:
        for part in self.parts:
            yield from self._seen[part].parts if isinstance(part, FileDiff) else (part,)

    def _arranged(self) -> Iterator["_Recipe"]:
        """Comments stand under their lines. Those that have none on show head their file."""
        comments, unfolded = self.options.comments, self.options.unfolded
        folds: dict[FileDiff, frozenset[int]] = {}
        for file, start in unfolded or ():
            folds[file] = folds.get(file, frozenset()) | {start}
        with_lines = {file.target for file in self.files if file.texts} if comments else set()
        yield from ((None, placed) for placed in comments.get("", ()))
        target, on_lines = None, tuple[PlacedComment, ...]()
        for part in self._shown():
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

    def _section(self, recipe: "_Recipe") -> Section:
        if isinstance(recipe, Note):
            return Section([(recipe,)], self._height)
        if len(recipe) == 2:
            return Section([(recipe[1],)], self._height)
        file, opened, comments = recipe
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
        # Most lines plainly fit, and there may be a million of them.
        room = self.code_widths[row.file] - len(" CRLF") * row.file.tags_endings
        if len(line) <= LONG and line.endswith(b"\n") and widest(line) <= room:
            return 1
        return len(self.wrapped(row.file, side, number, row.changed)[1])


# All that a section depends on, apart from the layout's shape.
_Recipe = (
    Note
    | tuple[Target | None, PlacedComment]
    | tuple[FileDiff, frozenset[int] | tuple[()] | None, tuple[PlacedComment, ...]]
)


def _target(recipe: _Recipe) -> Target | None:
    about = recipe if isinstance(recipe, Note) else recipe[0]
    return about.target if isinstance(about, Note | FileDiff) else about


@lru_cache(1024)
def _comment_lines(placed: PlacedComment, width: int) -> list[str]:
    """What it is about, and then its text."""
    about = placed.lines if placed.first else "the file" if placed.path else "all of it"
    lines = [f"On {about}" + ", changed since" * placed.outdated]
    for shown in map(Shown, placed.comment.text.split("\n")):
        cuts = pairwise([*shown.breaks(width), len(shown.text)])
        lines += [shown.text[start:stop] for start, stop in cuts]
    return lines
