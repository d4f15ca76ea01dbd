"""What a person says about a change, and how it keeps to its lines while the text moves on."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from proxy.change.nodes import File
from proxy.change.plans import Rename
from proxy.change.records import Change
from proxy.change.text.diff import Diff
from proxy.change.text.line_selection import opposites
from proxy.util.paths import within

_QUOTED_LINES, _QUOTED_WIDTH = 20, 300


@dataclass(frozen=True, kw_only=True)
class Comment:
    """Words for a task's agent: on some lines, on a file, or with no path on its work as a whole.

    It keeps the place at which it was written. `PlacedComment` says where that is now.
    """

    id: int = 0  # 0 until it is stored
    task: int
    change: int  # the latest that was shown
    author: str
    created: float
    text: str
    root: str = ""
    path: str = ""
    first: int = 0  # lines count from 1, and 0 is the whole file
    last: int = 0
    removed: bool = False  # its lines are in the old text
    content: File | None = None  # the text that they are in
    encoding: str = "utf-8"
    quote: str = ""  # the lines themselves
    sent: float | None = None
    requested: bool = False  # it went with a request for changes
    closed: bool = False  # what it is about has been approved


class PlacedComment(NamedTuple):
    """A comment at the place that its lines have now."""

    comment: Comment
    path: str
    first: int
    last: int
    quote: str
    outdated: bool = False  # they have been rewritten or removed since

    @property
    def lines(self) -> str:
        """Such as "removed lines 3–5"."""
        span = (
            f"line {self.first}" if self.first == self.last else f"lines {self.first}–{self.last}"
        )
        return "removed " * self.comment.removed + span

    @classmethod
    def as_written(cls, comment: Comment, path: str) -> "PlacedComment":
        return cls(comment, path, comment.first, comment.last, comment.quote)


def followed(comment: Comment, path: str, diff: Diff) -> PlacedComment:
    """`diff` leads from the text that the comment was written on to the present one."""
    if not diff.new.length:
        return PlacedComment(comment, path, 0, 0, "", outdated=True)
    ends = comment.first, comment.last
    first, last = sorted(min(_line_now(diff, end - 1) + 1, diff.new.length) for end in ends)
    quote = quotation(diff.new.lines, first, last)
    return PlacedComment(comment, path, first, last, quote, outdated=quote != comment.quote)


def _line_now(diff: Diff, number: int) -> int:
    index = bisect_right(diff.blocks, number, key=lambda block: block.old.start)
    if not index:
        return number
    block = diff.blocks[index - 1]
    if number >= block.old.stop:
        return number - block.old.stop + block.new.stop
    return min(opposites(diff, block)[number], max(block.new.stop - 1, block.new.start))


def quotation(lines: list[bytes], first: int, last: int) -> str:
    """Enough of the lines to know them by."""
    texts = [
        line[: 4 * _QUOTED_WIDTH].decode(errors="replace").rstrip("\r\n")
        for line in lines[first - 1 : min(last, first - 1 + _QUOTED_LINES)]
    ]
    cut = [text[:_QUOTED_WIDTH] + "…" * (len(text) > _QUOTED_WIDTH) for text in texts]
    return "\n".join(cut + ["…"] * (last - first >= _QUOTED_LINES))


def moves_in(changes: Iterable[Change]) -> list[tuple[int, Rename]]:
    return [(c.id, step) for c in changes for step in c.plan.steps if type(step) is Rename]


def path_now(comment: Comment, moves: Iterable[tuple[int, Rename]]) -> str:
    """Where later changes have taken its file."""
    path = comment.path
    for number, move in moves:
        if number > comment.change and within(path, move.source):
            path = move.path + path[len(move.source) :]
    return path
