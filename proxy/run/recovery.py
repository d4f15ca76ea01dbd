"""Queue the work of runs that were killed, and put away the workspaces of finished tasks."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from proxy.change.records import Agent
from proxy.gate.kept_folders import remove_folder
from proxy.queue.state import Gate
from proxy.store import run_directory
from proxy.store.errors import Busy
from proxy.store.prune.priority import DAY
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.util.units import count
from proxy.workspace import run_folders
from proxy.workspace.run_folders import RunState

_RETRY_SECONDS = 30
# When this process last failed to recover each folder, and its message then. A console waits before
# it tries again, while each new command tries at once. A full disk could not record this.
_failures: dict[str, tuple[float, str]] = {}


def recover(gate: Gate, report: Callable[[str], object]) -> None:
    """Move each folder under `runs/` that no process has leased on to its next state.

    This is cheap enough to call at every poll. No rule applies the recovered changes, because their
    run did not end successfully.
    """
    for folder in gate.runs.folders():
        if not _is_due(gate, folder):
            continue
        try:
            _check_ready(gate, folder)
        except Refusal as error:
            _tell_once(folder, str(error), report)
            continue
        record = RunState.load(folder)
        # Only work that is not queued yet is worth waiting for another process.
        is_urgent = bool(record and not record.ended)
        try:
            with gate.runs.lock(folder).held(wait=is_urgent) as is_unused:
                if is_unused and os.path.lexists(folder) and _is_due(gate, folder):
                    _recover_folder(gate, folder, report)
            if not os.path.lexists(folder):
                gate.runs.forget_lock(folder)
        except Busy as error:
            if is_urgent:
                _tell_of_failure(folder, explain(error), report)
        except EXPECTED as error:
            _tell_of_failure(folder, explain(error), report)


def _tell_of_failure(folder: str, cause: str, report: Callable[[str], object]) -> None:
    problem, record = f"A run has left {folder}. {cause}", RunState.load(folder)
    if not record or record.ended:
        _tell_once(folder, problem, report)
    elif _failures.get(folder, (0, ""))[1] != problem:  # Every command says that work is missing.
        report(problem)
    _failures[folder] = time.monotonic(), problem


def _check_ready(gate: Gate, folder: str) -> None:
    """Refuse if the run's folder has to stay as it is for now."""
    record = RunState.load(folder)
    if not record and run_folders.keeps_unreadable_state(gate, folder):
        raise Refusal(
            f"A run's work could not be queued, because {os.path.join(folder, 'run.json')} is "
            f"damaged. Its files are kept in {os.path.join(folder, 'tree')} for `keep_days`."
        )
    if not record or record.ended:
        return
    gate.config.current()
    if gate.config.problem:
        raise Refusal(record.postponed("The config is broken."))
    if record.awaits_its_project(gate):
        raise Refusal(record.postponed(f"{record.root} is gone."))


def _tell_once(folder: str, problem: str, report: Callable[[str], object]) -> None:
    told = Path(folder, "told")
    with suppress(OSError):
        if told.read_bytes() == os.fsencode(problem):
            return
    report(problem)
    with suppress(OSError):
        told.write_bytes(os.fsencode(problem))


def _is_due(gate: Gate, folder: str) -> bool:
    """Return True if the folder should be recovered, retired or removed now."""
    if finished := run_directory.finished(folder):
        days = gate.config.current().keep_days
        if gate.config.problem or time.time() - finished.time <= days * DAY:
            return False
        if gate.changes.has_open(finished.task):  # An undo has put its changes back in review.
            return False
    elif (record := RunState.load(folder)) and record.ended and not record.is_finished(gate):
        return False
    return not gate.runs.is_leased(folder) and not _is_postponed(folder)


def _recover_folder(gate: Gate, folder: str, report: Callable[[str], object]) -> None:
    """Queue an interrupted run's work, retire a finished task's workspace, or remove the folder."""
    record = RunState.load(folder)
    if not record or run_directory.finished(folder):
        remove_folder(gate, folder)
        return
    from proxy.run import finish
    from proxy.workspace.workspace import Workspace

    if record.ended:
        finish.retire_if_finished(gate, record)
        if run_directory.finished(folder) and _is_due(gate, folder):  # It has expired already.
            remove_folder(gate, folder)
        return
    if sys.platform == "linux":
        from proxy.sandbox.logins.sync import recover_logins

        for problem in recover_logins(Workspace(record.root, folder).scratch):
            report(problem)
    _queue_work(gate, record, report)


def _queue_work(gate: Gate, record: RunState, report: Callable[[str], object]) -> None:
    from proxy.gate.session import Session
    from proxy.run import conversation, finish, last_run, summary
    from proxy.run.unreviewed import Unreviewed
    from proxy.sandbox import no_sandbox
    from proxy.workspace.contents import Contents
    from proxy.workspace.sync import WorkspaceSync
    from proxy.workspace.sync_state import SyncState
    from proxy.workspace.workspace import Workspace

    workspace, still_running = (
        Workspace(record.root, record.folder),
        no_sandbox.is_still_running(record.folder),
    )
    last_scan = None
    try:
        sync_state = SyncState.load(record.folder)
    except (Refusal, FileNotFoundError) as error:
        unreviewed, waiting = Unreviewed(unqueued={record.root: explain(error)}), 0
    else:
        agent = Agent(name=record.agent, roots=(record.root,))
        os.makedirs(workspace.drafts, 0o700, exist_ok=True)
        Contents(record.folder, gate.blobs).unpack_old_format()
        session = Session(gate, agent, {"stage": True}, way="run", task=record.task)
        with finish.closing_session(session):
            sync = WorkspaceSync(session, workspace, sync_state, report)
            unreviewed = finish.queue_remaining_work(
                sync, workspace, sync_state.base, record, lambda *_: None
            )
            waiting, last_scan = len(sync.set.pending()), sync.last_scan
    if still_running:
        with suppress(OSError), open(os.path.join(record.folder, "running"), "w"):
            pass
        return
    days = gate.config.current().keep_days
    conversation.remember(gate, record.task, workspace.home)
    record = finish.end_run(record, workspace, last_scan, unreviewed)
    last_run.update(gate, record.task, left_changes=bool(waiting))
    ended = finish.RunResult(record, days, unreviewed=unreviewed)
    told = f"Task {record.task} was cut short. Its work is queued: {count(waiting, 'change')}."
    *notes, last = told, *summary.notes(ended)
    report(" ".join([*(f"{note.removesuffix('.')}." for note in notes), last]))
    finish.retire_if_finished(gate, record)


def _is_postponed(folder: str) -> bool:
    """Return True if a recent attempt failed, or found the command still running."""
    from proxy.sandbox import no_sandbox

    if folder in _failures and time.monotonic() - _failures[folder][0] < _RETRY_SECONDS:
        return True
    with suppress(OSError):
        waited = time.time() - os.stat(os.path.join(folder, "running")).st_mtime
        return 0 <= waited < _RETRY_SECONDS and no_sandbox.is_still_running(folder)
    return False
