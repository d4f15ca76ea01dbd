"""What a task's agent has yet to be told: how its changes ended, and the person's comments.

Comments are posted together, in the same transaction as the decision.
"""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from proxy.change.comments import PlacedComment
from proxy.change.records import Change, ChangeSummary
from proxy.queue.state import Gate
from proxy.review import agent_messages, comments
from proxy.store.errors import StoreError
from proxy.util.paths import relative, within

ROOM = 60_000  # characters in one reply
APPROVED = "The person approved {what}, with comments. Act on them in a further change."
REJECTED = "The person rejected {what}, with comments."
PROMPT = "I have reviewed your changes. Please address these comments."
_MORE = "[More comments follow with your next call.]"


class Outbox:
    """The unread messages of one task, from the `news` and `letters` tables. Each is given once.

    A `greeting` is not stored, and goes before the first messages that are taken.
    """

    def __init__(self, gate: Gate, task: int, greeting: str = "") -> None:
        self._gate, self._task, self._greeting = gate, task, greeting
        self.refresh()

    @property
    def has_messages(self) -> bool:
        """Whether anything was unread at the last refresh. This does not ask the store."""
        return bool(self._greeting or self._outcomes or self._has_letters)

    def refresh(self) -> None:
        self._outcomes = self._stored_outcomes()
        self._has_letters = self._gate.reviews.has_letters(self._task)

    def take(self) -> str:
        """Return the unread messages as one text, and mark them as read."""
        greeting, self._greeting = self._greeting, ""
        return "\n".join(filter(None, [greeting, self._take_outcomes(), self._take_letters()]))

    def mark_told(self, change: Change) -> None:
        """Drop the message about a change whose outcome the agent has learned in another way."""
        self._outcomes.pop(change.id, None)
        with suppress(StoreError):  # Then the agent is told again.
            self._gate.tasks.told(change.task, [change.id])

    def _stored_outcomes(self) -> dict[int, ChangeSummary]:
        return {n: self._gate.changes.entry(n) for n in self._gate.tasks.news(self._task)}

    def _take_outcomes(self) -> str:
        if not self._outcomes:
            return ""
        outcomes, self._outcomes = self._outcomes, {}
        # If the store is full, it is better to tell the agent twice than not at all.
        with suppress(StoreError), self._gate.db.transaction(durable=False):
            outcomes = self._stored_outcomes()
            self._gate.tasks.told(self._task, outcomes)
        return agent_messages.news(list(outcomes.values())) if outcomes else ""

    def _take_letters(self) -> str:
        reviews = self._gate.reviews
        with suppress(StoreError):  # Then the letters wait for the next call.
            if reviews.has_letters(self._task):
                letters = reviews.take_letters(self._task, ROOM)
                if reviews.has_letters(self._task):
                    letters.append(_MORE)
                return "\n\n".join(letters)
        return ""


@dataclass(frozen=True)
class CommentBatch:
    """What one decision has to tell a task's agent. With no comments in it, nothing is sent."""

    task: int
    opening: str
    comments: Sequence[PlacedComment]
    closing: Sequence[PlacedComment] = ()  # those that the decision settles, sent before or not
    is_request: bool = False

    def post(self, gate: Gate) -> None:
        if not (self.comments or self.closing):
            return
        now, settled = time.time(), {placed.comment.id for placed in self.closing}
        with gate.db.transaction():
            stored = {comment.id: comment for comment in gate.reviews.comments(self.task)}
            # One that was reworded or removed meanwhile is not the one in this letter.
            fresh = [p for p in self.comments if stored.get(p.comment.id) == p.comment]
            for page in _pages(self.opening, fresh):
                gate.reviews.post(self.task, page)
            stored |= {
                p.comment.id: replace(p.comment, sent=now, requested=self.is_request) for p in fresh
            }
            for number in (settled & stored.keys()) | {p.comment.id for p in fresh}:
                comment = stored[number]
                gate.reviews.put(replace(comment, closed=bool(number in settled and comment.sent)))


def with_decision(
    gate: Gate, changes: Sequence[Change], result: Change | None = None
) -> CommentBatch:
    """For an approval that is about to write `result`, or else for a rejection."""
    task = changes[0].task
    still_open = [comment for comment in gate.reviews.comments(task) if not comment.closed]
    here = comments.among(still_open, changes, result)
    what = f"change {changes[0].id}" if len(changes) == 1 else f"{len(changes):,} changes"
    opening = (APPROVED if result else REJECTED).format(what=what)
    unsent = [placed for placed in here if not placed.comment.sent]
    return CommentBatch(task, opening, unsent + _stranded(gate, task, here), here if result else ())


def _stranded(gate: Gate, task: int, here: Sequence[PlacedComment]) -> list[PlacedComment]:
    """Those whose change was withdrawn, and so has no decision of its own to wait for."""
    known = {placed.comment.id for placed in here}
    if not (rest := [c for c in gate.reviews.comments(task) if not (c.sent or c.id in known)]):
        return []
    waiting = [gate.changes.get(entry.id) for entry in gate.changes.of_task(task, ["pending"])]
    known = {comment.id for comment, _ in comments.about(rest, waiting)}
    return [
        PlacedComment.as_written(comment, comment.path)
        for comment in rest
        if comment.id not in known
    ]


def latest_round(placed: Sequence[PlacedComment]) -> list[PlacedComment]:
    """Those that are yet to be sent, or else those that were sent last."""
    last = max((p.comment.sent or math.inf for p in placed), default=None)
    return [p for p in placed if (p.comment.sent or math.inf) == last]


def as_prompt(placed: Sequence[PlacedComment]) -> str:
    """For a person to paste, where the agent cannot be reached."""
    return "\n\n".join(_paragraphs(PROMPT, placed))


def _pages(opening: str, placed: Sequence[PlacedComment]) -> Iterator[str]:
    page = ""
    for paragraph in _paragraphs(opening, placed) if placed else ():
        if len(page) + len(paragraph) > ROOM:
            yield page
            page = "More of the person's comments:"
        page = f"{page}\n\n{paragraph}".lstrip()
    yield from filter(None, [page])


def _paragraphs(opening: str, placed: Sequence[PlacedComment]) -> Iterator[str]:
    root = next((p.comment.root for p in placed if p.path), "")
    yield opening + f" Paths are from {root}, and > quotes the lines." * bool(root)
    for one in comments.in_order(placed):
        yield "\n".join([*place_of(one, root), one.comment.text])


def place_of(placed: PlacedComment, root: str) -> Iterator[str]:
    """The lines that say what a comment is about."""
    comment, path = placed.comment, placed.path
    if not path:
        return
    name = relative(path, root) if within(path, root) and path != root else path
    span = f":{placed.first}" * bool(placed.first) + f"-{placed.last}" * (
        placed.last > placed.first
    )
    yield name + span + " (in the old text: the change removes this)" * comment.removed
    if placed.first:
        yield from (f"> {line}" for line in placed.quote.split("\n"))
    if placed.outdated:
        yield f"(It has changed since. The comment was written on line {comment.first}:)"
        yield from (f"> {line}" for line in comment.quote.split("\n"))
