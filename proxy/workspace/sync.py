"""Keeping a run's copy, its task's set and the project in step, from outside the sandbox."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from proxy.change.tree_builder import TreeBuilder
from proxy.change.tree_diff import differences
from proxy.change.trees import Dir, Leaf, Tree, entries_in, entry_at
from proxy.disk.scan.project_tree import MOST_FILES, Coverage, ProjectTooLarge, scan
from proxy.gate.session import Session
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.util.paths import relative
from proxy.workspace.base_contents import BaseContents
from proxy.workspace.dirty_paths import DirtyPaths
from proxy.workspace.from_project import FromProject, holds
from proxy.workspace.git_head import HeadSync
from proxy.workspace.sync_state import SyncState
from proxy.workspace.task_set import TaskSet
from proxy.workspace.to_queue.nested_repositories import follow_project
from proxy.workspace.to_queue.queue_changes import ToQueue
from proxy.workspace.workspace import Progress, Workspace, copy_coverage

_TICK = 0.2  # seconds. What is the same at two looks this far apart has settled.
_BRIEF, _RETRY = 1.0, 2.0
_PATIENCE = 3  # looks for which what has settled waits for the rest of a burst


class _Sweeps(NamedTuple):
    """How often everything is scanned, since a watch can miss things, as on a network's disk."""

    rest: int  # times the work
    least: float  # seconds
    most: float


_BESIDE_WATCHES, _WITHOUT_WATCHES = _Sweeps(500, 5, 300), _Sweeps(10, 0, 10)


