"""Drawing one screen line of a layout."""

import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from console.diff.cursor import Cursor
from console.diff.document import Note
from console.diff.file_diff import NEW, OLD, FileDiff, SideIndex, Target
from console.diff.layout import Layout
from console.diff.lines import body_of
from console.diff.search import Search
from console.diff.sections import DiffLine, Divider, Row
from console.diff.syntax import Syntax
from console.look.palette import Palette
from console.text.escape import visible
from proxy.change.comments import PlacedComment
from proxy.review.partial_approval import Choice
from proxy.util.units import count

BOX_WIDTH = 26  # of the end of a divider, where a click toggles the hunk
_SHORTEST_HEADING = 14


@lru_cache(1024)
def style(
    colour: str, background: str, bold: bool = False, strike: bool = False, italic: bool = False
) -> Style:
    return Style(color=colour, bgcolor=background, bold=bold, strike=strike, italic=italic)


@dataclass
class Painter:
    layout: Layout
    palette: Palette
    current: int = 0  # the hunk that keys act on
    left_out: Collection[int] = ()
    choosable: bool = False
    uncoloured: set[tuple[Syntax, int]] = field(default_factory=set)  # drawn without syntax colour
    choice: Choice = field(default_factory=dict)  # `left_out` has the hunks that it covers
    cursor: Cursor | None = None
    omitted: str = "left out"
    search: Search | None = None
    on_match: bool = False  # whether the line to draw has the current match

    def line(self, y: int) -> list[Segment]:
        row, part = self.layout.at(y)
        segments = self._row(row, part)
        if not self.cursor or (index := self.layout.index_at(y)) not in self.cursor.rows:
            return segments
        sign = "▸" if index == self.cursor.row and not part else "┃"
        ground, margin = self.palette.selection, 2 * self.layout.digits + 3
        if isinstance(row, DiffLine):
            margin = self.layout.gutter_width(row.file)
        elif isinstance(row, Note):
            margin = self.layout.options.width
        _, gutter, rest = Segment.divide(segments, [1, margin, self.layout.options.width + 1])
        lit = Style(color=self.palette.text, bgcolor=ground) if isinstance(row, DiffLine) else None
        gutter = list(Segment.apply_style(gutter, post_style=lit or Style(bgcolor=ground)))
        return [Segment(sign, style(self.palette.accent, ground, True)), *gutter, *rest]

    def _row(self, row: Row, part: int) -> list[Segment]:
        if isinstance(row, Note):
            return list(self._note(row, part))
        if isinstance(row, PlacedComment):
            return self._comment(row, part)
        if isinstance(row, Divider):
            return list(self._divider(row))
        if not self.layout.is_split(row.file):
            side = OLD if row.new is None else NEW
            numbers = [row.number(side) for side in (OLD, NEW) if row.file.lines[side]]
            return self._half(row, side, numbers, part, self.layout.options.width)
        width = (self.layout.options.width - 1) // 2
        return [
            *self._half(row, OLD, [row.number(OLD)], part, width),
            Segment("│", style(self.palette.border, self.palette.background)),
            *self._half(row, NEW, [row.number(NEW)], part, self.layout.options.width - 1 - width),
        ]

    def _note(self, note: Note, part: int) -> Iterator[Segment]:
        palette, (shown, breaks) = self.palette, self.layout.note(note)
        ground = palette.surface if note.heading else palette.background
        indent = " " * (1 + shown.hang(self.layout.note_width(note)) * bool(part))
        text = shown.text[slice(*_cut(breaks, part))]
        aside = "" if part else f"{note.aside} "
        colour = getattr(palette, note.colour)
        if note.heading and note.target and self._is_left_out(note.target):
            colour, aside = palette.faint, aside and f"{self.omitted} "
        look, room = style(colour, ground, note.heading), self.layout.options.width - len(indent)
        yield Segment(indent, look)
        yield from self._lit([Segment(text, look)], shown.text, breaks[part])
        yield Segment(aside.rjust(room - cell_len(text)), style(palette.muted, ground))

    def _comment(self, placed: PlacedComment, part: int) -> list[Segment]:
        palette, layout, sent = self.palette, self.layout, placed.comment.sent
        ink, ground = palette.muted if sent else palette.amber, palette.surface
        text, room = layout.comment(placed)[part], layout.comment_width
        look = (
            style(palette.muted if sent else palette.text, ground) if part else style(ink, ground)
        )
        aside = "" if part else "sent " if sent else "not sent yet "
        text = set_cell_size(text, max(room + 1 - len(aside), 0))
        return Segment.adjust_line_length(
            [
                Segment(" " * layout.comment_indent, style(ink, palette.background)),
                Segment("▌ ", style(ink, ground)),
                *self._lit([Segment(text, look)], text, 0),
                Segment(aside, style(palette.muted, ground)),
            ],
            layout.options.width,
            style(ink, ground),
        )

    def _divider(self, divider: Divider) -> Iterator[Segment]:
        palette, layout, hunk = self.palette, self.layout, divider.hunk
        current, out = self._is_current(hunk), hunk in self.left_out
        ground = palette.selection if current else palette.surface
        folded = f"⋯ {count(divider.hidden, 'unchanged line')}" if divider.hidden else ""
        file, label = divider.fold[0], ""
        if hunk and len(file.hunks) > 1:
            label = f"hunk {hunk - layout.hunks_before(file)} of {len(file.hunks)} "
        if (label or out) and self.choosable and file.is_exact:
            label = f"{self.omitted} [ ] {label}" if out else f"[{self._tick(hunk)}] {label}"
        text = " " * (layout.digits + 1) + folded
        room = layout.options.width - 1 - len(label) - len(text)
        colour = palette.amber if out else palette.accent if current else palette.muted
        yield Segment("▎" if current else " ", style(palette.accent, ground))
        yield Segment(text, style(palette.muted, ground))
        yield Segment(_folded_heading(divider, room), style(palette.muted, ground, italic=True))
        yield Segment(label, style(colour, ground, current))

    def _half(
        self, row: DiffLine, side: SideIndex, numbers: Sequence[int | None], part: int, width: int
    ) -> list[Segment]:
        """A line with its gutter: all of a unified row, or one side of a split one."""
        palette, number = self.palette, row.old if side == OLD else row.new
        if number is None:
            return [Segment(" " * width, style(palette.faint, palette.surface))]
        out = row.changed and (row.hunk in self.left_out or self._is_out(row.file, side, number))
        sign, ink, ground, strong = " ", palette.faint, palette.background, palette.background
        if row.changed:
            sign = ("=✗" if out else "−+")[side]  # left out, a line stays or is not added
        if row.changed and not out:
            ink, ground, strong = (
                (palette.red, palette.removed_row, palette.removed_word),
                (palette.green, palette.added_row, palette.added_word),
            )[side]
        # An unchanged line is the same on both sides, so one side's work serves both.
        side, number = (side, number) if row.changed or row.new is None else (NEW, row.new)
        shown, breaks = self.layout.wrapped(row.file, side, number, row.changed)
        if part:
            numbers, sign = [None] * len(numbers), "↪" if part < len(breaks) else " "
        gutter = "".join(f"{'' if n is None else n + 1:>{self.layout.digits}} " for n in numbers)
        bar = "▎" if self._is_current(row.hunk) else " "
        segments = [
            Segment(bar, style(palette.accent, ground)),
            Segment(gutter, style(ink, ground)),
            Segment(f"{sign} ", style(ink, ground, row.changed and not part)),
        ]
        if 0 < part < len(breaks):
            hang = shown.hang(self.layout.code_widths[row.file])
            segments.append(Segment(" " * hang, style(ink, ground)))
        if part < len(breaks):
            if (colours := row.file.syntax[side].spans(number)) is None:
                self.uncoloured.add((row.file.syntax[side], number))
            words, ending = row.file.emphasis(side, number) if row.changed else (None, False)
            code = []
            for piece in shown.pieces(*_cut(breaks, part), colours or [], words, ending):
                if out:
                    look = style(palette.faint, ground, strike=side == NEW)
                elif piece.colour == "symbol":
                    look = style(palette.background, palette.amber, True)
                else:
                    look = style(
                        getattr(palette, piece.colour), strong if piece.emphasised else ground
                    )
                code.append(Segment(piece.text, look))
            segments += self._lit(code, shown.searchable, breaks[part])
        return Segment.adjust_line_length(segments, width, style(ink, ground))

    def _lit(self, segments: list[Segment], text: str, start: int) -> list[Segment]:
        if not self.search:
            return segments
        ground = self.palette.amber if self.on_match else self.palette.accent
        look = style(self.palette.background, ground, self.on_match) + Style(underline=True)
        return self.search.lit(segments, text, start, look)

    def _is_current(self, hunk: int) -> bool:
        return self.layout.hunks > 1 and hunk == self.current and not self.cursor

    def _is_left_out(self, target: Target) -> bool:
        return target.path in self.choice and self.choice[target.path].lines is None

    def _tick(self, number: int) -> str:
        """For the box of a hunk that is taken, whole or in part."""
        file, hunk = self.layout.hunk(number)
        is_touched = file.target and file.target.path in self.choice
        lines = ((side, n) for block in hunk.blocks for side in (OLD, NEW) for n in block[side])
        return "~" if is_touched and any(self._is_out(file, *line) for line in lines) else "✓"

    def _is_out(self, file: FileDiff, side: SideIndex, index: int) -> bool:
        target = file.target
        out = self.choice.get(target.path) if target and file.texts == target.texts else None
        return bool(out and out.lines and file.number(side, index) in out.lines[side])


def _folded_heading(divider: Divider, width: int) -> str:
    """Names the function that a hunk is in, where the line that opens it is not on show."""
    (file, start), heading = divider.fold, Text()
    number = file.enclosing(divider.changes_at) if divider.hunk and divider.hidden else None
    if number is not None and number < start + divider.hidden and width > _SHORTEST_HEADING:
        heading.append(f"  {visible(body_of(file.lines[OLD][number][:200]).strip())}")
        heading.truncate(width - 2, overflow="ellipsis")
    return set_cell_size(heading.plain, max(width, 0))


def _cut(breaks: Sequence[int], part: int) -> tuple[int, int]:
    return breaks[part], breaks[part + 1] if part + 1 < len(breaks) else sys.maxsize
