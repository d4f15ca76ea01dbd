"""Finish a run: queue its last changes, and leave its workspace for the task's next run.

Either the run's own process does this, or a later process that recovers the run.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from proxy.change.records import ChangeSummary
from proxy.change.trees import Dir, Tree
from proxy.gate.session import Session
from proxy.queue.state import Gate
from proxy.run import include
from proxy.run.unreviewed import Unreviewed
from proxy.sandbox import no_sandbox
from proxy.store.errors import StoreError
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.workspace.outside_review import OutsideReview
from proxy.workspace.retirement import lasting_work, retire
from proxy.workspace.run_folders import RunState
from proxy.workspace.sync import WorkspaceSync
from proxy.workspace.task_set import Totals
from proxy.workspace.to_queue.moved_away import mark_moved_away
from proxy.workspace.workspace import Progress, Workspace


@dataclass
class RunResult:
    """The outcome of a run, from which its summary is written."""

    record: RunState
    keep_days: float
    # This is the command's exit status, or minus the signal that ended the command.
    status: int = 0
    unreviewed: Unreviewed = field(default_factory=Unreviewed)
    waiting: list[ChangeSummary] = field(default_factory=list)
    # These totals of `waiting` stay zero if they cannot be computed.
    totals: Totals = field(default_factory=Totals)
    allowed: int = 0
    denied: int = 0
    remarks: list[str] = field(default_factory=list)

    @property
    def place(self) -> str:
        """Return the path of the workspace."""
        return Workspace(self.record.root, self.record.folder).path


@contextmanager
def closing_session(session: Session) -> Iterator[Session]:
    """Close the session after the block, and ignore a store error in closing it.

    Such an error must not hide the run's outcome. Other processes notice by themselves that the
    session's agent has gone.
    """
    try:
        yield session
    finally:
        with suppress(StoreError):
            session.close()


def queue_remaining_work(
    sync: WorkspaceSync, workspace: Workspace, before: Dir, record: RunState, progress: Progress
) -> Unreviewed:
    """Queue all the work that can be queued, and return what the review will not show.

    If a later retry may succeed, raise a `Refusal` and leave the workspace as it is.
    """
    try:
        now = sync.finish(progress)
    except EXPECTED as error:
        if isinstance(error, StoreError) or record.awaits_its_project(sync.set.gate):
            raise Refusal(record.postponed(explain(error))) from None
        return Unreviewed(unqueued={workspace.root: explain(error)})
    unreviewed = Unreviewed.of(workspace, before, now, record.started, record.followed)
    unreviewed.unqueued |= sync.refused
    paths = [*unreviewed.folders, *unreviewed.unqueued]
    try:
        changes = sync.set
        mark_moved_away(changes.gate, changes.pending(), workspace, paths, record.started)
        _list_outside_review(changes.gate, record.task, workspace, unreviewed)
    except StoreError as error:
        raise Refusal(record.postponed(explain(error))) from None
    return unreviewed


def _list_outside_review(
    gate: Gate, task: int, workspace: Workspace, unreviewed: Unreviewed
) -> None:
    """Save the list of the work outside the review, and take out of it what has been included."""
    listed = OutsideReview.under(workspace, [*unreviewed.folders, *unreviewed.unqueued])
    listed.save(workspace.folder)
    include.queue_newer_states(gate, task, workspace)
    unreviewed.outside = include.not_included(gate, task, listed)
    for path in {*unreviewed.outside.included} - {file.path for file in unreviewed.outside.files}:
        unreviewed.unqueued.pop(path, None)


def end_run(
    record: RunState, workspace: Workspace, last_scan: Tree | None, unreviewed: Unreviewed
) -> RunState:
    """Save the run as ended, with what the task is to keep once it is finished."""
    lasting = [path for path in record.lasting if os.path.basename(path) == ".git"]
    if last_scan:
        lasting += lasting_work(workspace, last_scan, record)
        workspace.save_last_scan(last_scan)
    record = replace(
        record,
        ended=time.time(),
        unqueued=tuple(path for path in unreviewed.unqueued if _is_there(workspace, path)),
        repositories=(*unreviewed.refs,),
        lasting=tuple(sorted(path for path in set(lasting) if _is_there(workspace, path))),
        # A next run cannot go on in a workspace of which nothing could be queued.
        is_whole=record.is_whole and workspace.root not in unreviewed.unqueued,
    )
    record.save()
    with suppress(OSError):  # The task's next run tries again, and so does its retirement.
        workspace.clear_scratch()
    return record


def retire_if_finished(gate: Gate, record: RunState) -> None:
    if record.is_finished(gate):
        # A process that is left in the workspace could write into the next task's files.
        retire(gate, record, reuse=not no_sandbox.is_still_running(record.folder))


def _is_there(workspace: Workspace, path: str) -> bool:
    try:
        return workspace.files.stat(path) is not None
    except OSError:
        return True
