"""Land a task: approve its set, and commit all its approved work on the current branch."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from proxy.change.deciders import Decider
from proxy.change.kinds import Kind
from proxy.change.landings import BranchMove, Landing, SubmoduleMove
from proxy.change.plans import Plan
from proxy.change.records import Change, ChangeSummary
from proxy.disk.apply.branch_move import locked_index
from proxy.disk.apply.submodule_move import move_submodule
from proxy.disk.git import entries
from proxy.disk.git.repository import Head, Repository
from proxy.gate import decisions
from proxy.landing.draft import CommitOptions, Draft
from proxy.landing.merging import Inseparable
from proxy.landing.series import differing
from proxy.landing.source import Source, opened_source, repository_of
from proxy.queue import task_branch
from proxy.queue.pending import get_pending
from proxy.queue.self_approval import require_person
from proxy.queue.sets import as_one
from proxy.queue.state import Gate
from proxy.review.partial_approval import Choice, apply_choice
from proxy.store.errors import StoreError
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.util.units import count


@dataclass
class Landed:
    """What one `land` did."""

    change: Change | None = None  # This is the set that it approved, if one was waiting.
    landing: Landing | None = None  # There is none if git had nothing to commit.
    subjects: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    submodules: tuple[SubmoduleMove, ...] = ()


@dataclass(frozen=True)
class LandingPreview:
    """The commits that a `land` would make, for the person to confirm."""

    branch: str
    subjects: list[str]  # These are the subjects of the agent's commits that would land.
    message: str  # This is for the work that the agent left uncommitted, or empty if there is none.
    squashed_message: str
    notes: list[str]


def waiting_set(gate: Gate, task: int) -> list[ChangeSummary]:
    """Return the task's pending changes that a `land` approves, or refuse if it cannot."""
    open_changes = gate.changes.of_task(gate.tasks.get(task).id, ["pending", "approved", "running"])
    waiting = [entry for entry in open_changes if not entry.question]
    for entry in waiting:
        if entry.forwarded:
            raise Refusal(
                f"Change {entry.id} is written by the agent's own program. Decide on it first, "
                "and land the task once it is written."
            )
        if not entry.staged and len(waiting) > 1:
            raise Refusal(f"Change {entry.id} is not part of a set. Decide on it first.")
    return waiting


def land(
    gate: Gate,
    task: int,
    shown: Mapping[int, int],
    by: str,
    options: CommitOptions,
    choice: Choice | None = None,
) -> Landed:
    """Approve the changes in `shown`, each at that revision, and commit the task's work.

    The files, the index and the branch move together or not at all.
    """
    require_person(gate)
    landed = Landed()
    with opened_source(gate, task) as source:

        def prepare(*pending: Change) -> BranchMove | None:
            try:
                return _prepare(source, pending, options, landed)
            except StoreError:
                raise
            except EXPECTED as error:
                raise Refusal(f"Nothing was written. {explain(error)}") from None

        _require_ready(source)
        if shown:
            landed.change = decisions.approve(gate, shown, by, choice=choice, landing=prepare)
        else:
            with gate.exclusive():
                if move := prepare():
                    gate.committer.commit(_empty_set(source), Decider(by), move=move)
                elif not landed.submodules:
                    raise Refusal(" ".join([_why_nothing(source), *landed.notes]))
        if not landed.landing:  # The agent may only have checked a submodule out.
            for submodule in landed.submodules:
                move_submodule(submodule)
    return landed


def preview(
    gate: Gate, task: int, shown: Mapping[int, int], choice: Choice | None = None
) -> LandingPreview:
    """Return the commits that `land` would make with these arguments. No file or ref changes."""
    with opened_source(gate, task) as source:
        head = _require_ready(source)
        members = [get_pending(gate, number) for number in sorted(shown)]
        pending = [apply_choice(as_one(gate, members), choice or {})] if members else []
        draft = Draft(source, head.commit, source.applied(), pending, CommitOptions())
        if not (draft.final or pending):
            raise Refusal(_why_nothing(source))
    message = draft.default_message(squash=False)
    return LandingPreview(
        head.branch.removeprefix("refs/heads/"),
        draft.subjects[:-1] if message else draft.subjects,
        message,
        draft.default_message(squash=True),
        draft.notes(),
    )


def require_repository(gate: Gate, task: int) -> None:
    """Refuse unless the task has a repository that could take a commit now."""
    try:
        require_branch(repository_of(gate, gate.tasks.get(task)))
    except Refusal as refusal:
        raise Refusal(f"Nothing was written. {refusal}") from None


def require_branch(repository: Repository) -> Head:
    """Return HEAD, or refuse if git could not take a commit on it now."""
    if operation := repository.operation():
        raise Refusal(f"A git {operation} is under way. Finish or abort it first.")
    if not (head := repository.head()).branch:
        raise Refusal("HEAD is detached. Switch to a branch first.")
    if os.path.lexists(lock := os.path.join(repository.own, "index.lock")):
        raise locked_index(lock)
    return head


def _require_ready(source: Source) -> Head:
    head = require_branch(source.repository)
    if cause := task_branch.away(source.gate, source.task.id):
        raise decisions.OnAnotherBranch(f"Nothing was written. {cause}")
    return head


def _prepare(
    source: Source, pending: Sequence[Change], options: CommitOptions, landed: Landed
) -> BranchMove | None:
    """Write the commits, note them in `landed`, and return the move of the branch to them."""
    top, head = source.repository.top, require_branch(source.repository)
    applied = source.applied()
    draft = Draft(source, head.commit, applied, pending, options)
    landed.subjects, landed.notes = draft.subjects, [*draft.notes(), *_unreviewed(source)]
    draft.write_submodules()
    landed.submodules = (*draft.submodules.moves(top, top, source.repository.own),)
    if not draft.final:
        return None
    staged = entries.of_index(top).entries
    index = draft.contents.laid_on(staged).changes()
    start = draft.contents.base
    pins = draft.submodules.entries
    if both := [name for name in pins if staged.get(name) != start.get(name)]:
        raise Inseparable(both)
    index = differing(index | pins, staged)
    landed.landing = Landing(
        top=top,
        branch=head.branch,
        old=head.commit,
        new=draft.write([*index.values()]),
        changes=tuple(change.id for change in applied),
        source=draft.source_tip,
        submodules=landed.submodules,
    )
    return BranchMove(
        task=source.task.id,
        landing=landed.landing,
        index_before={name: staged.get(name, "") for name in index},
        index_after=index,
    )


def _unreviewed(source: Source) -> list[str]:
    applied = source.gate.changes.of_task(source.task.id, ["applied"])
    if not (made := sum(entry.kind == Kind.OUTSIDE for entry in applied)):
        return []
    return [f"Not committed, as no review showed it: {count(made, 'change')} by shell commands"]


def _why_nothing(source: Source) -> str:
    task = source.task
    if source.applied():
        return f"Task {task.id} has nothing to land: git sees none of its work as uncommitted."
    if task.landings:
        last = task.landings[-1]
        return f"Task {task.id} has landed already, on {last.branch_name} as {last.new[:10]}."
    return f"Task {task.id} has nothing to land: none of its work is waiting or approved."


def _empty_set(source: Source) -> Change:
    """Return the change that stands for a landing whose files were all written earlier."""
    task = source.task
    empty = Change(agent=task.agent, tool="", kind=Kind.SET, created=time.time(), plan=Plan(()))
    return replace(empty, task=task.id, root=source.repository.top)
