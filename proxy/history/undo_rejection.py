"""Undo a rejection by putting the changes back in the queue, without writing any file."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from proxy.change.deciders import Authority
from proxy.change.intents import Edit, given_files
from proxy.change.marks.concerns import Concern
from proxy.change.records import Change, ChangeSummary
from proxy.change.states import with_state
from proxy.gate.decisions import has_nothing_to_do, is_agent_gone
from proxy.queue import dependencies
from proxy.queue.pending import differs, store_all
from proxy.queue.replan import recheck_in_order
from proxy.queue.self_approval import require_person
from proxy.queue.sets import as_one
from proxy.queue.state import Gate
from proxy.review import left_out
from proxy.util.errors import Refusal

_PRUNED = "What it would write has been pruned."


@dataclass
class PutBack:
    """The effect on the queue of putting some rejected changes back."""

    rejected: list[ChangeSummary]  # These are the changes as the history has them.
    # These are the changes as they would be in the queue.
    returning: list[Change] = field(default_factory=list)
    # This says why each of the other changes cannot return.
    staying: dict[int, str] = field(default_factory=dict)
    # These pending changes would be planned again.
    replanned: list[Change] = field(default_factory=list)
    # The returning changes build on these pending changes.
    needed: list[Change] = field(default_factory=list)

    def as_one(self, gate: Gate) -> Change:
        """Return the returning changes and those they build on as one diff, for display."""
        members = sorted([*self.needed, *self.returning], key=lambda change: change.id)
        return as_one(gate, [change for change in members if change.plan.steps] or members[:1])


def are_rejections(gate: Gate, ids: Collection[int]) -> bool:
    """Return True if undoing these changes means putting them back in the queue.

    A mix of rejected changes and others is refused.
    """
    entries = [gate.changes.entry(number) for number in sorted(ids)]
    rejected = [entry for entry in entries if entry.can_be_put_back]
    if rejected and (other := next((e for e in entries if not e.can_be_put_back), None)):
        raise Refusal(
            f"Change {rejected[0].id} is {rejected[0].state}, and change {other.id} is "
            f"{other.state}. Undo them separately."
        )
    return bool(rejected)


def rejected_in(gate: Gate, task: int) -> list[int]:
    """Return the ids of the task's changes that the user rejected, apart from refused hosts."""
    rejected = (entry for entry in gate.changes.of_task(task, ["rejected"]) if not entry.host)
    return [entry.id for entry in rejected if entry.decided_by.authority is Authority.PERSON]


def preview(gate: Gate, ids: Collection[int], by: str) -> PutBack:
    """Plan putting changes back, each with the changes that were rejected together with it.

    Raise `Refusal` if none of them can return.
    """
    plan = PutBack(_whole_rejections(gate, ids))
    by_task = defaultdict[int, list[Change]](list)
    for entry in plan.rejected:
        change = gate.changes.get(entry.id)
        if obstacle := _why_cannot_return(gate, change):
            plan.staying[change.id] = obstacle
        else:
            by_task[change.task].append(_reopen(gate, change, by))
    for task, changes in by_task.items():
        _plan_in_task(gate, task, changes, plan)
    if not plan.returning:
        number = min(plan.staying.keys() & ids)
        raise Refusal(f"Change {number} cannot be put back. {plan.staying[number]}")
    return plan


def put_back(gate: Gate, ids: Collection[int], by: str) -> PutBack:
    require_person(gate)
    with gate.exclusive():
        plan = preview(gate, ids, by)
        store_all(gate, [*plan.returning, *plan.replanned])
    return plan


def partly_approved(gate: Gate, ids: Collection[int]) -> Change | None:
    """Return the one change or set that these ids name, if its left-out part is still saved."""
    top_level_ids = {gate.changes.entry(number).part_of or number for number in ids}
    change = gate.changes.get(top_level_ids.pop())
    return change if change.left_out and not top_level_ids else None


def preview_left_out(gate: Gate, number: int, by: str) -> Change:
    """Return the part left out of an approved change, as a new change that is not stored yet."""
    approved = gate.changes.get(gate.changes.entry(number).part_of or number)
    draft = replace(left_out.as_change(approved, by), staged=approved.staged)
    refusal = f"What was left out of change {approved.id} cannot be put back."
    return planned_for_queue(gate, [draft], refusal)[0]


def planned_for_queue(gate: Gate, drafts: Sequence[Change], refusal: str) -> list[Change]:
    """Plan one task's new changes on top of its set. Unless all can be queued, raise `refusal`."""
    if any(is_pruned(gate, draft) for draft in drafts):
        raise Refusal(f"{refusal} {_PRUNED}")
    staged = dependencies.staged_in(gate, drafts[0].task) if drafts[0].staged else []
    earlier = [gate.changes.get(entry.id) for entry in staged]
    planned = []
    for change, problem in recheck_in_order(gate, [*earlier, *drafts])[len(earlier) :]:
        if obstacle := problem or _why_cannot_return(gate, change):
            raise Refusal(f"{refusal} {obstacle}")
        # Nobody has seen an earlier diff of the change, but `approve --all` must refuse a conflict.
        planned.append(replace(change, stale=change.conflict, revision=2 if change.conflict else 1))
    if all(map(has_nothing_to_do, planned)):
        raise Refusal(f"{refusal} It would change nothing.")
    return planned