class WorkspaceSync:
    """Whenever it is at rest, the copy is the project as approving the task's set would leave it,
    plus what the command is still writing."""

    def __init__(
        self, session: Session, copy: Workspace, ledger: SyncState, say: Callable[[str], object]
    ) -> None:
        self._session, self._copy, self._ledger, self._say = session, copy, ledger, say
        self._bases = BaseContents(copy.folder, copy.drafts)
        seen = getattr(copy, "project", None)  # a copy that was found after a crash has none
        self.set = TaskSet(session, copy.root, self._coverage, self._bases, seen)
        self._outbound = ToQueue(copy, self._bases, ledger, self.set)
        self._inbound = FromProject(copy, self._bases, self._outbound.overrides.brought)
        self._copied: Tree | None = getattr(copy, "tree", None)
        self._unscanned: set[str] = set()
        self._is_settling, self._waited = False, 0
        self._checkpoint_at = time.monotonic() + _BRIEF
        self._retry_at = float("inf")
        self._busy, self._stopped = threading.RLock(), threading.Event()
        self._problem = ""

    @property
    def refused(self) -> dict[str, str]:
        return self._outbound.staging.refused

    @contextmanager
    def supervising(self, follower: HeadSync | None) -> Iterator[None]:
        thread = threading.Thread(target=self._supervise, args=(follower,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopped.set()
            with self._busy:
                pass

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Meanwhile no round is under way, so none holds a lock that a console would wait for."""
        with self._busy:
            yield

    def step(self, in_project: set[str], in_copy: set[str], *, at_once: bool = False) -> None:
        """One round, given where something may have changed. The empty path means anywhere."""
        try:
            with self.set.discards.noting_new_content():
                self._step(in_project, in_copy, at_once)
        finally:
            self._drop_drafts()
        self.set.delete_discards()

    def _step(self, in_project: set[str], in_copy: set[str], at_once: bool) -> None:
        self.set.touched |= in_project
        if self.set.has_news() or time.monotonic() > self._retry_at:
            in_copy = in_copy | self._bring_in()
        if not (in_copy or self._is_settling):
            return
        earlier, copied = self._copied.top if self._copied else None, self._scan(in_copy)
        moving = [] if at_once else differences(earlier, copied, renames=False)
        self._is_settling = bool(moving)
        self._waited = (self._waited + 1) % (_PATIENCE + 1) if moving else 0
        if self._waited:  # or a move and the edit after it would part into a deletion and a file
            return
        self._outbound.withdraw_left_out(copied, final=False)
        settled = TreeBuilder(copied)
        for found in moving:
            settled.put(found.path, entry_at(self._ledger.agreed, found.path))
        if differences(self._ledger.agreed, top := settled.top_folder(), renames=False):
            self._outbound.queue(top, copied, final=False)
            self._scan_later(self._bring_in())

    def finish(self, progress: Progress) -> Dir:
        """Queue all that is left, now that nothing writes any more. Returns the copy's tree."""
        self._outbound.staging.refused, self._outbound.staging.progress = {}, progress
        self._outbound.withdraw_unrecorded()
        try:
            copied = self._scan({""})
        except ProjectTooLarge:
            self._outbound.withdraw_states_of(self._changed_again(), self.set.pending())
            raise
        if differences(self._ledger.agreed, copied, renames=False) or self.set.pending():
            self._session.await_checkpoint()
            self.set.touched.add("")
            with self.set.discards.noting_new_content():
                self._outbound.withdraw_left_out(copied, final=True)
                self._outbound.queue(copied, copied, final=True)
        self.set.delete_discards(at_once=True)
        return copied

    def close(self) -> None:
        self._bases.close()

    def _changed_again(self) -> list[str]:
        """The queued files that the copy no longer holds, for when it cannot be scanned."""
        paths = {relative(p, self._copy.root) for entry in self.set.pending() for p in entry.paths}
        return [
            self._copy.absolute(inner)
            for path in paths
            for inner, entry in entries_in(entry_at(self._ledger.agreed, path), path)
            if isinstance(entry, Leaf)
            and not (entry.why or holds(self._copy.files, self._copy.absolute(inner), entry))
        ]

    def _supervise(self, follower: HeadSync | None) -> None:
        if self._stopped.wait(_TICK):  # a short command need not pay for the watches
            return
        assert self._copied and self._copied.top and self._copy.project.top
        large = [relative(path, self._copy.root) for path in self._copy.ignored]
        project = DirtyPaths(self._copy.root, self._copy.project.top, large)
        copy, rest, swept, cost = DirtyPaths(self._copy.path, self._copied.top), 0.0, -math.inf, 0.0
        while not self._stopped.wait(rest):
            pace = _WITHOUT_WATCHES if project.is_deaf or copy.is_deaf else _BESIDE_WATCHES
            sweeps = time.monotonic() > swept + min(max(cost * pace.rest, pace.least), pace.most)
            started = time.thread_time()
            with self._busy:
                if sweeps:
                    self._look_everywhere()
                worked = self._stopped.is_set() or self._round(project, copy, follower)
            if sweeps:
                swept, cost = time.monotonic(), time.thread_time() - started
            rest = _TICK if worked else _RETRY
        project.close()
        copy.close()

    def _round(self, project: DirtyPaths, copy: DirtyPaths, follower: HeadSync | None) -> bool:
        try:
            assert self._copied and self._copied.top
            project.follow(self.set.project)
            copy.follow(self._copied.top)
            self._begin_checkpoint()
            self.step(project.take(at_rest=True), copy.take())
            if follower:
                follower.follow()
        except EXPECTED as error:
            self._look_everywhere()
            if (problem := explain(error)) != self._problem:
                self._problem = problem
                self._say(f"The copy was out of step for a time. {problem}")
            return False
        return True

    def _look_everywhere(self) -> None:
        self.set.touched.add("")
        self._scan_later({""})

    def _begin_checkpoint(self) -> None:
        """A command that is soon over, and has changed nothing, needs none."""
        if time.monotonic() > self._checkpoint_at:
            self._checkpoint_at = float("inf")
            self._session.called()

    def _bring_in(self) -> set[str]:
        """Returns the paths that it wrote."""
        with self._session.gate.exclusive():
            self.set.look()
            goal, written = self.set.goal()
        self._inbound.touched = set()
        for move in follow_project(self._copy, self._ledger.agreed, goal, self.set.files):
            self._ledger.agreed = move.made_in(self._ledger.agreed)
            self._inbound.touched.update(move)
        self._ledger.agreed = self._inbound.bring(self._ledger.agreed, goal, written)
        self._retry_at = time.monotonic() + (_RETRY if self._inbound.is_behind else float("inf"))
        self._ledger.save()
        self._bases.thin(self._needed())
        return self._inbound.touched

    def _needed(self) -> Iterator[Leaf]:
        for top in (self._ledger.agreed, self.set.project):
            yield from (entry for _, entry in entries_in(top) if isinstance(entry, Leaf))
        yield from (
            leaf for pair in self._outbound.overrides.brought.values() for leaf in pair if leaf
        )

    def _scan_later(self, paths: set[str]) -> None:
        self._unscanned |= paths
        self._is_settling |= bool(paths)

    def _scan(self, touched: set[str]) -> Dir:
        touched, self._unscanned = touched | self._unscanned, set()
        copied = scan(self._copy.path, self._copied, self._coverage(), touched=touched)
        if not copied.top:
            raise Refusal(f"The copy at {self._copy.path} is gone.")
        self._copied = copied
        return copied.top

    def _coverage(self) -> Coverage:
        now = copy_coverage(self._session.gate, self._copy.root, self._session.agent.name)
        return replace(now, rules=self._ledger.rules, most_files=2 * MOST_FILES)

    def _drop_drafts(self) -> None:
        for name in os.listdir(self._copy.drafts):
            with suppress(OSError):
                os.unlink(os.path.join(self._copy.drafts, name))
