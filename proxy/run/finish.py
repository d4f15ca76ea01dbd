"""The end of a run, whether its own process sees to it or a later one."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from proxy.change.records import ChangeSummary
from proxy.change.trees import Dir
from proxy.disk.nofollow import remove_tree
from proxy.gate.session import Session
from proxy.run.unreviewed import Unreviewed
from proxy.store.errors import StoreError
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.workspace.run_folders import RunState
from proxy.workspace.sync import WorkspaceSync
from proxy.workspace.task_set import Totals
from proxy.workspace.to_queue.moved_away import mark_moved_away
from proxy.workspace.workspace import Progress, Workspace


@dataclass
class RunResult:
    """How a run came out."""

    record: RunState
    keep_days: float
    status: int = 0  # the command's, or minus the signal that ended it
    remains: Unreviewed = field(default_factory=Unreviewed)
    waiting: list[ChangeSummary] = field(default_factory=list)
    totals: Totals = field(default_factory=Totals)  # of those, if they can be told
    allowed: int = 0
    denied: int = 0
    remarks: list[str] = field(default_factory=list)

    @property
    def place(self) -> str:
        return Workspace(self.record.root, self.record.folder).path


@contextmanager
def leaving(session: Session) -> Iterator[Session]:
    """Closes the session, and lets no failure of that hide how the run came out. Other processes
    notice by themselves that its agent has gone."""
    try:
        yield session
    finally:
        with suppress(StoreError):
            session.close()


def collected(
    supervisor: WorkspaceSync, copy: Workspace, before: Dir, record: RunState, progress: Progress
) -> Unreviewed:
    """Queue all that can be. What may work later is raised, and the copy stays as it is."""
    try:
        now = supervisor.finish(progress)
    except EXPECTED as error:
        if isinstance(error, StoreError) or record.awaits_its_project(supervisor.set.gate):
            raise Refusal(record.postponed(explain(error))) from None
        return Unreviewed(unqueued={copy.root: explain(error)})
    remains = Unreviewed.of(copy, before, now, record.started, record.followed)
    remains.unqueued |= supervisor.refused
    unreviewed = [*remains.folders, *remains.unqueued]
    try:
        changes = supervisor.set
        mark_moved_away(changes.gate, changes.pending(), copy, unreviewed, record.started)
    except StoreError as error:
        raise Refusal(record.postponed(explain(error))) from None
    return remains


def remove_workspace(record: RunState, remains: Unreviewed) -> RunState:
    """Remove the copy, apart from what nothing else has."""
    copy = Workspace(record.root, record.folder)
    unqueued = tuple(path for path in remains.unqueued if _is_there(copy, path))
    record = replace(record, ended=time.time(), unqueued=unqueued, repositories=(*remains.refs,))
    trim(record)
    return record


def trim(record: RunState) -> bool:
    """Save the record, and remove all that it does not keep. Else a later command does."""
    copy = Workspace(record.root, record.folder)
    paths = *record.unqueued, *(os.path.join(top, ".git") for top in record.repositories)
    kept = {copy.files.place_of(path) for path in paths}
    replace(record, trimmed=False).save()
    with suppress(OSError):
        remove_tree(record.folder, {*kept, os.path.join(record.folder, "run.json")} if kept else ())
        if kept:
            replace(record, trimmed=True).save()
        return True
    return False


def _is_there(copy: Workspace, path: str) -> bool:
    try:
        return copy.files.stat(path) is not None
    except OSError:
        return True
