"""Request changes: send the review comments to the agent, and keep its staged work pending."""

import time
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from proxy.gate import decisions
from proxy.queue.self_approval import require_person
from proxy.queue.state import Gate
from proxy.review import comments
from proxy.review.outbox import CommentBatch
from proxy.util.errors import Refusal

_AMEND_MESSAGE = (
    "The person requests changes. Your work stays pending and is not yet on disk: amend it as "
    "these comments ask, and they will review it again."
)
IN_WORKSPACE_MESSAGE = (
    "The person has reviewed your work, and requests changes. Your files are as you left them: "
    "change them as these comments ask."
)
_PROPOSE_AGAIN_MESSAGE = (
    "The person requests changes. Propose your work again, amended as these comments ask."
)
REJECTION_REASON = "Changes are requested. See the comments."


class ChangeRequest(NamedTuple):
    """This is the result of a request for changes."""

    comments: int  # This many comments now wait for the agent.
    rejected: list[int]  # These held changes were rejected, because they cannot be amended.
    kept: int  # This many staged changes stay pending.


def request_changes(
    gate: Gate, task: int, by: str, text: str = "", only: Collection[int] | None = None
) -> ChangeRequest:
    """Send the task's unsent comments, with `text` as one more, and reject its held changes.

    Comments that still wait for the agent become part of the request, even with nothing pending.
    If `only` is given, a held change is rejected only if its id is in `only`.
    """
    require_person(gate)
    in_workspace = gate.tasks.get(task).way == "run"
    with gate.exclusive(), gate.db.transaction():
        waiting = gate.changes.of_task(task, ["pending"])
        undelivered = [comment for comment in gate.reviews.comments(task) if comment.waiting]
        if not (waiting or undelivered):
            raise Refusal(f"Nothing is waiting in task {task}.")
        # A question about a host keeps waiting, because a rejection would refuse the host for good.
        held = [e.id for e in waiting if not (e.staged or e.host)]
        held = [number for number in held if only is None or number in only]
        staged = [entry for entry in waiting if entry.staged]
        if text.strip():
            about = (staged or waiting or gate.changes.of_task(task))[-1]
            comments.add(gate, about, text, by)
        unsent = [placed for placed in comments.current(gate, task) if not placed.comment.sent]
        if not (unsent or undelivered):
            raise Refusal("There is no comment to send. Write one, or give a reason.")
        opening = _AMEND_MESSAGE if staged else _PROPOSE_AGAIN_MESSAGE
        opening = IN_WORKSPACE_MESSAGE if in_workspace else opening
        CommentBatch(task, opening, unsent, is_request=True).post(gate)
        for comment in undelivered:
            gate.reviews.put(replace(comment, sent=time.time(), requested=True))
        for number in held:
            decisions.reject(gate, [number], by, REJECTION_REASON)
    return ChangeRequest(len(unsent) + len(undelivered), held, len(staged))
