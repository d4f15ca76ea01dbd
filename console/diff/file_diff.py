"""One file's diff, with all that drawing a line of it needs."""

import codecs
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

from console.diff.lines import Shown, body_of
from console.diff.long_lines import LONG, Abridged, changed_parts
from console.diff.syntax import Syntax
from console.diff.word_diff import Ranges, changed_words
from proxy.change.nodes import File
from proxy.change.plans import Put, Step
from proxy.change.text.diff import Diff, Side
from proxy.change.text.line_selection import partners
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
    """A path as it is listed, and all that the change does there. Choices and comments name it."""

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
        """From an earlier proposal for this file to the present one."""
        texts = earlier, self.texts[NEW]
        if not self._since or self._since.texts != texts:
            self._since = FileDiff(
                self.path, Diff.between(*texts, read, self.encoding), self, texts
            )
        return self._since


class FileDiff:
    """The lines of two texts, and how they differ.

    `texts` are the files whose lines these are. Without them, as for a call's arguments, lines
    can be neither chosen nor commented on.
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
        """Whether it shows just what would be written, so that lines can be left out of it."""
        return self.target is not None and self.texts == self.target.texts

    @cached_property
    def has_long_lines(self) -> bool:
        """Whether `abridged` may leave something out."""
        return all(self.lines) and any(max(map(len, side)) > LONG for side in self.lines)

    def number(self, side: SideIndex, index: int) -> int | None:
        """Which of `own_lines`, those of the file itself, this one of `lines` stands for."""
        return index

    def index(self, side: SideIndex, number: int) -> int:
        """The other way round. For a line that is not among them, the nearest above it."""
        return number

    def abridged(self, side: SideIndex, number: int, changed: bool) -> Shown | None:
        """A long line without most of what stays the same in it. None for any other."""
        if len(line := self.lines[side][number]) <= LONG:
            return None
        if not changed:
            return Abridged(body_of(line), [])
        if not (pair := self._pair(side, number)):
            return None  # all of it is the change
        return Abridged(body_of(line), self._changed_parts(pair)[side], self.tag(side, number))

    def facts(self) -> Iterator[tuple[str, bool]]:
        """How the file is saved, where that is not UTF-8 with LF, and whether that changes."""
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
        """The old line that opens the function or class that this one is in, by indentation."""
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
        """How a changed line ends, where that is not like all the others."""
        line = self.lines[side][number]
        if not line.endswith(b"\n"):
            return "⊘ no final newline"
        return ("CRLF" if line.endswith(b"\r\n") else "LF") if self.tags_endings else ""

    def emphasis(self, side: SideIndex, number: int) -> tuple[Ranges, bool]:
        """A changed line's changed words, and whether its ending changed."""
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
        pairs = partners(self.diff, self.diff.blocks[block])
        return tuple({pair[side]: pair for pair in pairs} for side in (OLD, NEW))


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip())


def _endings(side: Side) -> str:
    total, crlf = side.data.count(b"\n"), side.data.count(b"\r\n")
    return "" if not total else "LF" if not crlf else "CRLF" if crlf == total else "mixed"


def _encoding(side: Side) -> str:
    marked = side.data.startswith(codecs.BOM_UTF8)
    return side.encoding.upper() + " with a byte order mark" * marked
