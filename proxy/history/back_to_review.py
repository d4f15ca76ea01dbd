"""Queue a task's undone work again, as one change that waits for a new review."""

import time

from proxy.change.intents import Transform, Transition
from proxy.change.kinds import Kind
from proxy.change.plans import Plan, Put, Rename, Step
from proxy.change.records import Change
from proxy.disk.overlay import Overlay
from proxy.history import undo_applied
from proxy.history.undo_rejection import planned_for_queue
from proxy.queue.self_approval import require_person
from proxy.queue.state import Gate
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors


def back_to_review(gate: Gate, task: int, by: str) -> Change:
    """Put what the task's last undo took back in the queue, and return it. No file is written."""
    require_person(gate)
    with gate.exclusive():
        undone = {entry.id: entry for entry in gate.changes.of_task(task, ["undone"])}
        undos = (e for e in gate.changes.newest_first() if e.kind == Kind.UNDO and undone)
        undo = next(
            (e for e in undos if e.state == "applied" and undone.keys() >= {*e.covers}), None
        )
        if not undo:
            raise Refusal(f"Task {task} has no undone work to put back in review.")
        if any(e.put_back and e.id > undo.id for e in gate.changes.of_task(task, ["pending"])):
            raise Refusal(f"Task {task} is back in review already.")
        redo, covered = undo_applied.preview(gate, [undo.id]), [undone[n] for n in undo.covers]
        proposer = next((entry for entry in covered if entry.agent_id), None)
        if not proposer:
            raise Refusal(f"Task {task} proposed none of that work. Undo change {undo.id} instead.")
        draft = Change(
            agent_id=proposer.agent_id,
            task=task,
            agent=proposer.agent,
            tool=proposer.tool,
            kind=Kind.UPDATE,
            created=time.time(),
            staged=gate.tasks.get(task).staging,
            reason=f"It was undone as change {undo.id}, and put back by {by}.",
            put_back=True,
            warnings=tuple(dict.fromkeys(mark for entry in covered for mark in entry.warnings)),
            intent=_as_transform(redo.plan.steps),
            plan=Plan((), (), redo.plan.encoding),
        )
        change = planned_for_queue(gate, draft, f"Task {task} cannot be put back in review.")
        gate.changes.save_content(change)
        return gate.changes.put(change)


def _as_transform(steps: tuple[Step, ...]) -> Transform:
    before, after = Overlay(), Overlay().after(steps)
    moves = [step for step in steps if isinstance(step, Rename)]
    targets = {move.path for move in moves}
    transitions = [
        Transition(m.path, before.node(m.source), after.node(m.path), m.source) for m in moves
    ]
    # A transform makes a missing parent folder by itself.
    for step in Plan(tuple(targets), steps).main_steps:
        if isinstance(step, Put) and targets.isdisjoint((step.path, *ancestors(step.path))):
            transitions.append(Transition(step.path, step.old, step.new))
    return Transform(tuple(transitions))
