"""Add and edit review comments, and find where each comment's lines are now."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from proxy.change.comments import (
    Comment,
    PlacedComment,
    moves_in,
    path_now,
    place_comment,
    quotation,
)
from proxy.change.nodes import File, Node
from proxy.change.records import Change, ChangeSummary
from proxy.change.text.diff import Diff, Side
from proxy.change.text.encoding import is_binary
from proxy.disk.files import read
from proxy.disk.overlay import Overlay
from proxy.plan.summary import LARGEST_SHOWN
from proxy.queue.dependencies import Footprint
from proxy.queue.pending import get_pending
from proxy.queue.state import Gate
from proxy.review.pending_change import load_review
from proxy.util.errors import EXPECTED, Refusal
from proxy.util.paths import within
from proxy.util.units import count

LONGEST_COMMENT = 10_000  # A comment may have this many characters.


def add(
    gate: Gate,
    about: ChangeSummary,
    text: str,
    by: str,
    path: str = "",
    lines: range = range(0),
    content: File | None = None,
    *,
    removed: bool = False,
    encoding: str = "utf-8",
) -> Comment:
    """Store a comment on `lines` of `content`, counted from 1, or else on the file at `path`."""
    comment = Comment(
        task=about.task,
        change=about.id,
        author=by,
        created=time.time(),
        text=_validate_text(text),
        root=about.root,
        path=path,
    )
    if lines and content:
        all_lines = Side(read(content), encoding).lines
        if lines[0] < 1 or lines[-1] > len(all_lines):
            wrong = lines[0] if lines[0] < 1 else lines[-1]
            raise Refusal(f"There is no line {wrong}: {path} has {count(len(all_lines), 'line')}.")
        quote = quotation(all_lines, lines[0], lines[-1])
        comment = replace(comment, first=lines[0], last=lines[-1], removed=removed, quote=quote)
        comment = replace(comment, content=replace(content, meta=None), encoding=encoding)
    return gate.reviews.put(comment)


def add_by_name(gate: Gate, number: int, name: str, lines: range, text: str, by: str) -> Comment:
    """Store a comment on the file `name`, which is a path from the change's root.

    `lines` are counted in the text that the change proposes.
    """
    get_pending(gate, number)
    members = load_review(gate, [number]).members
    change = members[-1] if members[-1].id == number else get_pending(gate, number)
    path = os.path.normpath(os.path.join(change.root, name))
    if not any(within(path, changed) for changed in change.paths):
        names = ", ".join(os.path.relpath(changed, change.root) for changed in change.paths[:5])
        raise Refusal(f"Change {number} does not touch {name}. It has {names or 'no path'}.")
    if not lines:
        return add(gate, change, text, by, path)
    content = _content_lookup(members)(path)
    if not (isinstance(content, File) and content.hashed) or is_binary(read(content)):
        raise Refusal(f"Change {number} leaves no text at {name}. Comment on it without a line.")
    return add(gate, change, text, by, path, lines, content, encoding=change.plan.encoding)


def reword(gate: Gate, number: int, text: str) -> Comment:
    """Change a comment's text. A comment that was already sent will be sent again."""
    with gate.db.transaction():
        if (comment := gate.reviews.comment(number)).text == _validate_text(text):
            return comment
        return gate.reviews.put(
            replace(comment, text=_validate_text(text), sent=None, waiting=False)
        )


def current(gate: Gate, task: int) -> list[PlacedComment]:
    """Return all of a task's comments, placed in the text that its pending changes now propose."""
    if not (comments := gate.reviews.comments(task)):
        return []
    waiting = [gate.changes.get(entry.id) for entry in gate.changes.of_task(task, ["pending"])]
    held = {change.id: change for change in waiting if not change.staged}
    found = [
        p for c in comments if c.change in held for p in placed_in_changes([c], [held[c.change]])
    ]
    found += placed_in_changes(
        [c for c in comments if c.change not in held and not c.closed], waiting
    )
    known = {placed.comment.id for placed in found}
    for comment in (comment for comment in comments if comment.id not in known):
        on_disk = comment.closed and not comment.removed and comment.path
        text = _content_lookup([])(comment.path) if on_disk else comment.content
        is_reverted = bool(comment.path and not comment.closed)
        found.append(placed_in(comment, comment.path, text)._replace(reverted=is_reverted))
    return in_order(found)


