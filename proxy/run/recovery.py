"""Queue the work of runs that were killed, and remove workspaces that are no longer needed."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from proxy.change.records import Agent
from proxy.disk.nofollow import remove_tree
from proxy.queue.state import Gate
from proxy.store.locks import Lock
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
    """Finish or remove each run folder that no live process owns.

    This is cheap enough to call at every poll. No rule applies the recovered changes, because their
    run did not end successfully.
    """
    for folder in run_folders.folders(gate):
        if not _is_due(gate, folder):
            continue
        try:
            _check_ready(gate, folder)
        except Refusal as error:
            _tell_once(folder, str(error), report)
            continue
        try:
            with Lock(os.path.join(gate.home, "runs.lock"), "recovering a run").held():
                if os.path.isdir(folder) and _is_due(gate, folder):
                    _recover_folder(gate, folder, report)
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
    """Return True if the run folder should be recovered or removed now."""
    record = RunState.load(folder)
    if record and record.trimmed:
        days = gate.config.current().keep_days
        if gate.config.problem or time.time() - record.ended <= days * DAY:
            return False
    return not run_folders.is_live(gate, folder) and not _is_postponed(folder)


def _recover_folder(gate: Gate, folder: str, report: Callable[[str], object]) -> None:
    """Queue an interrupted run's work, or remove what an ended run no longer needs."""
    from proxy.run import finish
    from proxy.workspace.workspace import Workspace

    record = RunState.load(folder)
    if record and not record.ended:
        if sys.platform == "linux":
            from proxy.sandbox.logins.sync import recover_logins

            for problem in recover_logins(Workspace(record.root, folder).scratch):
                report(problem)
        _queue_work(gate, record, report)
    elif not record or record.trimmed:
        remove_tree(folder)
    elif not finish.trim_run_folder(record):
        _failures[folder] = time.monotonic(), ""


def _queue_work(gate: Gate, record: RunState, report: Callable[[str], object]) -> None:
    from proxy.gate.session import Session
    from proxy.run import finish, summary
    from proxy.run.unreviewed import Unreviewed
    from proxy.sandbox import no_sandbox
    from proxy.workspace.sync import WorkspaceSync
    from proxy.workspace.sync_state import SyncState
    from proxy.workspace.workspace import Workspace

    workspace, still_running = (
        Workspace(record.root, record.folder),
        no_sandbox.is_still_running(record.folder),
    )
    try:
        sync_state = SyncState.load(record.folder)
    except (Refusal, FileNotFoundError) as error:
        unreviewed, waiting = Unreviewed(unqueued={record.root: explain(error)}), 0
    else:
        agent = Agent(name=record.agent, roots=(record.root,))
        with (
            finish.closing_session(
                Session(gate, agent, {"stage": True}, way="run", task=record.task)
            ) as session,
            closing(WorkspaceSync(session, workspace, sync_state, report)) as sync,
        ):
            unreviewed = finish.queue_remaining_work(
                sync, workspace, sync_state.base, record, lambda *_: None
            )
            waiting = len(sync.set.pending())
    if still_running:
        with suppress(OSError), open(os.path.join(record.folder, "running"), "w"):
            pass
        return
    days = gate.config.current().keep_days
    ended = finish.RunResult(
        finish.remove_workspace(record, unreviewed), days, unreviewed=unreviewed
    )
    told = f"Task {record.task} was cut short. Its work is queued: {count(waiting, 'change')}."
    report(" ".join([told, *summary.notes(ended)]))


def _is_postponed(folder: str) -> bool:
    """Return True if a recent attempt failed, or found the command still running."""
    from proxy.sandbox import no_sandbox

    if folder in _failures and time.monotonic() - _failures[folder][0] < _RETRY_SECONDS:
        return True
    with suppress(OSError):
        waited = time.time() - os.stat(os.path.join(folder, "running")).st_mtime
        return 0 <= waited < _RETRY_SECONDS and no_sandbox.is_still_running(folder)
    return False
