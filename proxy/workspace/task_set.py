"""Track a run's pending changes and its project, and stage, withdraw or apply those changes."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple, TypeVar

from proxy.change.deciders import NOBODY, Authority, Decider
from proxy.change.intents import Transform
from proxy.change.marks.concerns import Mark
from proxy.change.nodes import File, Folder, walk
from proxy.change.plans import Put, Step
from proxy.change.records import Change, ChangeSummary
from proxy.change.states import with_state
from proxy.change.tree_builder import put_entries
from proxy.change.tree_diff import differences
from proxy.change.tree_steps import apply_steps
from proxy.change.trees import Dir, Leaf, Tree, TreeEntry, absolute
from proxy.disk.files import Files
from proxy.disk.scan.project_tree import Coverage, scan
from proxy.gate import bulk, decisions, forwarded
from proxy.gate.session import Session
from proxy.plan.summary import file_by_file
from proxy.queue import dependencies, task_branch
from proxy.queue.feed import ChangeFeed, PendingChanges
from proxy.queue.overlap_groups import overlap_groups
from proxy.queue.pending import bring_up_to_date
from proxy.queue.sets import as_one
from proxy.queue.writes_under_way import WritesUnderWay
from proxy.util.errors import Refusal
from proxy.util.paths import relative, within
from proxy.workspace.contents import Contents
from proxy.workspace.free_space import DiscardedChanges
from proxy.workspace.last_seen import project_under
from proxy.workspace.own_decisions import OwnDecisions
from proxy.workspace.sync_state import SyncState

T = TypeVar("T")


class Totals(NamedTuple):
    """The lines that a set adds and removes, and the files in the folders that it removes."""

    added: int = 0
    removed: int = 0
    files: int = 0  # The lines of these files are not counted.


class TaskSet:
    """The pending changes of a run's task, and the project as it was last seen."""

    def __init__(
        self,
        session: Session,
        root: str,
        coverage: Callable[[], Coverage],
        bases: Contents,
        sync_state: SyncState,
        seen: Tree | None,
    ) -> None:
        self.gate, self._session, self._root = session.gate, session, root
        self._coverage, self._bases, self._project_tree = coverage, bases, seen
        self._config = self.gate.config.current()
        self._pending = PendingChanges(self.gate, session.task.id)
        self._pending.poll()
        self._sync_state = sync_state
        self.decisions = OwnDecisions(self.gate, session.task.id, root, sync_state, bases)
        # This is the project as it was last seen on the task's branch.
        self._project: Dir | None = None
        self._branch_stamp: object = None
        self.away = ""  # This says why the person is not on the task's branch, if they are not.
        self._goal: tuple[Dir, dict[str, File]] | None = None
        self.touched = {""}  # The project may have changed at these paths since the last scan.
        # This holds the number of each change that a rule has rejected, by the change's paths.
        self.denied: dict[tuple[str, ...], int] = {}
        self.discards = DiscardedChanges(self.gate)
        # These are the paths of earlier runs' changes that this run has withdrawn, and may queue
        # again.
        self._inherited = dependencies.Footprint()

    @property
    def project(self) -> Dir:
        if self._project:
            return self._project
        assert self._project_tree and self._project_tree.top
        return self._project_tree.top

    @property
    def files(self) -> Files:
        """Return a view of the disk with the set's changes on top."""
        return self._session.scope().files

    def pending(self) -> list[ChangeSummary]:
        """Return the changes that are kept in step with the workspace, which no included one is."""
        return [entry for entry in self.waiting() if not entry.is_included]

    def waiting(self) -> list[ChangeSummary]:
        """Return all of the task's pending changes, oldest first."""
        self._catch_up()
        return self._pending.oldest_first()

    def has_changes(self) -> bool:
        """Return True if the project, the set or the config may have changed since `refresh`."""
        self._catch_up()
        return bool(self.touched) or self._branch_stamp != self._stamp_now()

    def read_on_branch(self, read: Callable[[], T]) -> T | task_branch.Away:
        return task_branch.read_on_branch(self.gate, self._session.task.id, read)

    def refresh(self) -> Dir:
        """Scan the project, plan the affected changes again, and return the project's tree.

        The caller must hold the gate's lock, or an approval in progress would look like the user's
        own work. While the task is away, the project stays as it was last seen.
        """
        if not self.has_changes():
            return self.project
        before = self._project_tree.top if self._project_tree else None
        stamp, touched = self._stamp_now(), {""} if self.away else self.touched
        seen = self.read_on_branch(
            lambda: scan(
                self._root, self._project_tree, self._coverage(), keep=self._keep, touched=touched
            )
        )
        if isinstance(seen, task_branch.Away):
            task = self.gate, self._session.task.id, self._root
            self._project = self._project or project_under(*task, self._sync_state, self._bases)
            self._goal, self.touched, self._branch_stamp, self.away = None, set(), stamp, seen.cause
            return self._project
        # The project's disk may only be unplugged, which must not empty the workspace.
        if not seen.top:
            raise Refusal(f"{self._root} is gone.")
        saved = [absolute(self._root, d.path) for d in differences(before, seen.top, renames=False)]
        saved = [self._root] if self.away else saved
        if affected := dependencies.touching_with_dependents(self.pending(), saved):
            bring_up_to_date(self.gate, dependencies.group_of(self.gate, [e.id for e in affected]))
        self._catch_up()
        self._project_tree, self._goal, self.touched = seen, None, set()
        self._project, self._branch_stamp, self.away = seen.top, stamp, ""
        return seen.top

    def scan_again(self, folders: Collection[str]) -> dict[str, TreeEntry | None]:
        """Return the project's entries at ignored folders that scans have just begun to enter.

        No branch decides what an ignored folder holds, so this reads it even if the task is away.
        """
        seen = scan(
            self._root, self._project_tree, self._coverage(), keep=self._keep, touched=folders
        )
        entries = {folder: seen.at(folder) for folder in folders}
        self._project = self._project and put_entries(self._project, entries)
        self._goal = None
        self.touched.update(folders)
        return entries

    def _stamp_now(self) -> object:
        return task_branch.stamp(self.gate, self._session.task.id)

    def goal(self) -> tuple[Dir, dict[str, File]]:
        """Return the project as an approval would leave it, and the content that the set writes."""
        project = self.refresh()
        if not self._goal:
            self._session.scope()
            self._goal = apply_steps(project, self._root, self._session.stage.scanned_steps)
        return self._goal

    def room(self) -> int:
        """Return how many more changes `max_pending` allows."""
        return max(0, self._session.settings.max_pending - len(self.pending()))

    def stage(self, proposals: Sequence[tuple[Transform, Sequence[Mark]]]) -> list[str]:
        """Stage the proposals. Return for each one why it was refused, or "" if it was not."""
        feed = ChangeFeed(self.gate)
        outcomes = self._session.stage_all("run", proposals)
        if any(not isinstance(each, str) and each.state == "rejected" for each in outcomes):
            for entry in feed.poll():
                if entry.agent_id == self._session.agent.id and entry.state == "rejected":
                    self._forget_denial(entry.paths)
                    self.denied[entry.paths] = entry.id
        self._record_shared(
            [each for each in outcomes if isinstance(each, Change) and each.is_empty]
        )
        # A proposal that changes nothing is not queued, and the workspace may lack the reason.
        self.touched |= {self._relative(each.path) for t, _ in proposals for each in t.transitions}
        return [outcome if isinstance(outcome, str) else "" for outcome in outcomes]

    def _record_shared(self, empty: Sequence[Change]) -> None:
        """Record what another task has applied meanwhile as already done. It may yet be undone."""
        if not empty or self.away:
            return
        gate, task = self.gate, self._session.task
        with gate.exclusive():
            others = (
                e for e in gate.changes.applied_since(task.started) if e.task not in (0, task.id)
            )
            theirs = dependencies.Footprint(path for entry in others for path in entry.paths)
            waiting = dependencies.Footprint(path for e in self.pending() for path in e.paths)
            for change in empty:
                if theirs.overlaps(change.paths) and not waiting.overlaps(change.paths):
                    gate.committer.commit(change, NOBODY)

    def _forget_denial(self, paths: tuple[str, ...]) -> None:
        """Discard the rejected change of these paths, because a later state replaces it."""
        if number := self.denied.pop(paths, None):
            self.gate.tasks.mark_reported(self._session.task.id, [number])
            self.discards.add([self.gate.changes.get(number)])

    def groups_at(self, paths: Iterable[str]) -> list[tuple[ChangeSummary, ...]]:
        footprint = dependencies.Footprint(paths)
        groups = overlap_groups(self.pending())
        return [group for group in groups if any(footprint.overlaps(e.paths) for e in group)]

    def within(self, folder: str) -> list[ChangeSummary]:
        return [e for e in self.pending() if all(within(path, folder) for path in e.paths)]

    def is_own(self, entry: ChangeSummary) -> bool:
        """Return True if the change holds only this run's work, and none of an earlier run's."""
        is_queued_here = entry.agent_id == self._session.agent.id
        return is_queued_here and not self._inherited.overlaps(entry.paths)

    def with_dependents(self, numbers: Collection[int]) -> list[ChangeSummary]:
        """Return these pending changes and all that build on them, oldest first."""
        return dependencies.with_dependents(self.pending(), numbers)

    def withdraw(self, numbers: Sequence[int], reason: str) -> None:
        """Withdraw these changes, on which no other change may build.

        The agent is not told, because the command's own work caused the withdrawal.
        """
        gate = self.gate
        changes = [
            with_state(gate.changes.get(number), "withdrawn", NOBODY, reason) for number in numbers
        ]
        with gate.db.transaction():
            for change in changes:
                gate.changes.put(change)
            gate.tasks.mark_reported(self._session.task.id, numbers)
        self._inherited.add([path for c in changes if not self.is_own(c) for path in c.paths])
        self.discards.add(changes)

    def delete_discards(self, *, at_once: bool = False) -> None:
        # Both the set and the session learn of a withdrawal from the change's row, so they must
        # read the row before it is deleted.
        self._catch_up()
        self._session.scope()
        self.discards.delete(at_once=at_once)

    def apply_allowed(self) -> int:
        """Apply each overlap group that the rules and grants wholly allow, and count the changes.

        What an earlier run of the task left is not applied, since that run may have failed.
        """
        gate, agent = self.gate, self.gate.agents.get(self._session.agent.id)
        if not (agent.grants or any(r.action == "allow" for r in gate.config.current().rule)):
            return 0
        rules, shown, deciders = gate.rules_for(agent), dict[int, int](), list[Decider]()
        with gate.exclusive():
            forwarded.settle_abandoned(gate)
            paths = [path for entry in self.pending() for path in entry.paths]
            WritesUnderWay(gate.changes).require_none_at(paths)
            checked = bring_up_to_date(gate, [entry.id for entry in self.pending()])
            if away := next((p for _, p in checked if p and p.is_away), None):
                raise Refusal(away.cause)
            workable = {change.id: change for change, problem in checked if not problem}
            for number in decisions.waiting_for_databases(list(workable.values())):
                del workable[number]
            for group in overlap_groups(self.pending()):
                if not all(map(self.is_own, group)):
                    continue
                if not (all(entry.id in workable for entry in group) and _needs_no_person(group)):
                    continue
                members = [workable[entry.id] for entry in group]
                verdicts = [rules.judge(member) for member in members]
                is_allowed = {verdict.action for verdict in verdicts} == {"allow"}
                if is_allowed and _needs_no_person([as_one(gate, members)]):
                    shown |= {member.id: member.revision for member in members}
                    deciders += [verdict.by for verdict in verdicts]
            if shown:
                granted = any(decider.authority == Authority.GRANT for decider in deciders)
                by = Decider.from_rules((n for d in deciders for n in d.rules), granted=granted)
                decisions.approve(gate, shown, by)
        return len(shown)

    def totals(self) -> Totals:
        """Return the set's net totals. A line that two changes wrote counts once."""
        added = removed = files = 0
        for group in overlap_groups(self.waiting()):
            net = as_one(self.gate, [self.gate.changes.get(entry.id) for entry in group])
            added, removed = added + net.added, removed + net.removed
            files += sum(map(_files_in_removed_folder, file_by_file(net.kind, net.plan.main_steps)))
        return Totals(added, removed, files)

    def _catch_up(self) -> None:
        if (config := self.gate.config.current()) is not self._config:
            self._config, self.touched = config, {""}
        self.decisions.note(updated := self._pending.poll())
        for entry in updated:
            self.touched.update(map(self._relative, entry.paths))

    def _keep(self, _path: str, leaf: Leaf, data: bytes) -> None:
        self._bases.keep(leaf.content.hex(), data)

    def _relative(self, path: str) -> str:
        return relative(path, self._root)


def _files_in_removed_folder(step: Step) -> int:
    if isinstance(step, Put) and isinstance(step.old, Folder) and not isinstance(step.new, Folder):
        return sum(not isinstance(node, Folder) for _, node in walk(step.old))
    return 0


def _needs_no_person(group: Sequence[ChangeSummary]) -> bool:
    return bool(bulk.split_by_policy([group], bulk.BulkPolicy.UNATTENDED).ready)
