"""Approve, reject and withdraw changes. The process that approves a change also applies it."""

import getpass
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NoReturn

from proxy.change.database_files import files_of
from proxy.change.deciders import NOBODY, Authority, Decider
from proxy.change.hosts import AnswerScope
from proxy.change.landings import BranchMove
from proxy.change.records import Change, State
from proxy.change.states import with_state
from proxy.change.text.diff import Diff
from proxy.disk.apply.place import ChangedOnDisk
from proxy.disk.databases import DatabaseOpen
from proxy.disk.files import read
from proxy.gate import host_answers
from proxy.plan.whole_databases import open_databases
from proxy.queue import dependencies
from proxy.queue.pending import ALREADY_DONE, get_pending, refresh, restage
from proxy.queue.replan import Problem
from proxy.queue.self_approval import require_person
from proxy.queue.sets import as_one, net_plan
from proxy.queue.state import Gate
from proxy.review import left_out, outbox
from proxy.review.agent_messages import diff_of_file
from proxy.review.hunks import only_hunks
from proxy.review.partial_approval import Choice, apply_choice
from proxy.store.errors import StoreError
from proxy.util.errors import EXPECTED, Refusal, explain, is_temporary_error
from proxy.util.paths import overlap


class Stale(Refusal):
    """The change is no longer at the revision that the person was shown."""

    def __init__(self, change: Change) -> None:
        what = "was edited" if change.edited and not change.stale else "is stale: its files changed"
        super().__init__(
            f"Change {change.id} {what}, so nothing was written. "
            f"It is now at revision {change.revision}, which needs its own approval."
        )
        self.change = change


class OnAnotherBranch(Refusal):
    """The person is not on the branch of the change's task."""


def user_label(where: str) -> str:
    """Return the name under which the history records the user, in the form "USER (where)"."""
    try:
        return f"{getpass.getuser()} ({where})"
    # The user has no name, as in a container or when USERNAME is not set.
    except (KeyError, OSError, ImportError):
        return where


def approve(
    gate: Gate,
    shown: Mapping[int, int],
    by: str | Decider,
    hunks: Collection[int] | None = None,
    *,
    choice: Choice | None = None,
    landing: Callable[[Change], BranchMove | None] | None = None,
) -> Change:
    """Apply one change, or staged changes as a set, if each is still at the revision shown.

    `shown` maps the id of each change to that revision. `by` is the name of the person who
    approves, or the rules and grants that approve. `choice` says what to leave out, in any of the
    files. Alternatively, `hunks` gives the numbers of the hunks to approve. `landing` makes the
    commits for exactly what is about to be written, and returns the move that goes with it.
    """
    by = Decider(by) if isinstance(by, str) else by
    if gate.changes.entry(min(shown)).host:
        if by.authority is not Authority.PERSON or len(shown) > 1:
            raise Refusal(f"Change {min(shown)} needs the person's own answer.")
        return allow_host(gate, min(shown), by.name, "task")
    if by.authority is Authority.PERSON:
        require_person(gate)
    with gate.exclusive():
        members = replan_as_shown(
            gate, [get_pending(gate, number) for number in sorted(shown)], shown
        )
        if by.authority is not Authority.PERSON and any(m.put_back for m in members):
            raise Refusal("Only the person may approve a change that was rejected and put back.")
        waiting = waiting_for_databases(members) if hunks is None else {}
        if 0 < len(waiting) < len(members) and not landing:
            _approve_rest(gate, members, waiting, by, choice or {})
        change = as_one(gate, members)
        # Planning a set reads a file more than once. If the file is saved between two reads,
        # planning the set again gives a different plan.
        if (
            len(members) > 1
            and net_plan(gate, replan_as_shown(gate, members, shown)) != change.plan
        ):
            raise Refusal("The files changed while the set was checked. Nothing was written.")
        if hunks is not None:
            choice = only_hunks(change, hunks)
        if choice:
            kept = apply_choice(change, choice)
            change = replace(kept, left_out=left_out.between(kept, change, choice, gate.save_limit))
        post = partial(outbox.with_decision(gate, members, change).post, gate)
        if change.forwarded:
            with gate.db.transaction():
                post()
                return gate.changes.put(with_state(change, "approved", by, ""))
        move = landing(change) if landing else None
        try:
            change = gate.committer.commit(_with_note(change, members), by, post, move)
        except StoreError:
            raise
        except EXPECTED as error:
            if isinstance(error, ChangedOnDisk):
                replan_as_shown(gate, members, shown)
            elif is_temporary_error(error):
                raise _still_pending_refusal(members[0], explain(error)) from None
            elif not (change.staged or move):
                # A staged change stays pending, so that a full disk does not cost all that work.
                gate.changes.put(with_state(members[0], "failed", by, explain(error)))
            raise Refusal(f"Nothing was written. {explain(error)}") from None
        # The change is applied. If this fails, the other changes are planned again when they are
        # next shown.
        with suppress(*EXPECTED):
            restage(gate, *members)
        return change


def waiting_for_databases(members: Sequence[Change]) -> dict[int, str]:
    """Map the id of each change that has to wait for an open database to that database's path.

    A change has to wait if it touches the database, or builds on a change that does.
    """
    waiting: dict[int, str] = {}
    in_use = open_databases(step for member in members for step in member.plan.steps)
    for database in in_use:
        for member in dependencies.touching_with_dependents(list(members), files_of(database)):
            waiting.setdefault(member.id, database)
    return waiting


