"""Queue a task's undone work again, file by file, for a new review."""

import os
import stat
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from proxy.change.database_files import main_file
from proxy.change.intents import Transform, Transition
from proxy.change.kinds import Kind
from proxy.change.marks.concerns import Mark
from proxy.change.nodes import Folder
from proxy.change.plans import Plan, Put, Rename, Step
from proxy.change.records import Change
from proxy.change.tree_builder import NEW_FOLDER
from proxy.change.tree_steps import reverse_steps
from proxy.disk.overlay import Overlay
from proxy.history import undo_applied
from proxy.history.undo_rejection import planned_for_queue
from proxy.queue.dependencies import Footprint
from proxy.queue.pending import store_all
from proxy.queue.self_approval import require_person
from proxy.queue.state import Gate
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors


def back_to_review(gate: Gate, task: int, by: str) -> list[Change]:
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
        redo, covered = _redo(gate, task, undo.id), [undone[n] for n in undo.covers]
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
            plan=Plan((), (), redo.encoding),
        )
        reviewed = [
            e for e in undone.values() if not e.covers and (e.part_of or e.id) in undo.covers
        ]
        marked = [(Footprint(entry.paths), entry.warnings) for entry in reviewed if entry.warnings]
        drafts = [
            replace(draft, intent=Transform(tuple(group)), warnings=_marks_of(group, marked))
            for group in _groups(_transitions(redo.steps))
        ]
        changes = planned_for_queue(gate, drafts, f"Task {task} cannot be put back in review.")
        return store_all(gate, changes)


def _redo(gate: Gate, task: int, undo: int) -> Plan:
    """Return the reverse of an undo. Where a file has changed since, it returns as a conflict."""
    try:
        return undo_applied.preview(gate, [undo]).plan
    except undo_applied.FileInTheWay as refusal:
        plan = gate.changes.get(undo).plan
        # What a move takes along is only known from the disk.
        if any(isinstance(step, Rename) for step in plan.steps):
            raise Refusal(
                f"Task {task} moved files, so it can only be put back in review while its files "
                f"are as the undo left them. {refusal.obstacle}"
            ) from None
        return replace(plan, steps=tuple(reverse_steps(plan.steps)))


def _transitions(steps: tuple[Step, ...]) -> list[Transition]:
    before, after = Overlay(), Overlay().after(steps)
    moves = [step for step in steps if isinstance(step, Rename)]
    targets = {move.path for move in moves}
    transitions = [
        Transition(m.path, before.node(m.source), after.node(m.path), m.source) for m in moves
    ]
    # A transform makes a missing parent folder by itself.
    for step in Plan(tuple(targets), steps).main_steps:
        if isinstance(step, Put) and targets.isdisjoint((step.path, *ancestors(step.path))):
            transitions += _file_by_file(Transition(step.path, step.old, step.new))
    return transitions


def _file_by_file(whole: Transition) -> Iterator[Transition]:
    """Split a new folder into its files. It is listed too if it is empty or its mode is unusual."""
    folder = whole.now
    if whole.was or not isinstance(folder, Folder):
        yield whole
        return
    mode = folder.meta.mode if folder.meta else stat.S_IMODE(NEW_FOLDER)
    if ~mode & stat.S_IRWXU:  # Nothing could be put into such a folder afterwards.
        yield whole
        return
    if mode != stat.S_IMODE(NEW_FOLDER) or not folder.entries:
        yield replace(whole, now=replace(folder, entries={}))
    for name, node in sorted(folder.entries.items()):
        yield from _file_by_file(Transition(os.path.join(whole.path, name), None, node))


def _groups(transitions: Sequence[Transition]) -> list[list[Transition]]:
    """Return one group for each change. Most hold one transition.

    The files of a database stay together. So does all that involves a name which a move frees.
    """
    taken = Footprint(each.path for each in transitions)
    reused = [each for each in transitions if each.source and taken.overlaps([each.source])]
    tangled = Footprint(path for each in reused for path in _paths_of(each))
    groups = defaultdict[str, list[Transition]](list)
    for each in transitions:
        groups["" if tangled.overlaps(_paths_of(each)) else main_file(each.path)].append(each)
    return [*groups.values()]


def _marks_of(
    group: Sequence[Transition], marked: Sequence[tuple[Footprint, tuple[Mark, ...]]]
) -> tuple[Mark, ...]:
    """Return the marks that the review showed at the group's paths."""
    paths = [path for each in group for path in _paths_of(each)]
    found = (mark for footprint, marks in marked if footprint.overlaps(paths) for mark in marks)
    return tuple(dict.fromkeys(found))


def _paths_of(transition: Transition) -> list[str]:
    return [*filter(None, (transition.source, transition.path))]
