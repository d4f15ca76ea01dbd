"""Define review comments, and track a comment's lines and path as later changes move them."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from proxy.change.nodes import File
from proxy.change.plans import Rename
from proxy.change.records import Change
from proxy.change.secrets.files import is_secret_file
from proxy.change.text.diff import Diff
from proxy.change.text.line_selection import opposite_lines
from proxy.util.paths import within

_QUOTED_LINES, _QUOTED_WIDTH = 20, 300


@dataclass(frozen=True, kw_only=True)
class Comment:
    """A message to a task's agent about some lines, a file, or (with no path) the whole task.

    A comment keeps the position at which it was written. `PlacedComment` has the current position.
    """

    id: int = 0  # The id is 0 until the comment is stored.
    task: int
    change: int  # This is the id of the latest change that the reviewer was shown.
    author: str
    created: float
    text: str
    root: str = ""
    path: str = ""
    first: int = 0  # Lines count from 1, and 0 means the whole file.
    last: int = 0
    removed: bool = False  # This is True if the comment's lines are in the old text.
    content: File | None = None  # This is the version of the file that has the lines.
    encoding: str = "utf-8"
    quote: str = ""  # This is the text of the lines.
    sent: float | None = None  # This is when the person let the comment go, with a decision.
    waiting: bool = False  # The person has let it go, but no agent has it yet.
    requested: bool = False  # The comment was sent with a request for changes.
    closed: bool = False  # The work that the comment is about has been approved.

    @property
    def state(self) -> str:
        """Return the words for how far the comment has come. "sent" means that an agent has it."""
        if self.waiting:
            return "waiting for the agent"
        return "sent" if self.sent else "not sent yet"


class PlacedComment(NamedTuple):
    """A comment with the current path and line numbers of its lines."""

    comment: Comment
    path: str
    first: int
    last: int
    quote: str
    outdated: bool = False  # The lines were rewritten or removed after the comment was written.
    reverted: bool = False  # No pending change touches the file any more.

    @property
    def lines(self) -> str:
        """Return a description of the lines, such as "removed lines 3–5"."""
        span = (
            f"line {self.first}" if self.first == self.last else f"lines {self.first}–{self.last}"
        )
        return f"removed {span}" if self.comment.removed else span

    def without_secrets(self) -> "PlacedComment":
        """Return the comment as an agent may hear it: with a secret file's values masked."""
        if not (is_secret_file(self.path) or is_secret_file(self.comment.path)):
            return self
        from proxy.change.secrets.masking import mask_all_values

        comment = replace(self.comment, quote=mask_all_values(self.comment.quote))
        return self._replace(comment=comment, quote=mask_all_values(self.quote))

    @classmethod
    def as_written(cls, comment: Comment, path: str) -> "PlacedComment":
        return cls(comment, path, comment.first, comment.last, comment.quote)


def place_comment(comment: Comment, path: str, diff: Diff) -> PlacedComment:
    """Return a comment at its current lines.

    `diff` leads from the text that the comment was written on to the current text.
    """
    if not diff.new.length:
        return PlacedComment(comment, path, 0, 0, "", outdated=True)
    ends = comment.first, comment.last
    first, last = sorted(min(_line_now(diff, end - 1) + 1, diff.new.length) for end in ends)
    quote = quotation(diff.new.lines, first, last)
    return PlacedComment(comment, path, first, last, quote, outdated=quote != comment.quote)


def _line_now(diff: Diff, number: int) -> int:
    """Return the index in the new text that corresponds to an index in the old text."""
    index = bisect_right(diff.blocks, number, key=lambda block: block.old.start)
    if not index:
        return number
    block = diff.blocks[index - 1]
    if number >= block.old.stop:
        return number - block.old.stop + block.new.stop
    return min(opposite_lines(diff, block)[number], max(block.new.stop - 1, block.new.start))


def quotation(lines: list[bytes], first: int, last: int) -> str:
    """Return the text of the lines from `first` to `last`, shortened if it is long."""
    texts = [
        line[: 4 * _QUOTED_WIDTH].decode(errors="replace").rstrip("\r\n")
        for line in lines[first - 1 : min(last, first - 1 + _QUOTED_LINES)]
    ]
    cut = [text[:_QUOTED_WIDTH] + "…" if len(text) > _QUOTED_WIDTH else text for text in texts]
    if last - first >= _QUOTED_LINES:
        cut.append("…")
    return "\n".join(cut)


def moves_in(changes: Iterable[Change]) -> list[tuple[int, Rename]]:
    """Return each rename in the changes, with the id of its change."""
    return [(c.id, step) for c in changes for step in c.plan.steps if type(step) is Rename]


def path_now(comment: Comment, moves: Iterable[tuple[int, Rename]]) -> str:
    """Return the path of the comment's file after the renames that came later than the comment."""
    path = comment.path
    for number, move in moves:
        if number > comment.change and within(path, move.source):
            path = move.path + path[len(move.source) :]
    return path
