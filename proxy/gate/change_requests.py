"""Requesting changes: the comments go to the agent, and its set stays for it to amend."""

from collections.abc import Collection
from typing import NamedTuple

from proxy.gate import decisions
from proxy.queue.self_approval import require_person
from proxy.queue.state import Gate
from proxy.review import comments
from proxy.review.outbox import CommentBatch
from proxy.util.errors import Refusal

_AMEND = (
    "The person requests changes. Your work stays pending and is not yet on disk: amend it as "
    "these comments ask, and they will review it again."
)
_AGAIN = "The person requests changes. Propose your work again, amended as these comments ask."
REASON = "Changes are requested. See the comments."


class ChangeRequest(NamedTuple):
    sent: int
    rejected: list[int]  # held changes, which cannot be amended
    kept: int


def request_changes(
    gate: Gate, task: int, by: str, text: str = "", only: Collection[int] | None = None
) -> ChangeRequest:
    """Send all that is unsent, after `text`. Held changes, or `only` some, are rejected."""
    require_person(gate)
    gate.tasks.get(task)
    with gate.exclusive(), gate.db.transaction():
        if not (waiting := gate.changes.of_task(task, ["pending"])):
            raise Refusal(f"Nothing is waiting in task {task}.")
        held = [e.id for e in waiting if not e.staged and (only is None or e.id in only)]
        staged = [entry for entry in waiting if entry.staged]
        if text.strip():
            comments.add(gate, (staged or waiting)[-1], text, by)
        unsent = [placed for placed in comments.current(gate, task) if not placed.comment.sent]
        if not unsent:
            raise Refusal("There is no comment to send. Write one, or give a reason.")
        CommentBatch(task, _AMEND if staged else _AGAIN, unsent, is_request=True).post(gate)
        for number in held:
            decisions.reject(gate, [number], by, REASON)
    return ChangeRequest(len(unsent), held, len(staged))
