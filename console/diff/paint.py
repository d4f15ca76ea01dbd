"""Draw one screen line of a laid-out diff as styled text."""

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

BOX_WIDTH = 26  # A click within this many cells of a divider's right end toggles the hunk.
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
    current: int = 0  # Keys act on this hunk.
    left_out: Collection[int] = ()
    choosable: bool = False
    # These lines were drawn before their syntax colours were ready.
    uncoloured: set[tuple[Syntax, int]] = field(default_factory=set)
    # `left_out` lists the hunks that this choice leaves out entirely.
    choice: Choice = field(default_factory=dict)
    cursor: Cursor | None = None
    omitted: str = "left out"
    search: Search | None = None
    on_match: bool = False  # This is True if the line to draw has the current search match.

    def line(self, y: int) -> list[Segment]:
        row, line_in_row = self.layout.at(y)
        segments = self._row(row, line_in_row)
        if not self.cursor or (index := self.layout.index_at(y)) not in self.cursor.rows:
            return segments
        sign = "▸" if index == self.cursor.row and not line_in_row else "┃"
        background, margin = self.palette.selection, 2 * self.layout.digits + 3
        if isinstance(row, DiffLine):
            margin = self.layout.gutter_width(row.file)
        elif isinstance(row, Note):
            margin = self.layout.options.width
        _, gutter, rest = Segment.divide(segments, [1, margin, self.layout.options.width + 1])
        gutter_style = (
            Style(color=self.palette.text, bgcolor=background)
            if isinstance(row, DiffLine)
            else None
        )
        gutter = list(
            Segment.apply_style(gutter, post_style=gutter_style or Style(bgcolor=background))
        )
        return [Segment(sign, style(self.palette.accent, background, True)), *gutter, *rest]

    def _row(self, row: Row, line_in_row: int) -> list[Segment]:
        if isinstance(row, Note):
            return list(self._note(row, line_in_row))
        if isinstance(row, PlacedComment):
            return self._comment(row, line_in_row)
        if isinstance(row, Divider):
            return list(self._divider(row))
        if not self.layout.is_split(row.file):
            side = OLD if row.new is None else NEW
            numbers = [row.number(side) for side in (OLD, NEW) if row.file.lines[side]]
            return self._line_with_gutter(
                row, side, numbers, line_in_row, self.layout.options.width
            )
        width = (self.layout.options.width - 1) // 2
        return [
            *self._line_with_gutter(row, OLD, [row.number(OLD)], line_in_row, width),
            Segment("│", style(self.palette.border, self.palette.background)),
            *self._line_with_gutter(
                row, NEW, [row.number(NEW)], line_in_row, self.layout.options.width - 1 - width
            ),
        ]

    def _note(self, note: Note, line_in_row: int) -> Iterator[Segment]:
        palette, (shown, breaks) = self.palette, self.layout.note(note)
        background = palette.surface if note.heading else palette.background
        hang = shown.hang(self.layout.note_width(note)) if line_in_row else 0
        indent = " " * (1 + hang)
        text = shown.text[slice(*_wrapped_span(breaks, line_in_row))]
        aside = "" if line_in_row else f"{note.aside} "
        colour = getattr(palette, note.colour)
        if note.heading and note.target and self._is_left_out(note.target):
            colour, aside = palette.faint, aside and f"{self.omitted} "
        text_style, room = (
            style(colour, background, note.heading),
            self.layout.options.width - len(indent),
        )
        yield Segment(indent, text_style)
        yield from self._highlight_matches(
            [Segment(text, text_style)], shown.text, breaks[line_in_row]
        )
        yield Segment(aside.rjust(room - cell_len(text)), style(palette.muted, background))

    def _comment(self, placed: PlacedComment, line_in_row: int) -> list[Segment]:
        palette, layout, comment = self.palette, self.layout, placed.comment
        sent = comment.sent and not comment.waiting
        foreground, background = palette.muted if sent else palette.amber, palette.surface
        text, room = layout.comment(placed)[line_in_row], layout.comment_width
        text_style = (
            style(palette.muted if sent else palette.text, background)
            if line_in_row
            else style(foreground, background)
        )
        aside = "" if line_in_row else f"{comment.state} "
        text = set_cell_size(text, max(room + 1 - len(aside), 0))
        return Segment.adjust_line_length(
            [
                Segment(" " * layout.comment_indent, style(foreground, palette.background)),
                Segment("▌ ", style(foreground, background)),
                *self._highlight_matches([Segment(text, text_style)], text, 0),
                Segment(aside, style(palette.muted, background)),
            ],
            layout.options.width,
            style(foreground, background),
        )

    def _divider(self, divider: Divider) -> Iterator[Segment]:
        palette, layout, hunk = self.palette, self.layout, divider.hunk
        current, out = self._is_current(hunk), hunk in self.left_out
        background = palette.selection if current else palette.surface
        folded = f"⋯ {count(divider.hidden, 'unchanged line')}" if divider.hidden else ""
        file, label = divider.fold[0], ""
        if hunk and len(file.hunks) > 1:
            label = f"hunk {hunk - layout.hunks_before(file)} of {len(file.hunks)} "
        if (label or out) and self.choosable and file.is_exact:
            label = (
                f"{self.omitted} [ ] {label}" if out else f"[{self._checkbox_mark(hunk)}] {label}"
            )
        text = " " * (layout.digits + 1) + folded
        room = layout.options.width - 1 - len(label) - len(text)
        colour = palette.amber if out else palette.accent if current else palette.muted
        yield Segment("▎" if current else " ", style(palette.accent, background))
        yield Segment(text, style(palette.muted, background))
        yield Segment(_folded_heading(divider, room), style(palette.muted, background, italic=True))
        yield Segment(label, style(colour, background, current))

    def _line_with_gutter(
        self,
        row: DiffLine,
        side: SideIndex,
        numbers: Sequence[int | None],
        line_in_row: int,
        width: int,
    ) -> list[Segment]:
        """Draw a line with its gutter: a whole unified row, or one side of a split row."""
        palette, number = self.palette, row.old if side == OLD else row.new
        if number is None:
            return [Segment(" " * width, style(palette.faint, palette.surface))]
        out = row.changed and (
            row.hunk in self.left_out or self._is_line_left_out(row.file, side, number)
        )
        sign, foreground, background, word_background = (
            " ",
            palette.faint,
            palette.background,
            palette.background,
        )
        if row.changed:
            # If a change is left out, a removed line stays (=) and a new line is not added (✗).
            sign = ("=✗" if out else "−+")[side]
        if row.changed and not out:
            foreground, background, word_background = (
                (palette.red, palette.removed_row, palette.removed_word),
                (palette.green, palette.added_row, palette.added_word),
            )[side]
        # An unchanged line is the same on both sides, so both use the new side's cached result.
        side, number = (side, number) if row.changed or row.new is None else (NEW, row.new)
        shown, breaks = self.layout.wrapped(row.file, side, number, row.changed)
        if line_in_row:
            numbers, sign = [None] * len(numbers), "↪" if line_in_row < len(breaks) else " "
        gutter = "".join(f"{'' if n is None else n + 1:>{self.layout.digits}} " for n in numbers)
        bar = "▎" if self._is_current(row.hunk) else " "
        segments = [
            Segment(bar, style(palette.accent, background)),
            Segment(gutter, style(foreground, background)),
            Segment(f"{sign} ", style(foreground, background, row.changed and not line_in_row)),
        ]
        if 0 < line_in_row < len(breaks):
            hang = shown.hang(self.layout.code_width(row.file))
            segments.append(Segment(" " * hang, style(foreground, background)))
        if line_in_row < len(breaks):
            if (colours := row.file.syntax[side].spans(number)) is None:
                self.uncoloured.add((row.file.syntax[side], number))
            words, ending = row.file.emphasis(side, number) if row.changed else (None, False)
            code = []
            for piece in shown.pieces(
                *_wrapped_span(breaks, line_in_row), colours or [], words, ending
            ):
                if out:
                    text_style = style(palette.faint, background, strike=side == NEW)
                elif piece.colour == "symbol":
                    text_style = style(palette.background, palette.amber, True)
                else:
                    text_style = style(
                        getattr(palette, piece.colour),
                        word_background if piece.emphasised else background,
                    )
                code.append(Segment(piece.text, text_style))
            segments += self._highlight_matches(code, shown.searchable, breaks[line_in_row])
        return Segment.adjust_line_length(segments, width, style(foreground, background))

    def _highlight_matches(self, segments: list[Segment], text: str, start: int) -> list[Segment]:
        if not self.search:
            return segments
        background = self.palette.amber if self.on_match else self.palette.accent
        text_style = style(self.palette.background, background, self.on_match) + Style(
            underline=True
        )
        return self.search.highlight_matches(segments, text, start, text_style)

    def _is_current(self, hunk: int) -> bool:
        return self.layout.hunks > 1 and hunk == self.current and not self.cursor

    def _is_left_out(self, target: Target) -> bool:
        return target.path in self.choice and self.choice[target.path].lines is None

    def _checkbox_mark(self, number: int) -> str:
        """Return the mark for a hunk's checkbox: ✓ if it is all included, or ~ if only partly."""
        file, hunk = self.layout.hunk(number)
        is_touched = file.target and file.target.path in self.choice
        lines = ((side, n) for block in hunk.blocks for side in (OLD, NEW) for n in block[side])
        return (
            "~"
            if is_touched and any(self._is_line_left_out(file, *line) for line in lines)
            else "✓"
        )

    def _is_line_left_out(self, file: FileDiff, side: SideIndex, index: int) -> bool:
        target = file.target
        out = self.choice.get(target.path) if target and file.texts == target.texts else None
        return bool(out and out.lines and file.number(side, index) in out.lines[side])


def _folded_heading(divider: Divider, width: int) -> str:
    """Return the first line of the function around a hunk, if that line is folded away."""
    (file, start), heading = divider.fold, Text()
    number = file.enclosing(divider.changes_at) if divider.hunk and divider.hidden else None
    if number is not None and number < start + divider.hidden and width > _SHORTEST_HEADING:
        heading.append(f"  {visible(body_of(file.lines[OLD][number][:200]).strip())}")
        heading.truncate(width - 2, overflow="ellipsis")
    return set_cell_size(heading.plain, max(width, 0))


def _wrapped_span(breaks: Sequence[int], line_in_row: int) -> tuple[int, int]:
    return breaks[line_in_row], breaks[line_in_row + 1] if line_in_row + 1 < len(
        breaks
    ) else sys.maxsize
