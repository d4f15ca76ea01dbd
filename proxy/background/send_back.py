"""Get a task's comments to its agent, and resume the agent for that if it has ended.

Only a request for changes, which is the person's own action, resumes an agent.
"""

from collections.abc import Collection
from typing import Literal, NamedTuple

from proxy.background import launch
from proxy.change.tasks import Task
from proxy.gate.change_requests import ChangeRequest, request_changes
from proxy.queue import task_status
from proxy.queue.self_approval import require_person
from proxy.queue.state import Gate
from proxy.review import outbox
from proxy.util.errors import Refusal


class Delivery(NamedTuple):
    """How comments reach a task's agent.

    | Way         | The agent                                                            |
    |-------------|----------------------------------------------------------------------|
    | `resume`    | Has ended, and is resumed in the background with them as its prompt. |
    | `next_call` | Is connected, and reads them in the reply to its next call.          |
    | `hook`      | Is in a run, and reads them after a tool call or when the run ends.  |
    | `run_end`   | Is in a run where our hook has not been heard from.                  |
    | `nobody`    | Cannot get them, for the reason in `cause`.                          |
    """

    way: Literal["resume", "next_call", "hook", "run_end", "nobody"]
    cause: str = ""


def expected(gate: Gate, number: int) -> Delivery:
    """Return how comments would reach the task's agent if they were sent back now."""
    now = task_status.of_task(gate, number)
    if now.connected and (delivery := _while_connected(now.task)):
        return delivery
    if now.task.way != "run":
        return Delivery("nobody", "Its agent is not connected.")
    try:
        launch.check_resumable(gate, number)
    except Refusal as refusal:
        return Delivery("nobody", str(refusal))
    return Delivery("resume")


def send_back(
    gate: Gate, number: int, by: str, text: str = "", only: Collection[int] | None = None
) -> tuple[ChangeRequest, Delivery]:
    """Request changes as `request_changes` does, and resume the agent if it has ended.

    If a run has left nothing to comment on, as when its agent ended with a question or was not
    logged in, `text` alone is the agent's next prompt.
    """
    task = gate.tasks.get(number)
    has_review = gate.changes.has_open(number) or gate.reviews.has_unread_messages(number)
    if task.way == "run" and text.strip() and not has_review:
        require_person(gate)
        launch.resume(gate, number, text)
        return ChangeRequest(comments=0, rejected=[], kept=0), Delivery("resume")
    # A hook disconnects as soon as it is answered, although its client gets the comments.
    before = None if task.way == "run" else expected(gate, number)
    request = request_changes(gate, number, by, text, only)
    # This is asked after the request is stored, so a run that ends meanwhile cannot miss it.
    delivery = before or expected(gate, number)
    return request, _resume(gate, number) if delivery.way == "resume" else delivery


def is_due(gate: Gate, number: int) -> bool:
    """Return True if changes were requested during the task's last run, and are still wanted."""
    run = gate.tasks.get(number).last_run
    if not (run and gate.changes.has_open(number)):
        return False
    waiting = (c for c in gate.reviews.comments(number) if c.waiting and not c.closed)
    return any(c.requested and (c.sent or 0) > run.started for c in waiting)


def after_run(gate: Gate, number: int) -> Delivery | None:
    """Deliver a request that the agent did not get before its run ended. Return None if none waits.

    An agent that has failed, or that the person has stopped, is not started again.
    """
    if not is_due(gate, number):
        return None
    now = task_status.of_task(gate, number)
    if now.status in ("failed", "stopped"):
        ended = "has failed" if now.status == "failed" else "was stopped"
        advice = f"`writegate request-changes --task {number}` tries again."
        return Delivery("nobody", f"Task {number} {ended}, so it was not resumed. {advice}")
    # Another process has resumed it already, or has stopped its check in order to do so.
    if now.connected or (now.task.last_run and now.task.last_run.stop_requested):
        return None
    return _resume(gate, number)


def _while_connected(task: Task) -> Delivery | None:
    """Return None if only the check is running, which a resume would stop."""
    if task.way != "run" or not task.last_run:
        return Delivery("next_call")
    if task.last_run.is_checking:
        return None
    return Delivery("hook" if task.last_run.listens else "run_end")


def _resume(gate: Gate, number: int) -> Delivery:
    """The comments count as waiting until the supervisor has seen the agent take its prompt."""
    before = gate.tasks.get(number).last_run
    try:
        launch.resume(gate, number, outbox.waiting_text(gate, number, launch.LONGEST_PROMPT))
    except Refusal as refusal:
        task = gate.tasks.get(number)
        is_new = task.last_run and task.last_run.lock != (before.lock if before else "")
        if not (is_new and task_status.has_live_run(gate, task)):
            return Delivery("nobody", str(refusal))
    return Delivery("resume")
