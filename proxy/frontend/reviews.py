"""Let a front end read and update a review in progress: its comments and its viewed files."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from proxy.change.comments import Comment, PlacedComment
from proxy.change.viewed import Viewed
from proxy.queue import task_status
from proxy.queue.pending import refresh_queue
from proxy.queue.state import Gate
from proxy.review import comments, outbox
from proxy.review.file_list import Steps

if TYPE_CHECKING:
    from proxy.background.send_back import Delivery
    from proxy.gate.change_requests import ChangeRequest


class ReviewNotes(NamedTuple):
    """These are the person's comments and viewed files so far in the review of one task."""

    comments: list[Comment]  # These are the open comments, oldest first.
    viewed: dict[str, Viewed]  # The keys are paths.


def notes_on(gate: Gate, task: int) -> ReviewNotes:
    still_open = [comment for comment in gate.reviews.comments(task) if not comment.closed]
    return ReviewNotes(still_open, gate.reviews.viewed(task))


def count_unsent(gate: Gate, task: int) -> int:
    """Return how many comments a request for changes would send."""
    return sum(c.waiting or not c.sent for c in gate.reviews.comments(task))


def set_viewed(gate: Gate, task: int, files: Mapping[str, Steps], viewed: bool) -> None:
    """Mark all of these files as viewed with these steps, or take the marks off."""
    with gate.db.transaction(durable=False):
        for path, steps in files.items():
            if viewed:
                gate.reviews.mark(Viewed.of(task, path, steps))
            else:
                gate.reviews.unmark(task, path)


def remove_comment(gate: Gate, number: int) -> None:
    """Remove a comment. If it was waiting for its agent, the agent never gets it."""
    with _rewriting(gate, number):
        gate.reviews.remove(number)


def reword_comment(gate: Gate, number: int, text: str) -> None:
    with _rewriting(gate, number):
        comments.reword(gate, number, text)


@contextmanager
def _rewriting(gate: Gate, number: int) -> Iterator[None]:
    with gate.db.transaction():
        comment = gate.reviews.comment(number)
        yield
        if comment.waiting and comment not in gate.reviews.comments(comment.task):
            outbox.post_again(gate, comment.task)


def is_sent_back(gate: Gate, number: int) -> bool:
    """Return True if changes were requested of the task, and its agent has yet to answer."""
    requests = [c for c in gate.reviews.comments(number) if c.requested and c.sent and not c.closed]
    if not requests:
        return False
    if any(comment.waiting for comment in requests):
        return True
    asked, task = max(comment.sent or 0 for comment in requests), gate.tasks.get(number)
    if (run := task.last_run) and run.prompt and task_status.has_live_run(gate, task):
        return not run.is_checking
    if run and run.ended > asked:  # The answer may be to revert a file, or to change nothing.
        return False
    return all(entry.created < asked for entry in gate.changes.of_task(number, ["pending"]))


def expected_delivery(gate: Gate, task: int) -> "Delivery":
    """Return how comments would reach the task's agent if they were sent back now."""
    from proxy.background import send_back

    return send_back.expected(gate, task)


def send_back(
    gate: Gate, task: int, by: str, text: str = "", only: Collection[int] | None = None
) -> tuple["ChangeRequest", "Delivery"]:
    """Request changes, and resume the task's agent if it has ended. This can take a moment."""
    from proxy.background import send_back

    return send_back.send_back(gate, task, by, text, only)


def send_back_after_run(gate: Gate, task: int) -> "Delivery | None":
    """Deliver the request for changes that a run's agent did not get, if there is one."""
    if not gate.reviews.has_unread_messages(task):
        return None
    from proxy.background import send_back

    return send_back.after_run(gate, task)


def count_waiting(gate: Gate, task: int) -> int:
    return sum(comment.waiting for comment in gate.reviews.comments(task))


def comments_by_task(gate: Gate, task: int | None) -> list[list[PlacedComment]]:
    """Return each task's comments, at the lines where they are now.

    With no `task`, that is every task that is unfinished or has a comment to send.
    """
    if task is None:
        unsent = {comment.task for comment in gate.reviews.comments() if not comment.sent}
        standings = task_status.task_statuses(gate)
        tasks = [s.task.id for s in standings if not s.finished or s.task.id in unsent]
    else:
        tasks = [gate.tasks.get(task).id]
    refresh_queue(gate, {c.path for n in tasks for c in gate.reviews.comments(n) if c.path})
    return [found for number in tasks if (found := comments.current(gate, number))]


def with_undelivered_comments(gate: Gate, tasks: Iterable[int]) -> list[int]:
    """Return those of the tasks whose agent has not fetched the comments that were sent."""
    return [task for task in tasks if gate.reviews.has_unread_messages(task)]


class ConnectedTasks:
    """This remembers which tasks have a connected agent.

    Create the object before a decision that may send comments.
    """

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._connected = {agent.task for agent in gate.agents.connected()}
        self._since = time.time()

    def tasks_with_no_reader(self) -> list[int]:
        """Return the tasks that were sent comments meanwhile, and had no agent to read them."""
        every = self._gate.reviews.comments()
        sent = {
            comment.task
            for comment in every
            if comment.waiting and (comment.sent or 0) >= self._since
        }
        return sorted(sent - self._connected)