def left_behind(gate: Gate, task: int, comments: Sequence[Comment]) -> list[PlacedComment]:
    """Return those of the task's comments that are about none of its pending changes.

    That happens when the agent reverts a file, or replaces the change that a comment was on.
    """
    if not comments:
        return []
    entries = gate.changes.of_task(task, ["pending"])
    ids, paths = {entry.id for entry in entries}, {p for entry in entries for p in entry.paths}
    if not (rest := [c for c in comments if not (c.path in paths or c.change in ids)]):
        return []
    known = {c.id for c, _ in about(rest, [gate.changes.get(entry.id) for entry in entries])}
    return [
        PlacedComment.as_written(comment, comment.path)._replace(reverted=bool(comment.path))
        for comment in rest
        if comment.id not in known
    ]


def placed_in_changes(
    comments: Iterable[Comment], changes: Sequence[Change], result: Change | None = None
) -> list[PlacedComment]:
    """Return the comments on these changes, placed in the text that the changes would leave.

    If `result` is given, the comments are placed in the text that `result` would leave.
    """
    text_at = _content_lookup([result] if result else changes)
    return [
        placed_in(comment, path, comment.content if comment.removed else path and text_at(path))
        for comment, path in about(comments, changes)
    ]


def about(comments: Iterable[Comment], changes: Sequence[Change]) -> list[tuple[Comment, str]]:
    """Return the comments on these changes, each with the path of its file after any moves."""
    if not (comments := list(comments)):
        return []
    moves, ids = moves_in(changes), {change.id for change in changes}
    paths = {path for change in changes for path in change.paths}
    located = [(comment, path_now(comment, moves)) for comment in comments]
    others = [path for _, path in located if path and path not in paths]
    reach = Footprint(paths if others else ())
    return [
        (comment, path)
        for comment, path in located
        if (path in paths or reach.overlaps([path]) if path else comment.change in ids)
    ]


def placed_in(comment: Comment, path: str, text: object) -> PlacedComment:
    """Find the comment's lines in `text`.

    If the lines cannot be followed, the comment is placed on the whole file and quotes the lines.
    """
    if not comment.content or text == comment.content:
        return PlacedComment.as_written(comment, path)
    if isinstance(text, File) and text.hashed:
        with suppress(*EXPECTED):
            return _follow_lines(comment, path, text)
    return PlacedComment(comment, path, 0, 0, "", outdated=True)


def in_order(comments: Iterable[PlacedComment]) -> list[PlacedComment]:
    return sorted(comments, key=lambda p: (p.path.split(os.sep), p.first, p.comment.id))


@lru_cache(4096)
def _follow_lines(comment: Comment, path: str, text: File) -> PlacedComment:
    return place_comment(comment, path, Diff.between(comment.content, text, read, comment.encoding))


def _content_lookup(changes: Sequence[Change]) -> Callable[[str], Node | None]:
    @lru_cache(1)
    def view() -> Overlay:
        return Overlay().after(step for change in changes for step in change.plan.steps)

    @lru_cache(None)
    def text_at(path: str) -> Node | None:
        with suppress(*EXPECTED):
            return view().node(path, LARGEST_SHOWN) if view().kind(path) == "file" else None
        return None

    return text_at


def _validate_text(text: str) -> str:
    if not (text := text.replace("\r\n", "\n").strip("\n").rstrip()):
        raise Refusal("The comment is empty.")
    if len(text) > LONGEST_COMMENT:
        raise Refusal(
            f"A comment may have {LONGEST_COMMENT:,} characters, and this has {len(text):,}."
        )
    return text
