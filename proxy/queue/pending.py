"""Keep the stored plans of pending changes up to date with the disk and with each other."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from proxy.change.deciders import NOBODY
from proxy.change.records import Change
from proxy.change.states import with_state
from proxy.disk.as_planned import as_planned
from proxy.queue import dependencies
from proxy.queue.replan import PLANNED_AWAY, Checked, Problem, recheck_in_order, recheck_on
from proxy.queue.state import Gate
from proxy.util.errors import Refusal

ALREADY_DONE = (
    "Someone else had made this change meanwhile, so nothing was written. "
    "Their version may hold more: read it before you change it again."
)


def get_pending(gate: Gate, number: int) -> Change:
    """Return the change with this id, or refuse if the change is not pending."""
    change = gate.changes.get(number)
    if change.state != "pending":
        raise Refusal(f"Change {number} is already {change.state}.")
    return change


def refresh_queue(gate: Gate, paths: Iterable[str] | None = None) -> dict[int, str]:
    """Mark the pending changes that have gone stale: all of them, or those at these paths.

    Return the cause, by id, for each change that cannot be applied now.
    """
    queue = gate.changes.entries(["pending"])
    suspects = queue if paths is None else dependencies.touching_with_dependents(queue, paths)
    return {
        change.id: problem.cause
        for group in dependencies.decision_groups(queue, (entry.id for entry in suspects))
        for change, problem in bring_up_to_date(gate, dependencies.group_of(gate, group))
        if problem
    }


def bring_up_to_date(gate: Gate, ids: Sequence[int]) -> list[tuple[Change, Problem | None]]:
    """Plan these pending changes again, and return each with the problem that it has, if any.

    A change that someone has already made on disk is recorded as applied, and is not returned.
    """

    def still_pending() -> list[Change]:
        return [change for change in map(gate.changes.get, ids) if change.state == "pending"]

    changes = still_pending()
    checked = recheck_in_order(gate, changes)
    any_differs = any(differs(new, old) for (new, _), old in zip(checked, changes, strict=True))
    if not (any_differs or _already_on_disk(checked)):
        return checked
    # Without the lock, a write in progress would look like the person's own.
    with gate.exclusive():
        checked = refresh(gate, still_pending())
        done = _already_on_disk(checked)
        for change in done.values():
            gate.committer.commit(replace(change, note=ALREADY_DONE), NOBODY)
        return [(change, problem) for change, problem in checked if change.id not in done]


def _already_on_disk(checked: Sequence[tuple[Change, Problem | None]]) -> dict[int, Change]:
    """Return the changes whose result is on the disk itself, and not only in a staged change."""
    done, open_paths = {}, dependencies.Footprint()
    for change, problem in checked:
        needs_decision = problem or change.forwarded or change.question
        if needs_decision or change.plan.steps or open_paths.overlaps(change.paths):
            open_paths.add(change.paths)
        else:
            done[change.id] = change
    return done


def refresh(gate: Gate, changes: Sequence[Change]) -> list[tuple[Change, Problem | None]]:
    """Plan pending changes again and store the result. The caller must hold the gate's lock."""
    checked = recheck_in_order(gate, changes)
    store_all(gate, [n for (n, _), old in zip(checked, changes, strict=True) if differs(n, old)])
    return checked


def restage(gate: Gate, *decided: Change) -> None:
    """Plan again the changes staged on top of `decided`. Withdraw any that no longer apply."""
    if not decided[0].staged:
        return
    staged = dependencies.staged_in(gate, decided[0].task)
    affected = dependencies.touching_with_dependents(
        staged, (path for change in decided for path in change.paths)
    )
    group = dependencies.with_needs(staged, {entry.id for entry in affected})
    names = ", ".join(str(change.id) for change in decided[:10])
    before = [gate.changes.get(entry.id) for entry in group]
    checked = refresh(gate, before)
    if any(problem and problem.is_away for _, problem in checked):
        checked = _refresh_away(gate, before, decided)
    for original, (change, problem) in zip(before, checked, strict=True):
        if problem and problem.is_temporary:
            continue
        if problem or not change.plan.steps:
            cause = problem or "It would change nothing."
            reason = f"It no longer applies after the decision on change {names}. {cause}"
            # The change keeps the plan that was shown, in case the person puts the change back.
            withdrawn = with_state(original, "withdrawn", NOBODY, reason)
            gate.changes.put(replace(withdrawn, rejection=decided[0].rejection or decided[0].id))


def _refresh_away(gate: Gate, changes: Sequence[Change], decided: Sequence[Change]) -> Checked:
    """Plan the changes without `decided`, on the files as they were on their task's branch."""
    # An edited change is among both. Its steps from before the edit are those that others built on.
    by_id = {change.id: change for change in (*changes, *decided)}
    view = as_planned(step for number in sorted(by_id) for step in by_id[number].plan.steps)
    checked: Checked = [
        (replace(new, warnings=old.warnings, planned=PLANNED_AWAY), problem)
        for (new, problem), old in zip(recheck_on(gate, changes, view)[0], changes, strict=True)
    ]
    store_all(gate, [n for (n, _), old in zip(checked, changes, strict=True) if differs(n, old)])
    return checked


def store_all(gate: Gate, changes: Sequence[Change]) -> list[Change]:
    """Save the content of the changes, store them in one transaction, and return them with ids."""
    if not changes:
        return []
    gate.blobs.save(file for change in changes for file in change.contents())
    with gate.db.transaction():
        return [gate.changes.put(change) for change in changes]


def differs(new: Change, old: Change) -> bool:
    """Return True if two versions of a change differ in more than when they were planned."""
    return replace(new, planned=old.planned) != old
