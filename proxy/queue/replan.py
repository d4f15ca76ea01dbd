"""Plan a pending change again, and tell whether the result is still what the person was shown."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from proxy.change.intents import Append, Edit, Write
from proxy.change.nodes import File, Node
from proxy.change.plans import Plan, Put, Rename
from proxy.change.records import Change
from proxy.change.text.diff import Diff
from proxy.change.text.encoding import is_binary
from proxy.change.text.merge import MergeResult, merge
from proxy.disk.files import DISK, Files, read
from proxy.disk.overlay import Overlay
from proxy.plan.planner import Planner, changed_content
from proxy.plan.summary import with_summary
from proxy.queue import task_branch
from proxy.queue.state import Gate
from proxy.queue.uncommitted import UncommittedWork
from proxy.queue.writes_under_way import WritesUnderWay
from proxy.store.errors import StoreError
from proxy.util.errors import EXPECTED, Refusal, explain, is_temporary_error

# A change has this for `planned` if it was queued while its task was away, and so has not yet been
# compared with the person's uncommitted work.
PLANNED_AWAY = -1


@dataclass(frozen=True)
class Problem:
    """A problem says why a pending change cannot be planned."""

    cause: str
    is_temporary: bool = False  # The change stays pending, because the cause will pass.
    is_away: bool = False  # The change is as it was on its task's branch, and can still be read.

    def __str__(self) -> str:
        return self.cause


def recheck(gate: Gate, change: Change, files: Files, uncommitted: UncommittedWork) -> Change:
    """Return the change as it would be applied now.

    If that is not what was shown, the change is marked as stale and gets a new revision.
    """
    if not change.intent:
        raise Refusal("Its plan is missing from the state folder.")
    planned, agent = gate.db.version(), gate.agents.get(change.agent_id)
    if _is_done_by_hand(gate, change, files):
        return with_summary(change, replace(change.plan, steps=()), agent.roots)
    planner = Planner(gate.scope_of(agent, files), gate.save_limit, not change.forwarded)
    plan = planner.plan(change.intent)
    if change.question and set(plan.paths) <= set(change.paths):
        return change  # Some of the paths may have been granted meanwhile.
    plan = _merge_with_disk(change, replace(plan, encoding=change.plan.encoding))
    conflict = bool(plan.conflicts)
    needs_marks = plan != change.plan or change.planned == PLANNED_AWAY
    if not (needs_marks or any(isinstance(step, Rename) for step in plan.steps)):
        return replace(change, plan=plan, planned=planned)
    if needs_marks:
        marks = uncommitted.with_mark(replace(change, plan=plan), files).warnings
        change = replace(change, warnings=marks)
    fresh = with_summary(replace(change, planned=planned, conflict=conflict), plan, agent.roots)
    if _is_as_shown(gate, change, plan):
        return fresh
    return replace(fresh, stale=True, revision=change.revision + 1)


Checked = list[tuple[Change, Problem | None]]


def recheck_in_order(
    gate: Gate, changes: Iterable[Change], earlier: Overlay | None = None
) -> Checked:
    """Plan each change again, a staged one on top of those before it, and return any problem too.

    The staged changes of a task that is away are returned as they are, with that as their problem.
    Every approval comes through here, so none can apply a set on another branch.
    """
    checked, view = Checked(), earlier or Overlay()
    for task, group in groupby(changes, lambda c: c.task if c.staged and not c.question else 0):
        members = [*group]
        found = task_branch.read_on_branch(gate, task, partial(recheck_on, gate, members, view))
        if isinstance(found, task_branch.Away):
            problem = Problem(found.cause, is_temporary=True, is_away=True)
            checked += ((change, problem) for change in members)
        else:
            checked += found[0]
            view = found[1]
    return checked


def recheck_on(gate: Gate, changes: Iterable[Change], view: Overlay) -> tuple[Checked, Overlay]:
    """Plan the changes in order on `view`. Return them, and the view with their steps on top."""
    checked, uncommitted = Checked(), UncommittedWork(gate)
    writes = WritesUnderWay(gate.changes)
    for change in changes:
        # A question has no plan that a file's content could alter.
        write = None if change.question else writes.at(change.paths)
        if write and change.staged:  # Later changes may build on this one, as after a move.
            writes.add_dependent_paths(write, change.paths)
        problem = Problem(explain(write), is_temporary=True) if write else None
        # A staged change is planned all the same, because its agent reads the result.
        if problem and not change.staged:
            # The person can still approve a forwarded change, because `forwarded.begin` plans that
            # again once the other write has ended.
            checked.append((change, None if change.forwarded else problem))
            continue
        try:
            change = recheck(gate, change, view if change.staged else DISK, uncommitted)
        except StoreError:
            raise
        except EXPECTED as error:
            problem = problem or Problem(explain(error), is_temporary_error(error))
        else:
            view = view.after(change.plan.steps) if change.staged else view
        checked.append((change, problem))
    return checked, view


def three_way(change: Change, current: File) -> MergeResult | None:
    """Merge a whole-file write with the edits made to the file since the write was proposed.

    Return None if there is nothing to merge, or if the write cannot be merged.
    """
    if not change.whole_file or change.forwarded or current == change.whole_file[0]:
        return None
    return _merge_onto(current, *change.whole_file, change.plan.encoding)


def _merge_onto(
    current: File, base: File | None, proposed: File, encoding: str
) -> MergeResult | None:
    versions = read(base) if base else b"", read(current), read(proposed)
    return None if any(map(is_binary, versions)) else merge(*versions, encoding)


def _merge_with_disk(change: Change, plan: Plan) -> Plan:
    current = plan.rewrite and plan.rewrite[0]
    if not (
        isinstance(change.intent, Write) and current and (merged := three_way(change, current))
    ):
        return plan
    # The file already has the whole change, and perhaps more.
    if File.of(merged.favouring_theirs) == current:
        return replace(plan, steps=())
    conflicts = plan.paths if merged.conflicts else ()
    return replace(plan.writing(merged.favouring_theirs), conflicts=conflicts)


def _is_done_by_hand(gate: Gate, change: Change, files: Files) -> bool:
    """Return True if someone else has already made this exact edit.

    Planning such an edit again would fail, or would make the edit twice. What the gate wrote does
    not count, because an agent may well append the same line twice.
    """
    if not isinstance(change.intent, Edit | Append) or change.forwarded or not change.plan.rewrite:
        return False
    (old, new), (path,) = change.plan.rewrite, change.plan.paths
    if files.kind(path) != "file" or files.origin(path) != path:
        return False
    current = files.node(path, gate.save_limit)
    if not (isinstance(current, File) and current.hashed) or current == old:
        return False
    if gate.changes.rewrites(path, since=change.planned):
        return False
    merged = _merge_onto(current, old, new, change.plan.encoding)
    return bool(merged and not merged.conflicts and File.of(merged.data) == current)


def _is_as_shown(gate: Gate, change: Change, plan: Plan) -> bool:
    shown = change.plan
    if plan.paths != shown.paths:
        return False
    if not plan.steps or (
        plan.main_steps == shown.main_steps and _moved_content(plan) == _moved_content(shown)
    ):
        return True
    if not (isinstance(change.intent, Edit | Append) and shown.rewrite and plan.rewrite):
        return False
    try:
        return _is_same_edit(gate, change, change.intent, shown.rewrite[0], plan.rewrite[0])
    except Refusal:
        return False


def _moved_content(plan: Plan) -> list[Node | type]:
    """Return what the plan moves, for comparison with another plan.

    The content of a moved node matters only if the move overwrites something. Otherwise only the
    node's type is returned.
    """
    overwrites = any(isinstance(step, Put) and step.old for step in plan.steps)
    nodes = (step.node for step in plan.steps if isinstance(step, Rename))
    return [node if overwrites else type(node) for node in nodes]


def _is_same_edit(
    gate: Gate, change: Change, intent: Edit | Append, then: File | None, now: File | None
) -> bool:
    """Return True if the same lines change, and only the gate has altered the lines around them."""

    def diff_on(file: File | None) -> Diff:
        old = read(file) if file else b""
        return Diff(old, changed_content(intent, old), change.plan.encoding)

    before, after = diff_on(then), diff_on(now)
    if before.shown() == after.shown():
        return True
    if before.changed() != after.changed():
        return False
    history = gate.changes.rewrites(change.plan.paths[0], since=change.planned)
    # The first rewrite was applied while this change was being planned.
    if history and history[0][1] == then:
        del history[0]
    # Someone else made any difference between one of the gate's rewrites and the next.
    starts, ends = [then, *(new for _, new in history)], [*(old for old, _ in history), now]
    gaps = zip(starts, ends, strict=True)
    return all(
        start == end or diff_on(start).shown() == diff_on(end).shown() for start, end in gaps
    )
