"""Undo approved changes, and take the commits that hold them off the branch where that is safe."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

from proxy.change.landings import BranchMove, Landing
from proxy.change.marks.concerns import Concern
from proxy.change.records import Change
from proxy.disk.git import entries
from proxy.disk.git.command import git, lines
from proxy.disk.git.repository import Head, Repository
from proxy.history import already_done, undo_applied
from proxy.landing.blobs import GitBlobs
from proxy.landing.land import require_branch
from proxy.landing.merging import EntryEdit, Inseparable, MergedEntries
from proxy.landing.write_commits import write_commits
from proxy.queue.self_approval import require_person
from proxy.queue.state import Gate
from proxy.util.errors import Refusal
from proxy.workspace.run_folders import new_folder


@dataclass(frozen=True)
class CommitsUndo:
    """What an undo does about the commits that hold its changes."""

    task: int = 0  # This is 0 if none of the changes was landed.
    taken_off: Landing | None = None  # Landings that follow on from each other count as one.
    commits: int = 0
    why_kept: str = ""  # This says why other commits stay, if any do.


def preview_commits(gate: Gate, undo: Change) -> CommitsUndo:
    """Return which commits would come off together with this undo."""
    covered = set(undo.covers)
    tasks = {gate.changes.entry(number).task for number in covered} - {0}
    landed = [
        (task, landing)
        for task in tasks
        for landing in gate.tasks.get(task).landings
        if covered.intersection(landing.changes)
    ]
    if not landed:
        return CommitsUndo()
    task, newest = landed[-1]
    if any(other != task for other, _ in landed):
        return CommitsUndo(why_kept="they belong to several tasks")
    if not (repository := Repository.at(newest.top)):
        return CommitsUndo(task, why_kept="the repository is gone")
    plan, head = CommitsUndo(task), repository.head()
    for _, landing in reversed(landed):
        # Work that an open database holds back stays on disk, and so does its commit.
        if undo.is_marked(Concern.DATABASE_LEFT) or _holds_other_work(gate, landing, covered):
            return replace(plan, why_kept="they also hold work that is not undone")
        if head != Head(landing.branch, landing.new):
            where = "the tip of" if head.branch == landing.branch else "checked out on"
            return replace(plan, why_kept=f"they are no longer {where} {landing.branch_name}")
        if (commits := _count(landing)) != _count(landing, "--not", "--remotes"):
            return replace(plan, why_kept="they have been pushed")
        joined = _joined(landing, plan.taken_off)
        try:
            _index_without(repository, joined)
        except Inseparable:
            return replace(plan, why_kept="you have staged changes to the same lines")
        plan = replace(plan, taken_off=joined, commits=plan.commits + commits)
        head = Head(landing.branch, landing.old)
    return plan


def undo(gate: Gate, ids: Collection[int], by: str, shown: Change, commits: CommitsUndo) -> Change:
    """Undo the changes and take their commits off, both as they were shown, or else do neither."""
    require_person(gate)
    with gate.exclusive():
        if preview_commits(gate, shown) != commits:
            raise Refusal("The branch changed since this undo was planned. Nothing was written.")
        move = _move_back(gate, commits.task, commits.taken_off) if commits.taken_off else None
        with already_done.returning_after(gate, already_done.relying_on(gate, shown)):
            return undo_applied.undo(gate, ids, by, shown, move)


def _holds_other_work(gate: Gate, landing: Landing, covered: set[int]) -> bool:
    return any(gate.changes.entry(n).state == "applied" for n in set(landing.changes) - covered)


def _count(landing: Landing, *limits: str) -> int:
    given = lines([landing.new, *([f"^{landing.old}"] if landing.old else [])])
    return int(git(landing.top, "rev-list", "--count", "--stdin", *limits, given=given))


def _joined(earlier: Landing, later: Landing | None) -> Landing:
    if not later:
        return earlier
    changes, submodules = earlier.changes + later.changes, earlier.submodules + later.submodules
    return replace(later, old=earlier.old, changes=changes, submodules=submodules)


def _index_without(repository: Repository, landing: Landing) -> MergedEntries:
    """Return the index with the landing's changes taken out, and the person's staged work kept."""
    top = repository.top
    old, new = entries.of_commit(top, landing.old), entries.of_commit(top, landing.new)
    edits = (EntryEdit(n, new.get(n, ""), old.get(n, "")) for n in sorted(old.keys() | new.keys()))
    blobs = GitBlobs(partial(git, top), repository.object_format)
    index = MergedEntries(entries.of_index(top).entries, blobs)
    index.apply([edit for edit in edits if edit.old != edit.new])
    index.changes()
    return index


def _move_back(gate: Gate, task: int, landing: Landing) -> BranchMove:
    if not (repository := Repository.at(landing.top)):
        raise Refusal(f"{landing.top} is no longer a git repository.")
    require_branch(repository)
    index = _index_without(repository, landing)
    after = index.changes()
    with new_folder(gate) as scratch:
        write_commits(landing.top, "", [], index.blobs, after.values(), scratch)
    before = {name: index.start.get(name, "") for name in after}
    return BranchMove(
        task=task, landing=landing, backwards=True, index_before=before, index_after=after
    )
