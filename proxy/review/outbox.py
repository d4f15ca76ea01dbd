"""Store and deliver an agent's unread messages: how its changes ended, and review comments.

The comments of one decision are posted together, in the same transaction as the decision.
"""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from proxy.change.comments import PlacedComment
from proxy.change.records import Change, ChangeSummary
from proxy.queue.state import Gate
from proxy.review import agent_messages, comments
from proxy.store.errors import StoreError
from proxy.util.paths import relative, within

REPLY_BYTES = 60_000  # One reply has room for this much of the comments.
APPROVED = "The person approved {what}, with comments. Act on them in a further change."
REJECTED = "The person rejected {what}, with comments."
PROMPT = "I have reviewed your changes. Please address these comments."
_MORE_COMMENTS = "[More comments follow with your next call.]"


class Outbox:
    """An outbox gives each unread message of one task once.

    The messages come from the `news` and `letters` tables. A `greeting` is not stored, and goes
    before the first messages that are taken.
    """

    def __init__(self, gate: Gate, task: int, greeting: str = "") -> None:
        self._gate, self._task, self._greeting = gate, task, greeting
        self.refresh()

    @property
    def has_messages(self) -> bool:
        """Return True if anything was unread at the last refresh. This does not query the store."""
        return bool(self._greeting or self._outcomes or self._has_comments)

    def refresh(self) -> None:
        self._outcomes = self._stored_outcomes()
        self._has_comments = self._gate.reviews.has_unread_messages(self._task)

    def take(self) -> str:
        """Return the unread messages as one text, and mark them as read."""
        greeting, self._greeting = self._greeting, ""
        return "\n".join(filter(None, [greeting, self._take_outcomes(), self._take_comments()]))

    def mark_told(self, change: Change) -> None:
        """Drop the message about a change whose outcome the agent has learned in another way."""
        self._outcomes.pop(change.id, None)
        with suppress(StoreError):  # If this fails, the agent is told again.
            self._gate.tasks.mark_reported(change.task, [change.id])

    def _stored_outcomes(self) -> dict[int, ChangeSummary]:
        return {n: self._gate.changes.entry(n) for n in self._gate.tasks.untold_changes(self._task)}

    def _take_outcomes(self) -> str:
        if not self._outcomes:
            return ""
        outcomes, self._outcomes = self._outcomes, {}
        # If the store is full, it is better to tell the agent twice than not at all.
        with suppress(StoreError), self._gate.db.transaction(durable=False):
            outcomes = self._stored_outcomes()
            self._gate.tasks.mark_reported(self._task, outcomes)
        return agent_messages.outcomes_message(list(outcomes.values())) if outcomes else ""

    def _take_comments(self) -> str:
        reviews = self._gate.reviews
        with suppress(StoreError):  # If this fails, the comments wait for the next call.
            if reviews.has_unread_messages(self._task):
                with self._gate.db.transaction(durable=False):
                    pages = _oldest_that_fit(reviews.unread_messages(self._task), REPLY_BYTES)
                    reviews.mark_read(self._task, pages)
                    more = [_MORE_COMMENTS] if reviews.has_unread_messages(self._task) else []
                return "\n\n".join([*pages.values(), *more])
        return ""


def waiting_text(gate: Gate, task: int, room: int) -> str:
    """Return the unread comments that fit in a prompt of `room` bytes. They stay unread."""
    pages = _oldest_that_fit(gate.reviews.unread_messages(task), room)
    return _as_argument("\n\n".join(pages.values()))


def mark_received(gate: Gate, task: int, prompt: str) -> set[int]:
    """Record that the agent has the comments that are in its prompt, and return their ids."""
    with gate.db.transaction():
        waiting = _waiting_ids(gate, task)
        unread = gate.reviews.unread_messages(task).items()
        if received := [number for number, page in unread if _as_argument(page) in prompt]:
            gate.reviews.mark_read(task, received)
        return waiting - _waiting_ids(gate, task)


def put_back(gate: Gate, task: int, ids: Collection[int]) -> None:
    """Make these comments wait again, because the agent that was given them never acted on them."""
    with gate.db.transaction():
        for comment in gate.reviews.comments(task):
            if comment.id in ids:
                gate.reviews.put(replace(comment, waiting=True))
        post_again(gate, task)


def post_again(gate: Gate, task: int) -> None:
    """Write the unread messages anew, after a waiting comment was reworded or removed."""
    with gate.db.transaction():
        stale = gate.reviews.unread_messages(task)
        waiting = [placed for placed in comments.current(gate, task) if placed.comment.waiting]
        for page in _pages(PROMPT, waiting):
            gate.reviews.post(task, page)
        gate.reviews.mark_read(task, stale)


def _waiting_ids(gate: Gate, task: int) -> set[int]:
    return {comment.id for comment in gate.reviews.comments(task) if comment.waiting}


