"""Make a new branch that holds a task's work, and leave the files, index and HEAD alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from proxy.change.intents import Transform
from proxy.change.plans import Put
from proxy.change.records import Change
from proxy.disk.git.command import git, lines
from proxy.disk.git.entries import id_in
from proxy.disk.git.repository import Head, Repository
from proxy.landing.blobs import read_objects
from proxy.landing.draft import CommitOptions, Draft
from proxy.landing.land import waiting_set
from proxy.landing.merging import Inseparable, listed
from proxy.landing.series import versions_by_name
from proxy.landing.source import Source, opened_source
from proxy.landing.submodule_repositories import keep_pinned
from proxy.landing.task_commits import TaskHistory, distance
from proxy.landing.versions import LARGEST_SEARCHED, credentials_in
from proxy.queue import task_branch
from proxy.queue.pending import bring_up_to_date
from proxy.queue.state import Gate
from proxy.queue.writes_under_way import WritesUnderWay
from proxy.util.errors import Refusal


class CreatedBranch(NamedTuple):
    commit: str
    ahead: int  # This counts the commits that the person's HEAD lacks.
    behind: int
    notes: list[str]


def create_branch(gate: Gate, task: int, name: str, origin: str = "") -> CreatedBranch:
    """Create the branch `name`, with the commits that `land` would make of the task's work.

    With `origin`, take that branch of the task's workspace as it is instead. The task's command
    may still be running.
    """
    with opened_source(gate, task) as source:
        repository, history = source.repository, source.history
        head = _check_name(repository, name)
        own = history.refs.head.commit if history else ""
        taken = _tip_of(source, origin) if origin else own
        draft = _draft(source, head) if taken == own else None
        if draft and draft.final:
            commit, notes = draft.write(), draft.notes()
        elif not history:
            raise Refusal(_nothing_to_commit(source))
        else:
            commit = taken = taken if origin else _only_other_commit(source, history)
            notes = [*_unreviewed_in(source, history, head, commit)]
            keep_pinned(source, history.commits(commit, head.commit))
            history.objects.keep(commit)
        ref = f"refs/heads/{name}"
        git(repository.top, "update-ref", "-m", f"writegate branch: task {task}", ref, commit, "")
        if history:
            notes += _left_behind(history, taken)
    ahead, behind = distance(partial(git, repository.top), commit, head.commit)
    return CreatedBranch(commit, ahead, behind, notes)


def _check_name(repository: Repository, name: str) -> Head:
    ref = f"refs/heads/{name}"
    try:
        git(repository.top, "check-ref-format", "--branch", name)
        git(repository.top, "check-ref-format", ref)
    except Refusal:
        raise Refusal(f"Git does not take {name!r} as the name of a branch.") from None
    if repository.existing([ref]):
        raise Refusal(f"There is a branch {name} already. Choose another name.")
    if (head := repository.head()).branch == ref:  # The index would seem to delete every file.
        raise Refusal(f"You are on {name}, which has no commit yet. Use `writegate land`.")
    return head


def _draft(source: Source, head: Head) -> Draft:
    """Plan the commits on the task's branch or, if they conflict with it, where the task began."""
    gate, task, top = source.gate, source.task, source.repository.top
    base, standing = head.commit, task_branch.standing(gate, task.id)
    numbers = [entry.id for entry in waiting_set(gate, task.id)]
    if standing.away:
        own_branch = f"refs/heads/{standing.branch}"
        base = git(top, "rev-parse", "--verify", "-q", own_branch, accept=(0, 1)).decode().strip()
        base, pending, is_stuck = base or head.commit, [*map(gate.changes.get, numbers)], False
    else:
        checked = bring_up_to_date(gate, numbers)
        pending = [change for change, _ in checked]
        WritesUnderWay(gate.changes).require_none_at([p for c in pending for p in c.paths])
        is_stuck = any(problem for _, problem in checked)
    plan = partial(Draft, source, applied=source.applied(), options=CommitOptions())
    fork = _fork_point(source.history, base) if source.history else base
    if not (is_stuck or any(change.conflict for change in pending)):
        try:
            return plan(base, pending=pending)
        except Inseparable:
            if fork == base:
                raise
    return plan(fork, pending=[_as_proposed(change) for change in pending])


