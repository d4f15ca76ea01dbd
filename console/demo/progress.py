"""Read from the store how far the demo's task has come."""

from dataclasses import dataclass

from proxy.frontend import commits, reviews, tasks
from proxy.history.lookup import Filter
from proxy.queue.state import Gate


@dataclass(frozen=True, kw_only=True)
class TaskProgress:
    """What the agent and the user have done with a task so far."""

    task: int
    pending: frozenset[int] = frozenset()  # These changes and questions wait, in any task.
    is_asking: bool = False
    is_working: bool = False
    refused_host: bool = False
    has_waiting_work: bool = False
    has_unsent_comment: bool = False
    was_sent_back: bool = False
    is_approved: bool = False
    is_landed: bool = False
    is_rejected: bool = False
    was_undone: bool = False  # All of the work was decided, and then undone.


def read_progress(gate: Gate, first: int) -> TaskProgress:
    """Return the progress of the newest task that runs or has changed a file, or of `first`."""
    entries = list(Filter().entries(gate))
    live = [now.task.id for now in tasks.current(gate) if now.connected]
    task = max([first, *live, *(entry.task for entry in entries if entry.staged)])
    own, now = [entry for entry in entries if entry.task == task], tasks.status_of(gate, task)
    states = {entry.state for entry in own if entry.staged}
    is_undecided = any(entry.state == "pending" and not entry.put_back for entry in own)
    comments = reviews.notes_on(gate, task).comments
    # An agent is about to work while a request waits for it. The MCP agent is always connected.
    is_due = now.status in ("ready", "working") and any(c.waiting and c.requested for c in comments)
    return TaskProgress(
        task=task,
        pending=frozenset(entry.id for entry in entries if entry.state == "pending"),
        is_asking=now.status == "asking",
        is_working=is_due or bool(now.task.last_run and now.connected),
        refused_host=any(entry.host and entry.state == "rejected" for entry in own),
        has_waiting_work="pending" in states,
        has_unsent_comment=any(not comment.sent for comment in comments),
        was_sent_back=any(comment.requested for comment in comments),
        is_approved="applied" in states,
        is_landed=bool(commits.landings_of(gate, task)),
        is_rejected="rejected" in states,
        was_undone="undone" in states and not is_undecided,
    )
