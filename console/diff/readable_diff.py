"""A file's diff in the form that is easiest to read, with all that this leaves out made known."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from console.diff.document import Note, Part
from console.diff.file_diff import NEW, FileDiff, SideIndex
from console.diff.substitute_views import Origins, stand_in
from console.diff.whitespace import without_whitespace
from console.look import keys
from proxy.change.text.diff import Diff


class ReadableDiffs(NamedTuple):
    exact: bool = False  # no stand-ins, and long lines in full
    hides_whitespace: bool = False


class Seen(NamedTuple):
    """What stands in a file's place."""

    parts: tuple[Part, ...]
    inexact: bool = False  # whether the exact lens would show more
    hidden: int = 0  # lines that change only in whitespace


class Derived(FileDiff):
    """Other lines than the file's own. They bear its numbers, but none can be left out."""

    def __init__(self, source: FileDiff, path: str, diff: Diff, origins: Sequence[Origins]) -> None:
        """`origins` say, for each side, which of the source's lines each line stands for."""
        super().__init__(path, diff, source.target, source.texts)
        self.own_lines = source.own_lines
        self._source, self._origins = source, origins

    @property
    def is_exact(self) -> bool:
        return False

    def number(self, side: SideIndex, index: int) -> int | None:
        origin = self._origins[side][index]
        return None if origin is None else self._source.number(side, origin)

    def index(self, side: SideIndex, number: int) -> int:
        numbered, wanted = self._numbered[side], self._source.index(side, number)
        above = bisect_right(numbered, wanted, key=lambda pair: pair[0])
        return numbered[max(above - 1, 0)][1] if numbered else 0

    @cached_property
    def _numbered(self) -> list[list[tuple[int, int]]]:
        return [[(o, n) for n, o in enumerate(side) if o is not None] for side in self._origins]


def seen_through(lens: ReadableDiffs, file: FileDiff) -> Seen:
    notes, shown, hidden = list[tuple[str, str]](), file, 0
    if not lens.exact and (found := stand_in(file.path, file.diff)):
        notes += found.remarks
        if found.diff:
            shown = Derived(file, found.name, found.diff, found.origins)
            advice = f"Press {keys.named('toggle_exact')} for the exact bytes."
            notes[0] = f"{notes[0][0]} {advice}", notes[0][1]
    inexact = shown is not file or (not lens.exact and shown.has_long_lines)
    if lens.hides_whitespace and (rest := without_whitespace(shown.diff)):
        origins = rest.origins, range(len(shown.lines[NEW]))
        shown, hidden = Derived(shown, shown.path, rest.diff, origins), rest.hidden
        notes += [("Only whitespace changes.", "muted")] * (not shown.hunks)
    remarks = (Note(text, colour, target=file.target) for text, colour in notes)
    return Seen((*remarks, *[shown] * bool(shown.hunks)), inexact, hidden)