def _fork_point(history: TaskHistory, base: str) -> str:
    """Return the last commit that the workspace and `base` have in common."""
    if not (base and (tip := history.refs.head.commit)):
        return base
    found = history.objects.git("merge-base", tip, base, accept=(0, 1, 128))
    return found.decode().strip() or base


def _as_proposed(change: Change) -> Change:
    """Return a run's change with the steps that it had before it was merged with the disk."""
    if not isinstance(change.intent, Transform):
        return change
    steps = []
    for each in change.intent.transitions:
        if each.source:
            steps.append(Put(each.source, each.was, None))
        steps.append(Put(each.path, None if each.source else each.was, each.now))
    return replace(change, plan=replace(change.plan, steps=tuple(steps)))


def _origins(history: TaskHistory) -> dict[str, str]:
    """Return the commit of each name that `--from` takes. A commit that no branch holds is named
    by the start of its id.
    """
    refs = history.refs
    held = {refs.head.commit, *refs.branches.values()}
    return refs.branches | {commit[:10]: commit for commit in refs.last_made if commit not in held}


def _tip_of(source: Source, origin: str) -> str:
    origins = _origins(source.history) if source.history else {}
    if origin not in origins:
        known = listed(_with_new_commits(source.history)) if source.history else ""
        raise Refusal(
            f"Task {source.task.id} has no branch {origin}. "
            f"Those with new commits: {known or 'none'}."
        )
    return origins[origin]


def _with_new_commits(history: TaskHistory) -> dict[str, str]:
    origins = _origins(history)
    present = history.objects.real.existing(origins.values())
    return {name: commit for name, commit in origins.items() if commit not in present}


def _only_other_commit(source: Source, history: TaskHistory) -> str:
    """Return the one new commit that the workspace has away from its HEAD, or refuse."""
    others = _with_new_commits(history)
    if not others:
        raise Refusal(_nothing_to_commit(source))
    # New commits at HEAD were reviewed, and hold nothing that is pending or approved.
    if len({*others.values()}) > 1 or history.refs.head.commit in others.values():
        raise Refusal(f"{_nothing_to_commit(source)} --from takes as it is: {listed(others)}.")
    return next(iter(others.values()))


def _nothing_to_commit(source: Source) -> str:
    return f"Task {source.task.id} has no pending or approved work that git lacks."


def _unreviewed_in(source: Source, history: TaskHistory, head: Head, tip: str) -> Iterator[str]:
    """Yield the notes that name what these commits hold and no review has shown."""
    commits = history.commits(tip, head.commit)
    versions = versions_by_name(commits)
    try:
        reviewed = _draft(source, head).final
    except Inseparable:
        reviewed = {}
    if unseen := [name for name, each in versions.items() if reviewed.get(name) != each[-1][1]]:
        yield f"No review showed what these commits do to: {', '.join(sorted(unseen))}"
    ids = {name: {id_in(new) for _, new in each if new} for name, each in versions.items()}
    texts = read_objects(history.objects.git, set().union(*ids.values()), LARGEST_SEARCHED)
    suspects = {object_id for object_id, text in texts.items() if credentials_in(text)}
    if names := [name for name in ids if ids[name] & suspects]:
        yield f"These commits seem to hold a credential, in: {listed(names)}"
    if any(credentials_in(commit.message) for commit in commits):
        yield "A commit's message seems to hold a credential. Look before you push."


def _left_behind(history: TaskHistory, taken: str) -> Sequence[str]:
    """Return a note on the workspace's other new commits, and one on its new tags."""
    others = _with_new_commits(history)
    given = lines([*others.values(), *([f"^{taken}"] if taken else [])])
    untaken = history.objects.git("rev-list", "--ignore-missing", "--stdin", given=given).split()
    notes = [
        f"Its branch {name} has other commits. Take it with --from."
        for name, commit in sorted(others.items())
        if commit.encode() in untaken
    ]
    tags = {f"refs/tags/{name}": name for name in history.refs.tags}
    if new := tags.keys() - history.objects.real.existing(tags):
        notes.append(f"Its tags were not taken: {listed([tags[ref] for ref in new])}")
    return notes
