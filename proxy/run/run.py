"""Carry out one `writegate run`: make the workspace, run the command, and queue its changes."""

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import replace

from proxy.change.records import Agent
from proxy.disk.git.repository import Head, Repository
from proxy.disk.nofollow import remove_tree
from proxy.gate.session import Session
from proxy.run import project_root, recovery, task_access
from proxy.run.confinement import Confinement
from proxy.run.finish import (
    RunResult,
    closing_session,
    queue_remaining_work,
    remove_workspace,
    trim_run_folder,
)
from proxy.run.unfinished import mark_unfinished
from proxy.sandbox import no_sandbox, signals
from proxy.sandbox.backend import Launch, Outcome
from proxy.sandbox.leftovers import Leftovers
from proxy.store.errors import StoreError
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.workspace import run_folders
from proxy.workspace.git.refs import read_small
from proxy.workspace.git_head import HeadSync
from proxy.workspace.run_folders import RunState
from proxy.workspace.sync import WorkspaceSync
from proxy.workspace.sync_state import SyncState
from proxy.workspace.workspace import Progress, Workspace

Bar = Callable[[str], AbstractContextManager[Progress]]


class Run:
    """One command that works in a workspace, as one task.

    `say` prints a message for the user at once, and `bar` shows a progress bar for a long step.
    """

    def __init__(
        self,
        confinement: Confinement,
        command: Sequence[str],
        resumed: int | None,
        say: Callable[[str], object],
        bar: Bar,
    ) -> None:
        self._confinement, self._command = confinement, command
        self._gate, self._root = confinement.gate, confinement.root
        self._backend = confinement.backend
        self._resumed, self._say, self._bar = resumed or 0, say, bar
        self._remarks: list[str] = []

    def carry_out(self) -> RunResult:
        with self.opened(), ExitStack() as until_end:
            try:
                with self.sync.sync_in_background():
                    outcome = self._start()
                    until_end.enter_context(_uninterrupted())
            # The command never started, but the workspace may hold a resumed task's commits.
            except Refusal:
                self.end(1)
                raise
            except OSError as error:  # The command may well have run.
                raise Refusal(self._record.postponed(f"{explain(error)}.")) from None
            return self.end(outcome.status, outcome.leftovers)

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Create the session and the workspace for the length of the block.

        Unless `end` is called inside the block, a later command recovers the work.
        """
        gate, root = self._gate, self._root
        if gate.config.current().read_only:
            raise Refusal("Not allowed: the config has read_only = true.")
        recovery.recover(gate, self._say)
        if any(not record.ended for record in run_folders.records(gate, self._resumed)):
            raise Refusal(f"Task {self._resumed} is still running, or its work is not queued yet.")
        agent = Agent(
            name=os.path.basename(self._command[0]) or "run",
            roots=(root,),
            has_own_network=self._confinement.has_own_network,
        )
        with ExitStack() as held:
            session = Session(gate, agent, {"stage": True}, way="run", task=self._resumed)
            self._session = held.enter_context(closing_session(session))
            self._note_confinement()
            self.workspace = self._make_workspace(held.enter_context(run_folders.new_folder(gate)))
            assert self.workspace.tree.top
            sync_state = SyncState(
                self.workspace.folder, self.workspace.tree.top, self.workspace.tree.rules
            )
            sync_state.save()
            started = os.stat(self.workspace.drafts).st_mtime_ns
            self._record = RunState(
                self.workspace.folder, session.task.id, agent.name, root, started
            )
            self._record.save()
            head_sync = self._restore_git()
            self.sync = WorkspaceSync(session, self.workspace, sync_state, self._remark, head_sync)
            held.enter_context(closing(self.sync))
            self._follow_head()  # The user may have committed since a resumed task last ran.
            yield

    def end(self, status: int, leftovers: Leftovers | None = None) -> RunResult:
        """Queue the last changes, apply the allowed ones if `status` is 0, and remove the
        workspace.
        """
        self._follow_head()
        record, changes = self._record, self.sync.set
        result = RunResult(record, self._gate.config.current().keep_days, status)
        assert self.workspace.tree.top
        with self._bar("Queueing its changes") as progress:
            result.unreviewed = queue_remaining_work(
                self.sync, self.workspace, self.workspace.tree.top, record, progress
            )
            try:
                if leftovers:
                    names = ", ".join(leftovers.names)
                    self._remarks.append(f"Still running when the command ended: {names}.")
                    mark_unfinished(changes, self.workspace, leftovers)
                result.allowed = changes.apply_allowed() if status == 0 else 0
            except EXPECTED as error:
                self._remarks.append(f"What your rules allow was not applied. {explain(error)}")
        self.sync.close()
        with self._bar("Removing the copy"):
            try:
                result.record = remove_workspace(record, result.unreviewed)
            except StoreError as error:
                result.record = replace(record, unqueued=(*result.unreviewed.unqueued,))
                self._remarks.append(f"A later command will remove the copy. {explain(error)}")
        result.waiting, result.denied = changes.pending(), len(changes.denied)
        result.remarks = self._remarks
        # The project has changed under the changes, and their review says so.
        with suppress(*EXPECTED):
            result.totals = changes.totals()
        return result

    def _note_confinement(self) -> None:
        """Store with the task what was opened for it, and whether all its runs were sandboxed.

        A restore trusts that a task wrote nothing else only if they were.
        """
        task = self._session.task
        access = task_access.to_remember(task, self._session.agent.name, self._confinement.given)
        sandboxed = self._backend.confines and (task.sandboxed or not self._resumed)
        self._gate.tasks.update(
            task.id, lambda now: replace(now, sandboxed=sandboxed, access=access)
        )

    def _make_workspace(self, folder: str) -> Workspace:
        self._session.scope()
        with self._bar("Copying the project") as progress:
            return Workspace.make(
                self._gate,
                self._root,
                folder,
                self._session.stage.steps,
                agents=[self._session.agent.name],
                opened=self._confinement.access.read,
                sandboxed=self._backend.confines,
                no_overlays=not self._backend.has_overlays,
                progress=progress,
            )

    def _restore_git(self) -> HeadSync | None:
        """Restore a resumed task's commits and stashes, and return the HEAD sync, if any."""
        workspace, head, taken = self.workspace, None, set[str]()
        for earlier in run_folders.records(self._gate, self._resumed):
            if earlier.repositories and earlier.ended:
                # An older repository of the same folder must not replace a newer one.
                back = {
                    t
                    for t in {*earlier.repositories} - taken
                    if self._restore_repository(earlier, t)
                }
                left, taken = [top for top in earlier.repositories if top not in back], taken | back
                if workspace.root in back and earlier.head:
                    head = Head(*earlier.head)
                trim_run_folder(replace(earlier, repositories=(*left,)))
        real = Repository.at(workspace.root)
        return real and HeadSync(real, workspace, head, self._remark, self._note_head)

    def _note_head(self, head: Head, written: int) -> None:
        """Save the followed HEAD at once, so that a task that is resumed after a crash knows it."""
        self._record = replace(self._record, head=tuple(head), followed=written)
        self._record.save()

    def _follow_head(self) -> None:
        with suppress(*EXPECTED):
            self.sync.follow_head()

    def _restore_repository(self, earlier: RunState, work_tree: str) -> bool:
        """Move an earlier run's private `.git` into this workspace. Return True if it was moved."""
        files, draft = self.workspace.files, os.path.join(self.workspace.drafts, "git")
        private = os.path.join(work_tree, ".git")
        alternates = os.path.join(private, "objects", "info", "alternates")
        borrowed = read_small(files, alternates)
        if files.kind(work_tree) != "folder":
            return False
        if files.stat(private):
            files.move_out(private, draft)
            remove_tree(draft)
        files.move_in(Workspace(earlier.root, earlier.folder).files.actual_path(private), private)
        if borrowed:  # A repository that the command made keeps its own alternates.
            files.overwrite(alternates, borrowed, draft)
        return True

    def _start(self) -> Outcome:
        workspace = self.workspace
        cwd = workspace.starting_place(project_root.working_folder(self._root))
        if notice := self._confinement.hidden_notice(workspace, self._command):
            self._say(notice)
        if not self._backend.confines:
            self._prepare_without_sandbox()
        launch = Launch(self._command, cwd, pause=self._suspended)
        try:
            outcome = self._confinement.run(
                workspace, launch, self._session.agent, self._take_messages
            )
        except no_sandbox.CannotStart as error:
            self._say(str(error))
            return Outcome(error.status)
        self._remarks += outcome.remarks
        return outcome

    def _prepare_without_sandbox(self) -> None:
        workspace = self.workspace
        self._await_checkpoint()  # Only the checkpoint can undo a write to the real project.
        self._say(
            f"No sandbox: the command works in {workspace.path}. "
            f"Nothing stops a write to {workspace.root}."
        )
        for path in workspace.ignored:
            self._say(f"{path} is ignored by git and too large to copy, so it is not there.")

    def _await_checkpoint(self) -> None:
        with self._bar("Taking a checkpoint"):
            self._session.await_checkpoint()

    @contextmanager
    def _suspended(self) -> Iterator[None]:
        """Pause the sync, and finish the checkpoint, before Ctrl-Z stops this process.

        A checkpoint that stopped halfway would block every other checkpoint of the project.
        """
        with self.sync.paused():
            if self._backend.confines:  # With no sandbox, the checkpoint came before the command.
                with suppress(*EXPECTED):
                    self._await_checkpoint()
            yield

    def _take_messages(self) -> str:
        with self.sync.paused():
            self._session.scope()
            return self._session.take_messages()

    def _remark(self, text: str) -> None:
        """Tell the user now or, on a terminal, at the end, since the command may use the screen."""
        if sys.stderr and not sys.stderr.isatty():
            self._say(text)
        else:
            self._remarks.append(text)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ignore Ctrl-C and a hangup, because users quit many agents by pressing Ctrl-C repeatedly."""
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGHUP") if hasattr(signal, name)]
    with signals.use_handlers(dict.fromkeys(numbers, signals.do_nothing)):
        yield