def put_back_left_out(gate: Gate, number: int, by: str) -> Change:
    require_person(gate)
    with gate.exclusive():
        change = preview_left_out(gate, number, by)
        approved = gate.changes.get(gate.changes.entry(number).part_of or number)
        gate.changes.save_content(change)
        with gate.db.transaction():
            gate.changes.put(replace(approved, left_out=None))
            return gate.changes.put(change)


def _whole_rejections(gate: Gate, ids: Collection[int]) -> list[ChangeSummary]:
    """Return these changes and those that were rejected together with them, oldest first."""
    named = {number: gate.changes.entry(number) for number in ids}
    for entry in named.values():
        if not entry.can_be_put_back:
            raise Refusal(f"Change {entry.id} is {entry.state}, so it cannot be put back.")
    rejections = {entry.rejection for entry in named.values()} - {0}
    together = {
        entry.id: entry
        for task in {entry.task for entry in named.values()}
        for entry in gate.changes.of_task(task, ["rejected", "withdrawn"])
        if entry.rejection in rejections
    }
    return sorted((named | together).values(), key=lambda entry: entry.id)


def _why_cannot_return(gate: Gate, change: Change) -> str:
    """Return why a change cannot return whatever its files now hold, or "" if it can."""
    if change.question and change.question.why_not_put_back:
        return change.question.why_not_put_back
    if change.permission and is_agent_gone(gate, change):
        return "The agent that asked has gone."
    if is_pruned(gate, change):
        return _PRUNED
    verdict = gate.rules_for(gate.agents.get(change.agent_id)).judge(change)
    return f"{verdict.reason} Change the rule first." if verdict.action == "deny" else ""


def is_pruned(gate: Gate, change: Change) -> bool:
    """Return True if content that the change needs has been pruned.

    The content that the change would replace is not needed, because it is read from the disk again.
    """
    intent = change.intent
    if not intent or (isinstance(intent, Edit) and not intent.replacements):
        return True
    own = (*given_files(intent), *filter(None, (change.base, change.expected)))
    return not all(gate.blobs.renew(file.digest) for file in own if file.hashed)


def _reopen(gate: Gate, change: Change, by: str) -> Change:
    """Return a rejected change as a pending one.

    The program that would have written a forwarded change has already had its answer. So Writegate
    now writes the change itself, exactly as it is shown.
    """
    decider = f" by {change.decided_by}" if change.decided_by else ""
    cause = f" ({change.reason})" if change.reason else ""
    reason = f"It was {change.state}{decider}{cause}, and put back by {by}."
    return replace(
        with_state(change, "pending", reason=reason),
        put_back=True,
        rejection=0,
        forwarded=False,
        staged=gate.tasks.get(change.task).staging and not change.question,
        warnings=tuple(w for w in change.warnings if w.concern != Concern.UNCERTAIN),
    )


def _plan_in_task(gate: Gate, task: int, changes: Sequence[Change], plan: PutBack) -> None:
    """Add one task's returning changes to `plan`.

    Staged changes take their old places in the set, so later changes are planned on top of them.
    """
    reopened = {change.id: change for change in changes}
    waiting = {entry.id: gate.changes.get(entry.id) for entry in _related(gate, task, changes)}
    stuck = {c.id for c, problem in recheck_in_order(gate, waiting.values()) if problem}
    in_order = [change for _, change in sorted((reopened | waiting).items())]
    checked = recheck_in_order(gate, in_order)
    others = [e for e in gate.changes.of_task(task, ["rejected"]) if e.id not in reopened]
    for change, problem in checked:
        if change.id in reopened:
            if problem or has_nothing_to_do(change):
                cause = problem.cause if problem else "It would change nothing."
                plan.staying[change.id] = cause + _missing_base_hint(change, others)
            else:
                plan.returning.append(change)
        elif problem and change.id not in stuck:
            raise Refusal(
                f"Nothing was put back: change {change.id} was staged after the rejection, and "
                f"would no longer apply. Decide on it first. {problem}"
            )
        elif differs(change, waiting[change.id]):
            plan.replanned.append(change)
    workable = [change for change, problem in checked if change.staged and not problem]
    plan.needed += (c for c in dependencies.with_needs(workable, reopened) if c.id in waiting)


def _related(gate: Gate, task: int, changes: Sequence[Change]) -> Iterable[ChangeSummary]:
    """Return the pending changes that these build on or that build on these, oldest first."""
    staged = dependencies.staged_in(gate, task)
    paths = (path for change in changes if change.staged for path in change.paths)
    affected = dependencies.touching_with_dependents(staged, paths)
    return dependencies.with_needs(staged, {entry.id for entry in affected})


def _missing_base_hint(change: Change, rejected: Sequence[ChangeSummary]) -> str:
    """Return a sentence naming another rejected change that this change may build on, or ""."""
    footprint = dependencies.Footprint(change.paths if change.staged else ())
    for entry in reversed(rejected):
        if entry.id < change.id and footprint.overlaps(entry.paths):
            return f" It may need change {entry.id}, which is rejected too."
    return ""
