"""Hold one file's diff, with the line numbers, colours and changed words needed to draw it."""

import codecs
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

from console.diff.lines import DisplayLine, body_of
from console.diff.long_lines import LONG, AbridgedLine, changed_parts
from console.diff.syntax import Syntax
from console.diff.word_diff import Ranges, changed_words
from proxy.change.nodes import File
from proxy.change.plans import Put, Step
from proxy.change.text.diff import Diff, Side
from proxy.change.text.line_selection import paired_lines
from proxy.change.viewed import fingerprint
from proxy.disk.files import read

SideIndex = Literal[0, 1]
OLD: SideIndex = 0
NEW: SideIndex = 1

_DEFINITION = re.compile(
    rb"[A-Za-z_$]|\s+(\w+ )*(def|class|function|fn|func|fun|impl|public|private|protected) "
)
_LOOK_BACK = 500


Texts = tuple[File | None, File | None]


@dataclass(eq=False)
class Target:
    """A listed path, and the change's steps at that path. Choices and comments refer to it."""

    path: str
    steps: tuple[Step, ...]
    encoding: str = "utf-8"
    _since: "FileDiff | None" = None

    @property
    def texts(self) -> Texts:
        match self.steps[-1]:
            case Put(old=File() | None as old, new=File() | None as new):
                return old, new
        return None, None

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.steps)

    def since(self, earlier: File) -> "FileDiff":
        """Return the diff from an earlier proposal for this file to the current proposal."""
        texts = earlier, self.texts[NEW]
        if not self._since or self._since.texts != texts:
            self._since = FileDiff(
                self.path, Diff.between(*texts, read, self.encoding), self, texts
            )
        return self._since


class FileDiff:
    """The lines of two texts, and the differences between them.

    `texts` are the files that the lines come from. Without `texts`, as for a call's arguments, the
    user can neither choose lines nor comment on them.
    """

    def __init__(
        self, path: str, diff: Diff, target: Target | None = None, texts: Texts | None = None
    ) -> None:
        self.path, self.target, self.texts = path, target, texts
        self.diff, self.hunks = diff, diff.hunks()
        self.lines = self.own_lines = diff.old.lines, diff.new.lines
        self.syntax = Syntax(path, self.lines[OLD]), Syntax(path, self.lines[NEW])
        self._endings = _endings(diff.old), _endings(diff.new)
        self.tags_endings = len({*self._endings} - {""}) > 1 or "mixed" in self._endings
        self._partners = lru_cache(256)(self._find_partners)
        self._changed_parts = lru_cache(256)(self._find_changed_parts)

    @property
    def is_exact(self) -> bool:
        """Return True if the diff shows exactly what would be written.

        Lines can be left out only of such a diff.
        """
        return self.target is not None and self.texts == self.target.texts

    @cached_property
    def has_long_lines(self) -> bool:
        """Return True if `abridged` may shorten a line of this diff."""
        return all(self.lines) and any(max(map(len, side)) > LONG for side in self.lines)

    def number(self, side: SideIndex, index: int) -> int | None:
        """Convert an index in `lines`, which are shown, to one in `own_lines`, the file's own."""
        return index

    def index(self, side: SideIndex, number: int) -> int:
        """Convert an index in `own_lines` to one in `lines`.

        For a line that is not shown, return the nearest shown line above it.
        """
        return number

    def abridged(self, side: SideIndex, number: int, changed: bool) -> DisplayLine | None:
        """Return a long line with most unchanged text folded, or None to show the line in full."""
        if len(line := self.lines[side][number]) <= LONG:
            return None
        if not changed:
            return AbridgedLine(body_of(line), [])
        if not (pair := self._pair(side, number)):
            return None  # The whole line is new or removed.
        return AbridgedLine(body_of(line), self._changed_parts(pair)[side], self.tag(side, number))

    def facts(self) -> Iterator[tuple[str, bool]]:
        """Yield notes on any encoding or line ending other than UTF-8 and LF.

        Each note comes with True if the change alters that property.
        """
        sides = [side for side in (self.diff.old, self.diff.new) if side.data]
        for label, usual, values in (
            ("Encoding", "UTF-8", [_encoding(side) for side in sides]),
            ("Line endings", "LF", [ending for ending in self._endings if ending]),
        ):
            if len(set(values)) > 1:
                yield f"{label}: {values[0]} becomes {values[1]}.", True
            elif values and values[0] != usual:
                yield f"{label}: {values[0]}.", False

    def enclosing(self, number: int) -> int | None:
        """Find the old line that opens the function or class around a line, by indentation."""
        lines = self.lines[OLD]
        depth = next((_indent(line) for line in lines[number : number + 3] if line.strip()), 0)
        for above in range(number - 1, max(number - _LOOK_BACK, -1), -1):
            start = lines[above][:200]
            # A closing bracket may end a signature of several lines.
            if start.lstrip()[:1] not in b")]#/*{" and _indent(start) < depth:
                if _DEFINITION.match(start):
                    return above
                depth = _indent(start)
        return None

    def tag(self, side: SideIndex, number: int) -> str:
        """Return a label for a changed line's ending, or "" if all lines end the same way."""
        line = self.lines[side][number]
        if not line.endswith(b"\n"):
            return "⊘ no final newline"
        return ("CRLF" if line.endswith(b"\r\n") else "LF") if self.tags_endings else ""

    def emphasis(self, side: SideIndex, number: int) -> tuple[Ranges, bool]:
        """Return the ranges of a line's changed words, and whether the line's ending changed."""
        if not (pair := self._pair(side, number)):
            return [], not self.lines[side][number].endswith(b"\n")
        old, new = self.lines[OLD][pair[OLD]], self.lines[NEW][pair[NEW]]
        if max(len(old), len(new)) > LONG:
            words = self._changed_parts(pair)[side]
        else:
            words = changed_words(body_of(old), body_of(new))[side]
        return words, self.tag(OLD, pair[OLD]) != self.tag(NEW, pair[NEW])

    def _pair(self, side: SideIndex, number: int) -> tuple[int, int] | None:
        block = bisect_right(self.diff.blocks, number, key=lambda block: block[side].stop)
        return self._partners(block)[side].get(number)

    def _find_changed_parts(self, pair: tuple[int, int]) -> tuple[Ranges, Ranges]:
        return changed_parts(*(body_of(self.lines[side][pair[side]]) for side in (OLD, NEW)))

    def _find_partners(self, block: int) -> tuple[dict[int, tuple[int, int]], ...]:
        pairs = paired_lines(self.diff, self.diff.blocks[block])
        return tuple({pair[side]: pair for pair in pairs} for side in (OLD, NEW))


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip())


def _endings(side: Side) -> str:
    total, crlf = side.data.count(b"\n"), side.data.count(b"\r\n")
    return "" if not total else "LF" if not crlf else "CRLF" if crlf == total else "mixed"


def _encoding(side: Side) -> str:
    marked = side.data.startswith(codecs.BOM_UTF8)
    return side.encoding.upper() + (" with a byte order mark" if marked else "")