def _approve_rest(
    gate: Gate, members: Sequence[Change], waiting: Mapping[int, str], by: Decider, choice: Choice
) -> NoReturn:
    """Apply the changes that wait for no database, then raise to say the rest are pending."""
    rest = {member.id: member.revision for member in members if member.id not in waiting}
    held = [path for member in members if member.id in waiting for path in member.paths]
    choice = {path: part for path, part in choice.items() if not overlap([path], held)}
    applied = approve(gate, rest, by, choice=choice)
    causes = " ".join(explain(DatabaseOpen(name)) for name in dict.fromkeys(waiting.values()))
    numbers = ", ".join(map(str, sorted(waiting)))
    raise Refusal(
        f"Change {numbers} is still pending. {causes} The rest was applied, as change {applied.id}."
    )


def replan_as_shown(
    gate: Gate, changes: Sequence[Change], shown: Mapping[int, int]
) -> list[Change]:
    """Plan the changes again and return them. Raise unless they can be applied as they were shown.

    A change that can no longer be planned is stored as failed, unless the cause is temporary. A
    change that a rule now denies is stored as rejected.
    """
    if missing := set(dependencies.group_of(gate, shown)) - set(shown):
        raise Refusal(f"It builds on change {min(missing)}, which has to be approved with it.")
    checked = refresh(gate, changes)
    for change, problem in checked:
        verdict = gate.rules_for(gate.agents.get(change.agent_id)).judge(change)
        if change.permission and is_agent_gone(gate, change):
            problem = Problem("The agent that asked has gone.")
        if problem and problem.is_away:
            raise OnAnotherBranch(f"Nothing was written. {problem}")
        if problem and problem.is_temporary:
            raise _still_pending_refusal(change, problem.cause)
        if problem:
            _close(gate, change, "failed", NOBODY, problem.cause)
            raise Refusal(f"Change {change.id} failed, and nothing was written. {problem}")
        if verdict.action == "deny":
            _close(
                gate, replace(change, rejection=change.id), "rejected", verdict.by, verdict.reason
            )
            raise Refusal(f"Change {change.id} was rejected. {verdict.reason}")
        if change.revision != shown[change.id]:
            raise Stale(change)
    return [change for change, _ in checked]


def allow_host(gate: Gate, number: int, by: str, scope: AnswerScope) -> Change:
    """Approve a question about a host, and remember the answer within `scope`."""
    require_person(gate)
    with gate.exclusive(), gate.db.transaction():
        question = with_state(get_pending(gate, number), "applied", Decider(by))
        host_answers.remember_decision(gate, question, scope, allowed=True)
        return gate.changes.put(question)


def reject(
    gate: Gate, ids: Collection[int], by: str, reason: str = "", scope: AnswerScope = "task"
) -> list[Change]:
    """Reject one change, or several that one task staged. A host stays refused within `scope`."""
    require_person(gate)
    with gate.exclusive():
        with gate.db.transaction():
            changes = [
                with_state(get_pending(gate, number), "rejected", Decider(by), reason)
                for number in ids
            ]
            changes = [replace(change, rejection=changes[0].id) for change in changes]
            outbox.with_decision(gate, changes).post(gate)
            for change in changes:
                host_answers.remember_decision(gate, change, scope, allowed=False)
                gate.changes.put(change)
        restage(gate, *changes)
    return changes


def withdraw(gate: Gate, number: int, reason: str) -> bool:
    """Withdraw a change that is pending or approved. Return False if it is too late for that.

    A change that the person put back is never withdrawn, because no call of the agent owns it.
    """
    with gate.exclusive():
        change = gate.changes.get(number)
        if change.state not in ("pending", "approved") or change.put_back:
            return False
        _close(gate, change, "withdrawn", NOBODY, reason)
        return True


def _still_pending_refusal(change: Change, cause: str) -> Refusal:
    return Refusal(f"Nothing was written, and change {change.id} is still pending. {cause}")


def _close(gate: Gate, change: Change, state: State, by: Decider, reason: str) -> None:
    restage(gate, gate.changes.put(with_state(change, state, by, reason)))


def is_agent_gone(gate: Gate, change: Change) -> bool:
    return all(agent.id != change.agent_id for agent in gate.agents.connected())


def _with_note(change: Change, members: Sequence[Change]) -> Change:
    """Return the change with a note for the agent on each result that differs from its request."""
    notes = [ALREADY_DONE] if len(members) == 1 and has_nothing_to_do(change) else []
    for member in members:
        if member.whole_file and member.expected:
            written = member.plan.rewrite[1] if member.plan.rewrite else member.whole_file[1]
            if written == member.expected:
                continue
            how = "The person edited it" if member.edited else "It was merged with changes on disk"
            diff = Diff.between(member.expected, written, read, member.plan.encoding)
            notes.append(
                f"{member.paths[-1]} is not as you sent it. {how} before it was written. "
                f"From your version to the approved one:\n{diff_of_file(member.paths[-1], diff)}"
            )
        elif member.merged:
            notes.append(
                f"Change {member.id} was merged with changes on disk. Read its files again."
            )
    return replace(change, note="\n".join(filter(None, [*notes, change.note])))


def has_nothing_to_do(change: Change) -> bool:
    return not change.plan.steps and not change.question