def _oldest_that_fit(pages: Mapping[int, str], room: int) -> dict[int, str]:
    """Return the first pages that fit in `room` bytes, and always at least one."""
    taken: dict[int, str] = {}
    for number, page in pages.items():
        if (room := room - _size(f"{page}\n\n")) < 0 and taken:
            break
        taken[number] = page
    return taken


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _as_argument(text: str) -> str:
    return text.replace("\0", "\ufffd")  # No command line can hold a NUL.


@dataclass(frozen=True)
class CommentBatch:
    """A batch holds the comments that one decision sends to an agent. An empty batch sends none."""

    task: int
    opening: str
    comments: Sequence[PlacedComment]
    # The decision closes these, whether or not they were sent before.
    closing: Sequence[PlacedComment] = ()
    is_request: bool = False

    def post(self, gate: Gate) -> None:
        if not (self.comments or self.closing):
            return
        now, settled = time.time(), {placed.comment.id for placed in self.closing}
        with gate.db.transaction():
            stored = {comment.id: comment for comment in gate.reviews.comments(self.task)}
            # A comment that was reworded or removed meanwhile is not sent with this batch.
            fresh = [p for p in self.comments if stored.get(p.comment.id) == p.comment]
            for page in _pages(self.opening, fresh):
                gate.reviews.post(self.task, page)
            stored |= {
                p.comment.id: replace(p.comment, sent=now, waiting=True, requested=self.is_request)
                for p in fresh
            }
            for number in (settled & stored.keys()) | {p.comment.id for p in fresh}:
                comment = stored[number]
                gate.reviews.put(replace(comment, closed=bool(number in settled and comment.sent)))


def with_decision(
    gate: Gate, changes: Sequence[Change], result: Change | None = None
) -> CommentBatch:
    """Return the batch for an approval that is about to write `result`, or else for a rejection."""
    task = changes[0].task
    still_open = [comment for comment in gate.reviews.comments(task) if not comment.closed]
    here = comments.placed_in_changes(still_open, changes, result)
    what = f"change {changes[0].id}" if len(changes) == 1 else f"{len(changes):,} changes"
    opening = (APPROVED if result else REJECTED).format(what=what)
    unsent = [placed for placed in here if not placed.comment.sent]
    orphans = _orphaned_comments(gate, task, here)
    unsent += [placed for placed in orphans if not placed.comment.sent]
    is_last = len(gate.changes.of_task(task, ["pending"])) <= len(changes) if orphans else False
    closing = [*here, *orphans] if is_last else here
    return CommentBatch(task, opening, unsent, closing if result else ())


def _orphaned_comments(gate: Gate, task: int, here: Sequence[PlacedComment]) -> list[PlacedComment]:
    """Return the open comments whose change was withdrawn, and so will never be decided."""
    known = {placed.comment.id for placed in here}
    rest = [c for c in gate.reviews.comments(task) if not (c.closed or c.id in known)]
    return comments.left_behind(gate, task, rest)


def latest_round(placed: Sequence[PlacedComment]) -> list[PlacedComment]:
    """Return the comments that no agent has yet, or else the comments that were sent last."""
    if undelivered := [p for p in placed if p.comment.waiting or not p.comment.sent]:
        return undelivered
    last = max((p.comment.sent or 0 for p in placed), default=None)
    return [p for p in placed if p.comment.sent == last]


def as_prompt(placed: Sequence[PlacedComment]) -> str:
    """Return the comments as a prompt that the person can paste if the agent cannot be reached."""
    return "\n\n".join(_paragraphs(PROMPT, placed))


def _pages(opening: str, placed: Sequence[PlacedComment]) -> Iterator[str]:
    page = ""
    for paragraph in _paragraphs(opening, placed) if placed else ():
        if page and _size(page) + _size(paragraph) > REPLY_BYTES:
            yield page
            page = "More of the person's comments:"
        page = f"{page}\n\n{paragraph}".lstrip()
    yield from filter(None, [page])


def _paragraphs(opening: str, placed: Sequence[PlacedComment]) -> Iterator[str]:
    root = next((p.comment.root for p in placed if p.path), "")
    yield f"{opening} Paths are from {root}, and > quotes the lines." if root else opening
    for one in comments.in_order(placed):
        yield "\n".join([*place_of(one, root), one.comment.text])


def place_of(placed: PlacedComment, root: str) -> Iterator[str]:
    """Yield the lines of text that say which file and which lines a comment is about."""
    placed = placed.without_secrets()
    comment, path = placed.comment, placed.path
    if not path:
        return
    name = relative(path, root) if within(path, root) and path != root else path
    if placed.first:
        name += f":{placed.first}"
    if placed.last > placed.first:
        name += f"-{placed.last}"
    if comment.removed:
        name += " (in the old text: the change removes this)"
    elif placed.reverted:
        name += " (the pending work no longer changes this file)"
    yield name
    if placed.first:
        yield from (f"> {line}" for line in placed.quote.split("\n"))
    if placed.outdated:
        yield f"(It has changed since. The comment was written on line {comment.first}:)"
        yield from (f"> {line}" for line in comment.quote.split("\n"))
