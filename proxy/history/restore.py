"""Show what has changed since a checkpoint, and restore the checkpoint through the gate."""

import os
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from proxy.change.checkpoints import Checkpoint
from proxy.change.deciders import Decider
from proxy.change.intents import Transform, Transition
from proxy.change.kinds import Kind
from proxy.change.plans import Plan, Put, split_into_leaf_steps
from proxy.change.records import Agent, Change
from proxy.change.tree_diff import steps_of, transitions
from proxy.checkpoints import capture
from proxy.checkpoints.restore.compare import Comparison
from proxy.checkpoints.restore.git_history import GitRestore
from proxy.checkpoints.restore.origins import Origin, origins
from proxy.disk.files import nearest_folder
from proxy.history import already_done
from proxy.history.partial_restore import PartialRestore
from proxy.plan.planner import Planner
from proxy.plan.summary import with_nearest_owners, with_summary
from proxy.queue.self_approval import require_person
from proxy.queue.state import Gate
from proxy.review.partial_approval import Choice
from proxy.util.errors import Refusal
from proxy.util.paths import overlap

_CHANGED = "The files changed since this restore was planned. Nothing was written."
_NO_LIMITS = {"max_file_size": sys.maxsize}  # Size limits apply only to agents.


class Restoration:
    """A comparison of the disk with one checkpoint, or with all the checkpoints of a task."""

    def __init__(
        self, gate: Gate, saved: Sequence[Checkpoint], paths: Sequence[str], task: int | None
    ) -> None:
        self._gate, self.task, self._version = gate, task, gate.db.version()
        self.failed = [checkpoint for checkpoint in saved if checkpoint.problem]
        if not (saved := [checkpoint for checkpoint in saved if not checkpoint.problem]):
            raise Refusal(capture.not_covered_message(self.failed[0]))
        self.name = f"before task {task}" if task else f"checkpoint {saved[0].id}"
        roots = [checkpoint.root for checkpoint in saved]
        real_paths = [_resolve_typed_path(path, roots) for path in paths]
        self.comparisons = [
            Comparison(gate, checkpoint, real_paths, task)
            for checkpoint in _outermost(saved)
            if not real_paths or overlap(real_paths, [checkpoint.root])
        ]
        for path in real_paths:
            if not any(comparison.knows(path) for comparison in self.comparisons):
                where = f"checkpoint {saved[0].id} of {', '.join(roots)}"
                advice = "`writegate checkpoints` lists the others."
                raise Refusal(f"{path} is neither on disk nor saved in {where}. {advice}")

    @classmethod
    def of_checkpoint(cls, gate: Gate, number: int, paths: Sequence[str] = ()) -> "Restoration":
        return cls(gate, [gate.checkpoints.get(number)], paths, None)

    @classmethod
    def of_task(cls, gate: Gate, task: int, paths: Sequence[str] = ()) -> "Restoration":
        gate.tasks.get(task)
        if not (saved := gate.checkpoints.of_task(task)):
            raise Refusal(
                f"Task {task} has no checkpoint: it made no call, checkpoints were off, or its "
                f"own was pruned. `writegate undo --task {task}` takes back what it had approved."
            )
        return cls(gate, list(saved.values()), paths, task)

    @cached_property
    def origins(self) -> list[Origin]:
        return [origin for comparison in self.comparisons for origin in origins(comparison)]

    @cached_property
    def changed_after_task(self) -> list[str]:
        """Return the paths that changed outside the gate after the task was last active.

        Those changes may not be the task's.
        """
        active = self._gate.tasks.get(self.task).active if self.task else float("inf")
        return [o.path for o in self.origins if o.unexplained and o.time > active]

    def is_outdated(self) -> bool:
        """Return True if the history has a change to these roots since they were scanned."""
        applied = map(self._gate.changes.entry, self._gate.apply_log.since(self._version))
        roots = [comparison.root for comparison in self.comparisons]
        return any(overlap(entry.paths, roots) for entry in applied)

    def since(self, *, by_file: bool = False) -> Change:
        """Return the net diff since the checkpoint.

        `by_file` lists deleted folders file by file.
        """
        steps = tuple(
            part
            for c in self.comparisons
            for step in steps_of(c.since, c.root, c.saved_source, c.disk_source)
            for part in (
                split_into_leaf_steps(step)
                if by_file and type(step) is Put and not step.new
                else [step]
            )
        )
        roots = tuple(comparison.root for comparison in self.comparisons)
        return with_summary(_draft("diff", Kind.UPDATE), Plan.of(steps, "utf-8"), roots)

    def preview(self, only: Choice | None = None) -> Change:
        """Return the restore as a change that is not stored yet. `only` limits it to a part."""
        return self._plan(only, [c.history for c in self.comparisons if only is None])

    def without_history(self, shown: Change, only: Choice | None = None) -> Change:
        """Return the preview without git's own files, which would bury the rest of the diff."""
        has_history = only is None and any(c.history.additions for c in self.comparisons)
        return self._plan(None, []) if has_history else shown

    def restore(self, by: str, shown: Change, only: Choice | None = None) -> Change:
        """Apply the restore, or refuse if its plan is no longer the one that was `shown`."""
        # Read git's history again: git may have packed a ref or dropped an object meanwhile, which
        # no plan would notice.
        histories = [c.read_git_history() for c in self.comparisons if only is None]
        gate, wanted = self._gate, self._transitions(only, histories)
        require_person(gate)
        with gate.exclusive():
            relying = already_done.relying_on_task(gate, self.task, shown) if self.task else ()
            with already_done.returning_after(gate, relying):
                return apply_restore(gate, self._roots, wanted, by, shown)

    def _plan(self, only: Choice | None, histories: list[GitRestore]) -> Change:
        reason = f"{'Back' if only is None else 'In part, back'} to {self.name}."
        return plan_restore(self._gate, self._roots, self._transitions(only, histories), reason)

    @cached_property
    def _roots(self) -> tuple[str, ...]:
        """Return each root, or the nearest existing folder above a root that is gone."""
        return tuple(nearest_folder(comparison.root) for comparison in self.comparisons)

    def _transitions(self, only: Choice | None, histories: list[GitRestore]) -> list[Transition]:
        found: list[Transition] = []
        for c in self.comparisons:
            if only is None:
                listed = [*c.back, *c.databases.unchanged_files(c.now, c.goal)]
                found += transitions(listed, c.root, c.disk_source, c.saved_source)
            else:
                found += PartialRestore(c, only).transitions()
        return found + [each for history in histories for each in history.transitions()]


