"""Plan and judge work that a command has already done in its workspace, many changes at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from proxy.change.intents import Transform
from proxy.change.marks.concerns import Mark
from proxy.change.records import Agent, Change
from proxy.change.states import with_state
from proxy.disk.as_planned import as_planned, steps_as_proposed
from proxy.disk.overlay import Overlay
from proxy.disk.scope import Scope
from proxy.queue import task_branch
from proxy.queue.replan import PLANNED_AWAY
from proxy.queue.staged_view import StagedView
from proxy.queue.state import Gate
from proxy.queue.uncommitted import REVERTS, UncommittedWork
from proxy.util.errors import EXPECTED, explain

Proposals = Sequence[tuple[Transform, Sequence[Mark]]]


class PlannedBatch(NamedTuple):
    outcomes: list[Change | str]  # Each proposal has its change, or the reason for its refusal.
    needing_review: list[Change]


@dataclass(frozen=True)
class BatchPlanner:
    """Plans each proposal on top of those before it, and stores nothing."""

    gate: Gate
    agent: Agent
    scope: Scope
    draft: Callable[..., Change]  # This is the session's way to turn one intent into a change.

    def plan(self, proposals: Proposals, staged: StagedView) -> PlannedBatch:
        """Plan on the project or, if the task is away, on the files as the command had them."""
        view = self.scope.files if isinstance(self.scope.files, Overlay) else Overlay()
        on_disk = partial(self._plan_on, view, proposals)
        planned = task_branch.read_on_branch(self.gate, self.agent.task, on_disk)
        if not isinstance(planned, task_branch.Away):
            return planned
        proposed = (step for intent, _ in proposals for step in steps_as_proposed(intent))
        view = as_planned([*staged.steps, *proposed]).after(staged.steps)
        return self._plan_on(view, proposals, is_away=True)

    def _plan_on(self, view: Overlay, proposals: Proposals, is_away: bool = False) -> PlannedBatch:
        rules, uncommitted = self.gate.rules_for(self.agent), UncommittedWork(self.gate)
        planned = PlannedBatch([], [])
        for intent, marks in proposals:
            try:
                scope = replace(self.scope, files=view)
                change = self.draft(intent, scope, uncommitted, staged=True, warnings=(*marks,))
            except EXPECTED as error:
                planned.outcomes.append(explain(error))
                continue
            if is_away:  # The uncommitted work on another branch says nothing about this change.
                warnings = tuple(mark for mark in change.warnings if mark != REVERTS)
                change = replace(change, warnings=warnings, planned=PLANNED_AWAY)
            # Treat a conflict as stale, so that `approve --all` refuses the change.
            if change.conflict:
                change = replace(change, stale=True, revision=2)
            if change.plan.steps and (verdict := rules.judge(change)).action == "deny":
                change = with_state(change, "rejected", verdict.by, verdict.reason)
            else:
                view = view.after(change.plan.steps)
                if change.plan.steps and verdict.action != "allow":
                    planned.needing_review.append(change)
            planned.outcomes.append(change)
        return planned
