"""Lease a task's folder to a run, and get the workspace in it ready for the run's command."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from proxy.gate.kept_folders import remove_folder
from proxy.queue import task_branch
from proxy.queue.state import Gate
from proxy.store import run_directory
from proxy.util.errors import Refusal
from proxy.workspace import run_folders
from proxy.workspace.making import WorkspaceMaker
from proxy.workspace.outside_review import record_copies_in
from proxy.workspace.retirement import is_branch, retire
from proxy.workspace.run_folders import RunState
from proxy.workspace.sync_state import SyncState
from proxy.workspace.workspace import Workspace


class Lease(NamedTuple):
    """A workspace that is ready for a command. Both states are saved."""

    workspace: Workspace
    state: RunState
    sync_state: SyncState


def require_ended(gate: Gate, task: int) -> None:
    """Refuse unless another run of the task may start."""
    state = run_folders.of_task(gate, task)
    if (state and not state.ended) or gate.runs.is_leased(gate.runs.of_task(task)):
        raise Refusal(f"Task {task} is still running, or its work is not queued yet.")


@contextmanager
def leased(
    gate: Gate,
    fresh: RunState,
    maker_for: Callable[[Workspace], WorkspaceMaker],
    *,
    resumed: bool,
) -> Iterator[Lease]:
    """Hold a task's folder for the length of the block. `fresh` is the state for a first run.

    Unless the state is saved as ended inside the block, a later command recovers the work.
    """
    folder = fresh.folder
    with ExitStack() as held:
        with gate.runs.lock(folder).held():
            if resumed:
                require_ended(gate, fresh.task)
            held.enter_context(gate.runs.leased(folder))
            earlier = _earlier_state(gate, fresh) if resumed else None
            if not earlier and os.path.lexists(folder):
                # A queue that was replaced had a task of this number.
                os.rename(folder, gate.runs.unused_name())
            try:
                lease = _prepare(gate, fresh, earlier, maker_for)
            except BaseException:
                if not earlier:
                    with suppress(OSError):  # The next command removes what is left.
                        remove_folder(gate, folder)
                raise
        yield lease


def _earlier_state(gate: Gate, fresh: RunState) -> RunState | None:
    state = run_folders.of_task(gate, fresh.task)
    if state and state.folder != fresh.folder:  # Writegate 0.2 gave the folder another name.
        with gate.runs.lock(state.folder).held():
            os.rename(state.folder, fresh.folder)
        gate.runs.forget_lock(state.folder)
    return state and replace(state, folder=fresh.folder)


def _prepare(
    gate: Gate,
    fresh: RunState,
    earlier: RunState | None,
    maker_for: Callable[[Workspace], WorkspaceMaker],
) -> Lease:
    if earlier and earlier.is_whole and (sync_state := _sync_state_of(earlier)):
        maker_for(workspace := Workspace(fresh.root, fresh.folder)).reopen(sync_state)
        state = replace(earlier, agent=fresh.agent, ended=0)
    else:
        if cause := task_branch.away(gate, fresh.task):  # The files would be another branch's.
            raise Refusal(cause)
        if earlier and not run_directory.finished(earlier.folder):
            retire(gate, earlier, reuse=False)
        run_directory.unmark_finished(fresh.folder)
        kept = earlier.kept_paths() if earlier else set()
        branch = _sync_state_of(earlier) if earlier and is_branch(earlier) else None
        maker_for(workspace := Workspace(fresh.root, fresh.folder)).make(kept, branch)
        record_copies_in(workspace, kept)
        assert workspace.tree.top
        sync_state = SyncState(workspace.folder, workspace.tree.top, workspace.tree.rules)
        sync_state.decided = branch.decided if branch else {}
        sync_state.save()
        state = replace(
            earlier or fresh,
            agent=fresh.agent,
            started=os.stat(workspace.drafts).st_mtime_ns,
            ended=0,
            is_whole=True,
            trimmed=False,
        )
        if os.path.join(fresh.root, ".git") not in kept:  # A new `.git` is at the user's HEAD.
            state = replace(state, head=())
    state.save()
    workspace.unload_manifest()
    return Lease(workspace, state, sync_state)


def _sync_state_of(state: RunState) -> SyncState | None:
    """Return None if the workspace cannot be taken up again, as may happen after a power cut."""
    with suppress(Refusal, FileNotFoundError):
        if os.path.isdir(Workspace(state.root, state.folder).path):
            return SyncState.load(state.folder)
    return None
