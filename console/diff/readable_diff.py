"""Replace a file's exact diff with a more readable one, and add notes on what that hides."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from console.diff.document import Note, Part
from console.diff.file_diff import NEW, FileDiff, SideIndex
from console.diff.substitute_views import Origins, substitute_view
from console.diff.whitespace import without_whitespace
from console.look import keys
from proxy.change.text.diff import Diff


class DisplayOptions(NamedTuple):
    """The options that choose between a readable diff and the exact one."""

    exact: bool = False  # This turns off substitute views, and shows long lines in full.
    hides_whitespace: bool = False


class DisplayedFile(NamedTuple):
    """The notes and the diff that are displayed for one file."""

    parts: tuple[Part, ...]
    inexact: bool = False  # This is True if the exact view would show more.
    hidden: int = 0  # This many hidden lines change only in whitespace.


class DerivedDiff(FileDiff):
    """A diff of lines derived from a file. It has the file's line numbers, but is not exact."""

    def __init__(self, source: FileDiff, path: str, diff: Diff, origins: Sequence[Origins]) -> None:
        """For each side, `origins` maps each line of `diff` to a line of `source`."""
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


def display_file(lens: DisplayOptions, file: FileDiff) -> DisplayedFile:
    """Return what to display for a file under the display options `lens`."""
    notes, shown, hidden = list[tuple[str, str]](), file, 0
    if not lens.exact and (found := substitute_view(file.path, file.diff)):
        notes += found.remarks
        if found.diff:
            shown = DerivedDiff(file, found.name, found.diff, found.origins)
            advice = f"Press {keys.named('toggle_exact')} for the exact bytes."
            notes[0] = f"{notes[0][0]} {advice}", notes[0][1]
    inexact = shown is not file or (not lens.exact and shown.has_long_lines)
    if lens.hides_whitespace and (rest := without_whitespace(shown.diff)):
        origins = rest.origins, range(len(shown.lines[NEW]))
        shown, hidden = DerivedDiff(shown, shown.path, rest.diff, origins), rest.hidden
        if not shown.hunks:
            notes.append(("Only whitespace changes.", "muted"))
    remarks = (Note(text, colour, target=file.target) for text, colour in notes)
    diffs = [shown] if shown.hunks else []
    return DisplayedFile((*remarks, *diffs), inexact, hidden)
