"""Remember and forget the person's answers about hosts, and close questions that nobody awaits."""

import time
from collections.abc import Iterable
from contextlib import suppress

from proxy.change.deciders import NOBODY
from proxy.change.hosts import AnswerScope, HostAnswer, HostPattern
from proxy.change.kinds import Kind
from proxy.change.questions import Connect
from proxy.change.records import Change
from proxy.change.states import with_state
from proxy.network.private import check_local_port
from proxy.queue.self_approval import require_person
from proxy.queue.state import Gate
from proxy.store.errors import StoreError
from proxy.util.errors import Refusal

COMMAND_ENDED = "The command that asked has ended."


def remember_decision(gate: Gate, change: Change, scope: AnswerScope, *, allowed: bool) -> None:
    """Remember the answer to a question about a host, in the transaction that records it."""
    if not isinstance(change.intent, Connect):
        if scope != "task":
            raise Refusal(f"Change {change.id} is not about a host, so no answer is remembered.")
    # A trial of several tasks' changes has no task. It keeps such an answer itself.
    elif change.task or scope != "task":
        answer = HostAnswer(
            pattern=str(change.intent.pattern),
            allowed=allowed,
            task=change.task if scope == "task" else 0,
            project=change.root if scope == "project" else "",
            reason=change.reason,
            time=time.time(),
        )
        gate.hosts.remember(answer)


def allow(gate: Gate, text: str, *, task: int | None = None, project: str = "") -> HostAnswer:
    """Allow a pattern with no question: for a task, for a project, or with neither, everywhere.

    A command that is running follows at once.
    """
    require_person(gate)
    try:
        pattern = HostPattern.parse(text)
    except ValueError as cause:
        raise Refusal(f"That host cannot be allowed: {cause}.") from None
    if pattern.is_local:
        check_local_port(pattern.port)
    number = 0 if task is None else gate.tasks.get(task).id
    answer = HostAnswer(
        pattern=str(pattern), allowed=True, task=number, project=project, time=time.time()
    )
    gate.hosts.remember(answer)
    return answer


def forget(gate: Gate, answers: Iterable[HostAnswer]) -> None:
    """Take answers back, so that the next connection to their hosts is asked about again."""
    require_person(gate)
    with gate.db.transaction():
        for answer in answers:
            gate.hosts.forget(answer)


def withdraw_questions(gate: Gate, numbers: Iterable[int], reason: str) -> None:
    """Withdraw those of these questions that are still pending."""
    with gate.db.transaction(durable=False):
        for change in map(gate.changes.get, numbers):
            if change.state == "pending":
                gate.changes.put(with_state(change, "withdrawn", NOBODY, reason))


def withdraw_abandoned(gate: Gate) -> None:
    """Withdraw the questions of the commands whose process died. This is cheap enough to poll."""
    if asked := gate.changes.pending_of_kind(Kind.CONNECT):
        connected = {agent.id for agent in gate.agents.connected()}
        if abandoned := [entry.id for entry in asked if entry.agent_id not in connected]:
            with suppress(StoreError):  # The next command tries again.
                withdraw_questions(gate, abandoned, COMMAND_ENDED)
