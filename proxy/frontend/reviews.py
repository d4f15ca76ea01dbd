"""Let a front end read and update a review in progress: its comments and its viewed files."""

import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from proxy.change.comments import Comment, PlacedComment
from proxy.change.viewed import Viewed
from proxy.queue import task_status
from proxy.queue.pending import refresh_queue
from proxy.queue.state import Gate
from proxy.review import comments
from proxy.review.file_list import Steps


class ReviewNotes(NamedTuple):
    """These are the person's comments and viewed files so far in the review of one task."""

    comments: list[Comment]  # These are the open comments, oldest first.
    viewed: dict[str, Viewed]  # The keys are paths.


def notes_on(gate: Gate, task: int) -> ReviewNotes:
    still_open = [comment for comment in gate.reviews.comments(task) if not comment.closed]
    return ReviewNotes(still_open, gate.reviews.viewed(task))


def count_unsent(gate: Gate, task: int) -> int:
    """Return how many comments a request for changes would send."""
    return sum(not comment.sent for comment in gate.reviews.comments(task))


def set_viewed(gate: Gate, task: int, files: Mapping[str, Steps], viewed: bool) -> None:
    """Mark all of these files as viewed with these steps, or take the marks off."""
    with gate.db.transaction(durable=False):
        for path, steps in files.items():
            if viewed:
                gate.reviews.mark(Viewed.of(task, path, steps))
            else:
                gate.reviews.unmark(task, path)


def remove_comment(gate: Gate, number: int) -> None:
    gate.reviews.remove(number)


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
        sent = {comment.task for comment in every if (comment.sent or 0) >= self._since}
        return sorted(sent - self._connected)
