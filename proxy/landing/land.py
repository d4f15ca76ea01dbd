"""Land a task: approve its set, and commit all its approved work on the current branch."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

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
from proxy.landing import calls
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

_NOTHING = "Nothing was written. "


@dataclass
class Landed:
    """What one `land` did."""

    changes: list[Change] = field(default_factory=list)  # It approved this set, or these calls.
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
    """Return the task's pending changes that a `land` approves. It answers no question."""
    pending = gate.changes.of_task(gate.tasks.get(task).id, ["pending"])
    return [entry for entry in pending if not entry.question]


def revision_of(gate: Gate, task: int) -> int:
    """Return the revision of what waits in a task, which is 1 while all of it is as proposed.

    Decided changes count too. Otherwise a rejection would bring an earlier number back, and that
    number could then approve a diff that the person has not seen.
    """
    if all(entry.revision == 1 for entry in waiting_set(gate, task)):
        return 1
    return 1 + sum(entry.revision - 1 for entry in gate.changes.of_task(task))


def land(
    gate: Gate,
    task: int,
    shown: Mapping[int, int],
    by: str,
    options: CommitOptions,
    choice: Choice | None = None,
) -> Landed:
    """Approve the changes in `shown`, each at that revision, and commit the task's work.

    The files, the index and the branch move together or not at all. Calls that the agent's own
    program writes, and several held calls, are written first and committed afterwards.
    """
    require_person(gate)
    with opened_source(gate, task) as source:
        _require_ready(source)
        calls.await_writes(gate, task)
        if calls.is_one_transaction(gate, shown):
            return _land_together(source, shown, by, options, choice)
        pending = [get_pending(gate, number) for number in sorted(shown)]
        with _writing_nothing():  # A landing that is bound to be refused approves no call.
            _plan(source, [apply_choice(change, choice or {}) for change in pending], options)
        approved = calls.approve_in_turn(gate, task, shown, by, choice)
        try:
            landed = _land_together(source, {}, by, options, may_be_empty=True)
        except Refusal as refusal:
            raise calls.not_committed(approved, str(refusal).removeprefix(_NOTHING)) from None
        return replace(landed, changes=[*map(gate.changes.get, approved)])


def _land_together(
    source: Source,
    shown: Mapping[int, int],
    by: str,
    options: CommitOptions,
    choice: Choice | None = None,
    *,
    may_be_empty: bool = False,
) -> Landed:
    gate, landed = source.gate, Landed()

    def prepare(*pending: Change) -> BranchMove | None:
        with _writing_nothing():
            return _prepare(source, pending, options, landed)

    if shown:
        landed.changes = [decisions.approve(gate, shown, by, choice=choice, landing=prepare)]
    else:
        with gate.exclusive():
            if move := prepare():
                gate.committer.commit(_empty_set(source), Decider(by), move=move)
            elif not (landed.submodules or may_be_empty):
                raise Refusal(" ".join([_why_nothing(source), *landed.notes]))
    if not landed.landing:  # The agent may only have checked a submodule out.
        for submodule in landed.submodules:
            move_submodule(submodule)
    return landed


@contextmanager
def _writing_nothing() -> Iterator[None]:
    """Turn an error in the block into a refusal which says that nothing was written."""
    try:
        yield
    except StoreError:
        raise
    except EXPECTED as error:
        raise Refusal(f"{_NOTHING}{explain(error)}") from None


def preview(
    gate: Gate, task: int, shown: Mapping[int, int], choice: Choice | None = None
) -> LandingPreview:
    """Return the commits that `land` would make with these arguments. No file or ref changes."""
    with opened_source(gate, task) as source:
        _require_ready(source)
        members = [get_pending(gate, number) for number in sorted(shown)]
        pending = [apply_choice(as_one(gate, members), choice or {})] if members else []
        head, _, draft, _, _ = _plan(source, pending, CommitOptions())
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
        raise Refusal(f"{_NOTHING}{refusal}") from None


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
        raise decisions.OnAnotherBranch(f"{_NOTHING}{cause}")
    return head


class _Planned(NamedTuple):
    head: Head
    applied: list[Change]
    draft: Draft
    staged: dict[str, str]  # These are the index's entries now.
    restaged: dict[str, str]  # These are its files' entries that the landing changes.


def _plan(source: Source, pending: Sequence[Change], options: CommitOptions) -> _Planned:
    """Plan the commits and the new index, or refuse. Nothing is written to the repository."""
    head, applied = require_branch(source.repository), source.applied()
    draft = Draft(source, head.commit, applied, pending, options)
    if not draft.final:
        return _Planned(head, applied, draft, {}, {})
    staged, start = entries.of_index(source.repository.top).entries, draft.contents.base
    if both := [name for name in draft.submodules.entries if staged.get(name) != start.get(name)]:
        raise Inseparable(both)
    return _Planned(head, applied, draft, staged, draft.contents.laid_on(staged).changes())


def _prepare(
    source: Source, pending: Sequence[Change], options: CommitOptions, landed: Landed
) -> BranchMove | None:
    """Write the commits, note them in `landed`, and return the move of the branch to them."""
    top = source.repository.top
    head, applied, draft, staged, index = _plan(source, pending, options)
    landed.subjects, landed.notes = draft.subjects, [*draft.notes(), *_unreviewed(source)]
    draft.write_submodules()
    landed.submodules = (*draft.submodules.moves(top, top, source.repository.own),)
    if not draft.final:
        return None
    index = differing(index | draft.submodules.entries, staged)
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
