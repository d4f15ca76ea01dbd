"""Carry out one `writegate run`: make the workspace, run the command, and queue its changes."""

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple

from proxy.change.records import Agent
from proxy.disk.git.repository import Head, Repository
from proxy.gate.session import Session
from proxy.queue import task_branch
from proxy.run import conversation, last_run, project_root, recovery, task_access
from proxy.run.confinement import Confinement
from proxy.run.finish import (
    RunResult,
    closing_session,
    end_run,
    queue_remaining_work,
    retire_if_finished,
)
from proxy.run.unfinished import mark_unfinished
from proxy.sandbox import no_sandbox, signals
from proxy.sandbox.backend import Launch, Outcome
from proxy.sandbox.leftovers import Leftovers
from proxy.store.errors import StoreError
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.workspace import lease
from proxy.workspace.git_head import HeadSync
from proxy.workspace.making import WorkspaceMaker
from proxy.workspace.run_folders import RunState
from proxy.workspace.sync import WorkspaceSync
from proxy.workspace.workspace import Progress, Workspace, workspace_coverage

Bar = Callable[[str], AbstractContextManager[Progress]]


class BackgroundRun(NamedTuple):
    """What differs for a run whose task and whose record `start` has stored already."""

    task: int
    agent: str
    on_launch: Callable[[], object]  # This is called once the workspace is ready.
    # This is called once the command has ended. It returns the failure that the agent reported.
    read_failure: Callable[[], str]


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
        background: BackgroundRun | None = None,
    ) -> None:
        self._background = background
        self._confinement, self._command = confinement, command
        self._gate, self._root = confinement.gate, confinement.root
        self._backend = confinement.backend
        self._resumed, self._say, self._bar = resumed or 0, say, bar
        self._remarks: list[str] = []
        self._is_listening = False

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
        background = self._background
        if self._resumed:
            lease.require_ended(gate, self._resumed)
            if not background:
                last_run.require_over(gate, self._resumed)
        agent = Agent(
            name=background.agent if background else os.path.basename(self._command[0]) or "run",
            roots=(root,),
            has_own_network=self._confinement.has_own_network,
        )
        with ExitStack() as held:
            task = background.task if background else self._resumed
            session = Session(gate, agent, {"stage": True}, way="run", task=task)
            self._session = held.enter_context(closing_session(session))
            self._note_start()
            self.workspace, self._record, sync_state = self._lease_workspace(held)
            if not background:
                held.enter_context(last_run.in_foreground(gate, session.task.id))
            head_sync = self._make_head_sync()
            self.sync = WorkspaceSync(session, self.workspace, sync_state, self._remark, head_sync)
            self._follow_head()
            if self._resumed:  # The user may have saved or committed since the task last ran.
                with suppress(*EXPECTED):  # The sync in the background tries again, and says why.
                    self.sync.step({""}, set())
            yield

    def end(self, status: int, leftovers: Leftovers | None = None) -> RunResult:
        """Queue the last changes, apply the allowed ones if `status` is 0, and end the run."""
        self._follow_head()
        record, changes = self._record, self.sync.set
        folder = project_root.working_folder(self._root)
        conversation.remember(self._gate, record.task, self.workspace.home, folder)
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
                if status == 0 and not self._has_ended_early():
                    result.allowed = changes.apply_allowed()
            except EXPECTED as error:
                self._remarks.append(f"What your rules allow was not applied. {explain(error)}")
        with self._bar("Putting the workspace away"):
            try:
                with self._gate.runs.lock(record.folder).held():
                    scanned = self.sync.last_scan
                    result.record = end_run(record, self.workspace, scanned, result.unreviewed)
                    retire_if_finished(self._gate, result.record)
            except (StoreError, OSError) as error:
                result.record = replace(record, unqueued=(*result.unreviewed.unqueued,))
                self._remarks.append(f"A later command will put the copy away. {explain(error)}")
        result.waiting, result.denied = changes.waiting(), len(changes.denied)
        last_run.note_exit(self._gate, record.task, status, left_changes=bool(result.waiting))
        if result.waiting and (cause := task_branch.away(self._gate, record.task)):
            self._remarks.append(f"{cause} Its set waits until you are back, or use --here.")
        result.remarks = self._remarks
        # The project has changed under the changes, and their review says so.
        with suppress(*EXPECTED):
            result.totals = changes.totals()
        return result

    def _has_ended_early(self) -> bool:
        """Say whether the command was stopped or reported a failure. Either may exit with 0."""
        if self._background and self._background.read_failure():
            return True
        return last_run.is_stop_requested(self._gate, self._record.task)

    def _note_start(self) -> None:
        """Store the task's first command, and what was opened for it.

        A restore trusts that a task wrote nothing else only if all its runs were sandboxed.
        """
        task = self._session.task
        access = task_access.to_remember(task, self._session.agent.name, self._confinement.given)
        sandboxed = self._backend.confines and (task.sandboxed or not self._resumed)
        noted: dict[str, Any] = {"sandboxed": sandboxed, "access": access}
        if not self._resumed:
            noted |= {
                "command": (*self._command,),
                "folder": project_root.working_folder(self._root),
            }
        self._gate.tasks.update(task.id, lambda now: replace(now, **noted))

    def _lease_workspace(self, held: ExitStack) -> lease.Lease:
        gate, session = self._gate, self._session
        task, agent = session.task.id, session.agent.name

        def maker_for(workspace: Workspace) -> WorkspaceMaker:
            session.scope()
            opened = self._confinement.access.read
            return WorkspaceMaker(
                gate=gate,
                workspace=workspace,
                coverage=workspace_coverage(gate, self._root, agent, opened=opened),
                steps=[*session.stage.scanned_steps],
                task=task,
                sandboxed=self._backend.confines,
                progress=progress,
                say=self._say,
            )

        fresh = RunState(gate.runs.of_task(task), task, agent, self._root, started=0)
        # A checkpoint that stopped halfway would block every other run of the project.
        with signals.suspension_put_off(), self._bar("Copying the project") as progress:
            leased = lease.leased(gate, fresh, maker_for, resumed=bool(self._resumed))
            return held.enter_context(leased)

    def _make_head_sync(self) -> HeadSync | None:
        real = Repository.around(self._root)
        head = Head(*self._record.head) if self._record.head else None
        return HeadSync(real, self.workspace, head, self._remark, self._note_head) if real else None

    def _note_head(self, head: Head, written: int) -> None:
        """Save the followed HEAD at once, so that a task that is resumed after a crash knows it."""
        followed = max(written, self._record.followed)
        self._record = replace(self._record, head=tuple(head), followed=followed)
        self._record.save()

    def _follow_head(self) -> None:
        with suppress(*EXPECTED):
            self.sync.follow_head()

    def _start(self) -> Outcome:
        workspace = self.workspace
        cwd = workspace.starting_place(project_root.working_folder(self._root))
        begins = f"Task {self._record.task} {'goes on' if self._resumed else 'starts'}."
        self._say(f"{begins} {self._confinement.hidden_notice(workspace, self._command)}".rstrip())
        if not self._backend.confines:
            self._prepare_without_sandbox()
        stopper = last_run.Stopper(self._gate, self._record.task)
        if stopper.prevents_start():
            return Outcome(-signal.SIGTERM)
        if self._background:
            self._background.on_launch()
        launch = Launch(self._command, cwd, pause=self.sync.paused, started=stopper.attach)
        try:
            with last_run.on_stop_request(self._gate, self._record.task, stopper.step):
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
        self._say(
            f"No sandbox: the command works in {workspace.path}. "
            f"Nothing stops a write to {workspace.root}."
        )
        for path in workspace.ignored:
            self._say(f"{path} is ignored by git and too large to copy, so it is not there.")

    def _take_messages(self) -> str:
        with self.sync.paused():
            if not self._is_listening:
                self._is_listening = True
                with suppress(StoreError):  # The messages matter more.
                    last_run.update(self._gate, self._record.task, listens=True)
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
