"""Mark the changes that a command's background processes may have left half done."""

import os
from collections.abc import Iterator
from dataclasses import replace

from proxy import system
from proxy.change.marks.concerns import Concern, Mark
from proxy.disk.nofollow import walk_entries
from proxy.sandbox.leftovers import Leftovers
from proxy.util.errors import EXPECTED
from proxy.util.paths import ancestors
from proxy.workspace.task_set import TaskSet
from proxy.workspace.workspace import Workspace


def mark_unfinished(changes: TaskSet, workspace: Workspace, leftovers: Leftovers) -> None:
    """Mark each pending change that a leftover process may have been writing.

    Call this after all the changes are queued, and before a rule may apply one. Nothing records
    which process wrote a file, so if a process was still busy, every change of the run is marked.
    """
    gate, mark = changes.gate, Mark(Concern.UNFINISHED, (", ".join(leftovers.names),))
    doubtful = [
        entry.id
        for entry in changes.pending()
        if (leftovers.are_busy and changes.is_own(entry))
        or any(_was_being_written(workspace, path, leftovers) for path in entry.paths)
    ]
    with gate.exclusive(), gate.db.transaction():
        for change in map(gate.changes.get, doubtful):
            if change.state == "pending" and not change.is_marked(Concern.UNFINISHED):
                gate.changes.put(replace(change, warnings=(mark, *change.warnings)))


def _was_being_written(workspace: Workspace, path: str, leftovers: Leftovers) -> bool:
    try:
        return any(
            (status.st_dev, status.st_ino) in leftovers.open_files
            or (status.st_mtime_ns if system.WINDOWS else status.st_ctime_ns) > leftovers.since
            for status in _statuses(workspace, path)
        )
    except EXPECTED:
        return True


def _statuses(workspace: Workspace, path: str) -> Iterator[os.stat_result]:
    """Yield the status of all that is at a path, or of the folder that it was deleted from."""
    if status := workspace.files.stat(path):
        yield status
        if workspace.files.kind(path) == "folder":
            yield from (
                os.lstat(entry) for _, entry in walk_entries("", workspace.files.actual_path(path))
            )
    else:
        yield next(filter(None, map(workspace.files.stat, ancestors(path))))