def plan_restore(
    gate: Gate, roots: tuple[str, ...], wanted: Sequence[Transition], reason: str
) -> Change:
    """Plan a restore of the `wanted` transitions, as a change that is not stored yet."""
    # A restore is the user's own act. Rules are for agents, and the comparison has already left out
    # what they deny.
    scope = gate.scope_of(Agent(name="restore", roots=roots, settings=_NO_LIMITS))
    planner = Planner(replace(scope, read_rule=None), gate.save_limit, keeps_owners=False)
    plan = planner.plan(Transform(tuple(wanted), Kind.RESTORE))
    if plan.conflicts:
        raise Refusal(f"{plan.conflicts[0]} has changed meanwhile.")
    return with_nearest_owners(replace(_draft("restore", Kind.RESTORE), reason=reason), plan, roots)


def apply_restore(
    gate: Gate, roots: tuple[str, ...], wanted: Sequence[Transition], by: str, shown: Change
) -> Change:
    """Plan the restore again under the gate's lock, and apply it if the plan equals `shown`."""
    require_person(gate)
    with gate.exclusive():
        try:
            change = plan_restore(gate, roots, wanted, shown.reason)
        except Refusal as refusal:
            raise Refusal(f"{_CHANGED} {refusal}") from None
        if change.plan != shown.plan:
            raise Refusal(_CHANGED)
        return gate.committer.commit(replace(change, agent=by), Decider(by))


def _draft(tool: str, kind: Kind) -> Change:
    return Change(agent=tool, tool=tool, kind=kind, created=time.time(), plan=Plan(()))


def _outermost(saved: Sequence[Checkpoint]) -> list[Checkpoint]:
    kept: list[Checkpoint] = []
    for checkpoint in sorted(saved, key=lambda checkpoint: len(checkpoint.root)):
        if not overlap([checkpoint.root], [other.root for other in kept]):
            kept.append(checkpoint)
    return kept


def _resolve_typed_path(typed: str, roots: list[str]) -> str:
    """Resolve a path that the user typed. A final link is not followed inside a root.

    A relative path is taken from the working folder if that leads into a root, and otherwise from
    the first root.
    """

    def resolve(path: str) -> str:
        folder, name = os.path.split(os.path.normpath(path))
        inner = os.path.join(os.path.realpath(folder), name)
        return inner if overlap([inner], roots) else os.path.realpath(path)

    typed = os.path.expanduser(typed)
    try:
        path = resolve(os.path.abspath(typed))
    except FileNotFoundError:  # The working folder was deleted, perhaps with the root.
        return resolve(os.path.join(roots[0], typed))
    return path if overlap([path], roots) else resolve(os.path.join(roots[0], typed))
