"""Keep a run's workspace, its pending changes and the project in sync while the command runs."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from proxy.change.tree_builder import TreeBuilder
from proxy.change.tree_diff import differences
from proxy.change.trees import Dir, Leaf, Tree, entries_in, entry_at
from proxy.disk.scan.project_tree import MOST_FILES, Coverage, ProjectTooLarge, scan
from proxy.gate.session import Session
from proxy.system import memory
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.util.paths import relative
from proxy.workspace.contents import Contents
from proxy.workspace.from_project import FromProject, file_matches
from proxy.workspace.git_head import HeadSync
from proxy.workspace.sync_state import SyncState
from proxy.workspace.task_set import TaskSet
from proxy.workspace.to_queue.made_repositories import adopt_made_repositories
from proxy.workspace.to_queue.nested_repositories import follow_project
from proxy.workspace.to_queue.queue_changes import ToQueue
from proxy.workspace.workspace import Progress, Workspace, workspace_coverage

if TYPE_CHECKING:
    from proxy.workspace.dirty_paths import DirtyPaths

_TICK_SECONDS = 0.2  # A path has settled if it is the same in two scans this many seconds apart.
_RETRY_SECONDS = 2.0
# When no file has changed for the first of these times, the rounds are the second of them apart.
_IDLE_AFTER_SECONDS, _IDLE_TICK_SECONDS = 3.0, 0.7
_BURST_SCANS = 3  # Settled paths wait this many scans for the rest of a burst of writes.


class _FullScanPace(NamedTuple):
    """How often everything is scanned, because a watch can miss changes, as on a network disk."""

    rest: int  # The pause is this many times the cost of the last full scan.
    least: float  # The limits of the pause are in seconds.
    most: float


_WITH_WATCHES, _WITHOUT_WATCHES = _FullScanPace(500, 5, 300), _FullScanPace(10, 0, 10)


class WorkspaceSync:
    """Queues the command's changes, and writes the user's changes into the workspace.

    This runs outside the sandbox. Between rounds, the workspace is the project as an approval of
    the task's set would leave it, plus what the command is still writing.
    """

    def __init__(
        self,
        session: Session,
        workspace: Workspace,
        sync_state: SyncState,
        say: Callable[[str], object],
        head_sync: HeadSync | None = None,
    ) -> None:
        self._session, self._workspace, self._sync_state, self._say = (
            session,
            workspace,
            sync_state,
            say,
        )
        self._bases = Contents(workspace.folder, session.gate.blobs)
        access = session.gate.tasks.get(session.task.id).access
        self._opened = access.read if access else ()
        # A workspace that was recovered after a crash has no scan of the project.
        seen = getattr(workspace, "project", None)
        self.set = TaskSet(session, workspace.root, self._coverage, self._bases, sync_state, seen)
        self._head_sync = head_sync
        self._to_queue = ToQueue(workspace, self._bases, sync_state, self.set)
        self._from_project = FromProject(workspace, self._bases, self._to_queue.overrides.brought)
        self._workspace_tree: Tree | None = getattr(workspace, "tree", None)
        self._unscanned: set[str] = set()
        self._is_settling, self._waited = False, 0
        self._retry_at, self._active_at = float("inf"), time.monotonic()
        self._busy, self._stopped = threading.RLock(), threading.Event()
        self._problem = ""

    @property
    def last_scan(self) -> Tree | None:
        return self._workspace_tree

    @property
    def refused(self) -> dict[str, str]:
        return self._to_queue.staging.refused

    @contextmanager
    def sync_in_background(self) -> Iterator[None]:
        """Sync in a background thread for the length of the block."""
        thread = threading.Thread(target=self._supervise, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopped.set()
            with self._busy:
                pass

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Run no round during the block, so that the sync holds no lock that a console needs."""
        with self._busy:
            yield

    def step(self, in_project: set[str], in_workspace: set[str], *, at_once: bool = False) -> None:
        """Run one round for the paths that may have changed. The empty path means all paths."""
        try:
            with self.set.discards.tracking_new_content():
                self._step(in_project, in_workspace, at_once)
        finally:
            self._drop_drafts()
        self.set.delete_discards()

    def follow_head(self) -> None:
        """Let the workspace's repository follow the user's commits and branches."""
        if self._head_sync and self._head_sync.follow(self.set.read_on_branch):
            self._retry_at = 0  # The files follow again if the user has taken all of the commits.

    def _step(self, in_project: set[str], in_workspace: set[str], at_once: bool) -> None:
        self.set.touched |= in_project
        if in_project or in_workspace or self._is_settling:
            self._active_at = time.monotonic()
        if self.set.has_changes() or time.monotonic() > self._retry_at:
            in_workspace = in_workspace | self._update_workspace()
        if not (in_workspace or self._is_settling):
            return
        earlier, copied = (
            self._workspace_tree.top if self._workspace_tree else None,
            self._scan(in_workspace),
        )
        unsettled = [] if at_once else differences(earlier, copied, renames=False)
        self._is_settling = bool(unsettled)
        self._waited = (self._waited + 1) % (_BURST_SCANS + 1) if unsettled else 0
        # Otherwise a move and a later edit would be queued as a deletion and a new file.
        if self._waited:
            return
        self._to_queue.withdraw_left_out(copied, final=False)
        settled = TreeBuilder(copied)
        for found in unsettled:
            settled.put(found.path, entry_at(self._sync_state.base, found.path))
        if differences(self._sync_state.base, top := settled.top_folder(), renames=False):
            self._to_queue.queue(top, copied, final=False)
            self._scan_later(self._update_workspace())

    def finish(self, progress: Progress) -> Dir:
        """Queue all that is left after the command has ended, and return the workspace's tree."""
        self._to_queue.staging.refused, self._to_queue.staging.progress = {}, progress
        self._to_queue.withdraw_unrecorded()
        try:
            copied = self._scan({""})
        except ProjectTooLarge:
            self._to_queue.withdraw_states_of(self._changed_again(), self.set.pending())
            raise
        if differences(self._sync_state.base, copied, renames=False) or self.set.pending():
            self._session.await_checkpoint()
            self.set.touched.add("")
            with self.set.discards.tracking_new_content():
                self._to_queue.withdraw_left_out(copied, final=True)
                self._to_queue.queue(copied, copied, final=True)
        self.set.delete_discards(at_once=True)
        return copied

    def _changed_again(self) -> list[str]:
        """Return the queued files that have changed again. This works without a full scan."""
        paths = {
            relative(p, self._workspace.root) for entry in self.set.pending() for p in entry.paths
        }
        return [
            self._workspace.absolute(inner)
            for path in paths
            for inner, entry in entries_in(entry_at(self._sync_state.base, path), path)
            if isinstance(entry, Leaf)
            and not (
                entry.skip_reason
                or file_matches(self._workspace.files, self._workspace.absolute(inner), entry)
            )
        ]

    def _supervise(self) -> None:
        if self._stopped.wait(_TICK_SECONDS):  # A short command need not pay for the watches.
            return
        from proxy.workspace.dirty_paths import DirtyPaths

        assert self._workspace_tree and self._workspace_tree.top and self._workspace.project.top
        project_paths = DirtyPaths(self._workspace.root, self._workspace.project.top)
        workspace_paths, pause, scanned_at, cost = (
            DirtyPaths(self._workspace.path, self._workspace_tree.top),
            0.0,
            -math.inf,
            0.0,
        )
        while not self._stopped.wait(pause):
            pace = (
                _WITHOUT_WATCHES
                if project_paths.has_failed_watch or workspace_paths.has_failed_watch
                else _WITH_WATCHES
            )
            is_full_scan = time.monotonic() > scanned_at + min(
                max(cost * pace.rest, pace.least), pace.most
            )
            started = time.thread_time()
            with self._busy:
                if is_full_scan:
                    self._request_full_scan()
                worked = self._stopped.is_set() or self._round(project_paths, workspace_paths)
            if is_full_scan:
                scanned_at, cost = time.monotonic(), time.thread_time() - started
                memory.release_unused()
            is_idle = time.monotonic() > self._active_at + _IDLE_AFTER_SECONDS
            tick = _IDLE_TICK_SECONDS if is_idle else _TICK_SECONDS
            pause = tick if worked else _RETRY_SECONDS
        project_paths.close()
        workspace_paths.close()

    def _round(self, project_paths: "DirtyPaths", workspace_paths: "DirtyPaths") -> bool:
        try:
            assert self._workspace_tree and self._workspace_tree.top
            project_paths.follow(self.set.project)
            workspace_paths.follow(self._workspace_tree.top)
            self.step(project_paths.take(at_rest=True), workspace_paths.take())
            self.follow_head()
        except EXPECTED as error:
            self._request_full_scan()
            if (problem := explain(error)) != self._problem:
                self._problem = problem
                self._say(f"Syncing the copy failed, and will be retried. {problem}")
            return False
        return True

    def _request_full_scan(self) -> None:
        self.set.touched.add("")
        self._scan_later({""})

    def _update_workspace(self) -> set[str]:
        """Write the project's changes into the workspace, and return the written paths."""
        with self._session.gate.exclusive():
            self.set.refresh()
            goal, written = self.set.goal()
        self._from_project.touched = set()
        if self._head_sync and self._head_sync.has_own_commits():
            base, project = self._sync_state.base, self.set.project
            goal = self.set.decisions.applied_to(base, project, goal, written)
        elif not self.set.away:
            base = self._sync_state.base
            for move in follow_project(self._workspace, base, goal, self.set.files):
                self._sync_state.base = move.apply_to_tree(self._sync_state.base)
                self._from_project.touched.update(move)
        self._sync_state.base = self._from_project.update_workspace(
            self._sync_state.base, goal, written
        )
        self._retry_at = time.monotonic() + (
            _RETRY_SECONDS if self._from_project.is_behind else float("inf")
        )
        if not (self._from_project.is_behind or self.set.away):
            self.set.decisions.mark_delivered()
        self._sync_state.save()
        self._bases.drop_unneeded(self._needed_leaves())
        return self._from_project.touched

    def _needed_leaves(self) -> Iterator[Leaf]:
        """Yield the leaves whose content must stay in the base contents."""
        for top in (self._sync_state.base, self.set.project):
            yield from (entry for _, entry in entries_in(top) if isinstance(entry, Leaf))
        yield from (
            leaf for pair in self._to_queue.overrides.brought.values() for leaf in pair if leaf
        )

    def _scan_later(self, paths: set[str]) -> None:
        self._unscanned |= paths
        self._is_settling |= bool(paths)

    def _scan(self, touched: set[str]) -> Dir:
        touched, self._unscanned = touched | self._unscanned, set()
        copied = scan(self._workspace.path, self._workspace_tree, self._coverage(), touched=touched)
        if not copied.top:
            raise Refusal(f"The copy at {self._workspace.path} is gone.")
        given = self._workspace, self._sync_state, self.set, copied.top
        self._workspace_tree = copied
        if folders := adopt_made_repositories(*given, touched):
            return self._scan(folders)
        return copied.top

    def _coverage(self) -> Coverage:
        gate, agent = self._session.gate, self._session.agent.name
        now = workspace_coverage(gate, self._workspace.root, agent, opened=self._opened)
        return replace(now, rules=self._sync_state.rules, most_files=2 * MOST_FILES)

    def _drop_drafts(self) -> None:
        for name in os.listdir(self._workspace.drafts):
            with suppress(OSError):
                os.unlink(os.path.join(self._workspace.drafts, name))
