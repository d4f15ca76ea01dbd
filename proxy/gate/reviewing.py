"""What a person is shown before deciding, and their own edits to it."""

import math
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from proxy.change.intents import Write
from proxy.change.nodes import File
from proxy.change.plans import Plan
from proxy.change.records import Change, State
from proxy.disk.files import read
from proxy.disk.net import net_steps
from proxy.disk.overlay import Overlay
from proxy.errors import Refusal
from proxy.gate.checking import recheck_in_order, three_way
from proxy.gate.gate import Gate
from proxy.gate.summary import TEXT_KINDS, summarised
from proxy.gate.tasks import dependencies


@dataclass(frozen=True)
class Review:
    change: Change  # several staged changes are one change of kind "set"
    members: tuple[Change, ...] = ()
    problem: str = ""  # why it could not be applied now

    @property
    def revisions(self) -> dict[int, int]:
        """What to approve, so that only what was shown can be written."""
        return {member.id: member.revision for member in self.members}


def look(gate: Gate, ids: Collection[int]) -> Review:
    """Pending changes as they would be applied now, with those they need. Others as they were."""
    if not (checked := _up_to_date(gate, dependencies.group_of(gate, ids))):
        decided = gate.changes.get(max(ids))
        return Review(decided, (decided,))
    members = tuple(change for change, _ in checked)
    if failed := [f"Change {change.id}: {problem}" for change, problem in checked if problem]:
        workable = [change for change, problem in checked if not problem]
        shown = as_one(gate, workable) if len(members) > 1 and workable else members[-1]
        return Review(shown, members, failed[0] if len(members) > 1 else checked[0][1])
    return Review(as_one(gate, members), members)


def refresh_queue(gate: Gate, paths: Iterable[str] | None = None) -> dict[int, str]:
    """Mark the pending changes that have gone stale: all, or those at these paths.

    Returns the cause for each one that cannot be applied now.
    """
    queue = gate.changes.entries(["pending"])
    suspects = queue if paths is None else dependencies.following(queue, paths)
    return {
        change.id: problem
        for group in dependencies.decision_groups(queue, (entry.id for entry in suspects))
        for change, problem in _up_to_date(gate, dependencies.group_of(gate, group))
        if problem
    }


def _up_to_date(gate: Gate, ids: Sequence[int]) -> list[tuple[Change, str]]:
    def still_pending() -> list[Change]:
        return [change for change in map(gate.changes.get, ids) if change.state == "pending"]

    changes = still_pending()
    checked = list(recheck_in_order(gate, changes))
    if not any(differs(new, old) for (new, _), old in zip(checked, changes, strict=True)):
        return checked
    with gate.exclusive():  # or a write in mid-flight would look like the person's own
        return refresh(gate, still_pending())


def refresh(gate: Gate, changes: Sequence[Change]) -> list[tuple[Change, str]]:
    """Plan pending changes again and store the result. Hold the gate's lock."""
    checked = list(recheck_in_order(gate, changes))
    store_all(gate, [n for (n, _), old in zip(checked, changes, strict=True) if differs(n, old)])
    return checked


def store_all(gate: Gate, changes: Sequence[Change]) -> None:
    for change in changes:
        gate.changes.save_content(change)
    if changes:
        with gate.db.transaction():
            for change in changes:
                gate.changes.put(change)


def differs(new: Change, old: Change) -> bool:
    return replace(new, planned=old.planned) != old


def as_one(gate: Gate, members: Sequence[Change], *, renames: bool = True) -> Change:
    """Staged changes as their net effect on the disk."""
    first = members[0]
    if len(members) == 1 and renames:
        return first
    plan = net_plan(gate, members, renames=renames)
    whole = Change(
        agent_id=first.agent_id,
        agent=first.agent,
        tool="",
        kind="set",
        created=time.time(),
        staged=True,
        stale=any(member.stale for member in members),
        conflict=any(member.conflict for member in members),
        edited=any(member.edited for member in members),
        warnings=tuple(warning for member in members for warning in member.warnings),
        covers=tuple(member.id for member in members),
        plan=plan,
    )
    return summarised(whole, plan, gate.agents.get(first.agent_id).roots)


def net_plan(gate: Gate, members: Sequence[Change], *, renames: bool = True) -> Plan:
    goal = Overlay().after(step for member in members for step in member.plan.steps)
    # Changes that each can be undone must not add up to one that cannot.
    budget = math.inf if all(member.undoable for member in members) else gate.save_limit
    encodings = {member.plan.encoding for member in members}
    encoding = encodings.pop() if len(encodings) == 1 else "utf-8"
    return Plan.of(net_steps(goal, budget, renames=renames), encoding)


def draft(change: Change) -> bytes:
    """What the person's editor starts from: the proposal, or both sides of a conflict."""
    if change.forwarded:
        raise Refusal("Another program writes this change, so it cannot be edited.")
    if change.kind not in TEXT_KINDS or not change.plan.rewrite:
        raise Refusal("Only a change that writes one file can be edited.")
    old, new = change.plan.rewrite
    merged = three_way(change, old) if change.conflict and old else None
    return merged.data if merged else read(new)


def revise(gate: Gate, shown: Change, data: bytes) -> Change:
    """Make the person's version of `shown` its next revision. Nothing is written yet."""
    assert shown.plan.rewrite
    old, proposed = shown.plan.rewrite
    if File.of(data) == old:
        raise Refusal("Your version is the file as it stands. Reject the change instead.")
    with gate.exclusive():
        current = pending(gate, shown.id)
        content = File.of(data)
        revised = replace(
            current,
            intent=Write(shown.paths[0], content),
            base=old,
            expected=current.expected or proposed,
            edited=True,
            stale=False,
            conflict=False,
            revision=current.revision + 1,
        )
        roots = gate.agents.get(current.agent_id).roots
        store_all(gate, [summarised(revised, shown.plan.writing(data), roots)])
        restage(gate, current)
    return gate.changes.get(shown.id)


def pending(gate: Gate, number: int) -> Change:
    change = gate.changes.get(number)
    if change.state != "pending":
        raise Refusal(f"Change {number} is already {change.state}.")
    return change


def restage(gate: Gate, *decided: Change) -> None:
    """Plan again what was staged on top of these. What can no longer apply is withdrawn."""
    if not decided[0].staged:
        return
    staged = dependencies.staged_by(gate, decided[0].agent_id)
    affected = dependencies.following(staged, (path for change in decided for path in change.paths))
    group = dependencies.with_needs(staged, {entry.id for entry in affected})
    names = ", ".join(str(change.id) for change in decided[:10])
    for change, problem in refresh(gate, [gate.changes.get(entry.id) for entry in group]):
        if problem or not change.plan.steps:
            cause = problem or "It would change nothing."
            reason = f"It no longer applies after the decision on change {names}. {cause}"
            gate.changes.put(closed(change, "withdrawn", "", reason))


def closed(change: Change, state: State, by: str, reason: str) -> Change:
    return replace(change, state=state, decided=time.time(), decided_by=by, reason=reason)
