"""One `writegate run`, from the copy to the summary."""

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import replace

from proxy.change.records import Agent
from proxy.disk.nofollow import remove_tree
from proxy.gate.session import Session
from proxy.run import project_root, recovery
from proxy.run.confinement import Confinement
from proxy.run.finish import RunResult, collected, leaving, remove_workspace, trim
from proxy.run.unfinished import mark_unfinished
from proxy.sandbox import no_sandbox, signals
from proxy.sandbox.backend import Launch, Outcome
from proxy.sandbox.leftovers import Leftovers
from proxy.store.errors import StoreError
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.workspace import run_folders
from proxy.workspace.git_head import HeadSync
from proxy.workspace.private_repository import Head, Repository, read_small
from proxy.workspace.run_folders import RunState
from proxy.workspace.sync import WorkspaceSync
from proxy.workspace.sync_state import SyncState
from proxy.workspace.workspace import Progress, Workspace

Bar = Callable[[str], AbstractContextManager[Progress]]


class Run:
    """A command at work in a copy of a project, as one task.

    `say` tells the person something at once, and `bar` shows them a piece of long work."""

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
        with self.opened(), ExitStack() as calm:
            try:
                with self.supervisor.supervising(self._follower):
                    outcome = self._start()
                    calm.enter_context(_uninterrupted())
            except Refusal:  # it never started, but a resumed task's commits are in its copy
                self.end(1)
                raise
            except OSError as error:  # The command may well have run.
                raise Refusal(self._record.postponed(f"{explain(error)}.")) from None
            return self.end(outcome.status, outcome.leftovers)

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Unless `end` is called meanwhile, a later command will find the work."""
        gate, root = self._gate, self._root
        if gate.config.current().read_only:
            raise Refusal("Not allowed: the config has read_only = true.")
        recovery.recover(gate, self._say)
        if any(not record.ended for record in run_folders.records(gate, self._resumed)):
            raise Refusal(f"Task {self._resumed} is still running, or its work is not queued yet.")
        agent = Agent(name=os.path.basename(self._command[0]) or "run", roots=(root,))
        with ExitStack() as held:
            session = Session(gate, agent, {"stage": True}, way="run", task=self._resumed)
            self._session = held.enter_context(leaving(session))
            self._note_sandbox()
            self.copy = self._copied(held.enter_context(run_folders.new_folder(gate)))
            assert self.copy.tree.top
            ledger = SyncState(self.copy.folder, self.copy.tree.top, self.copy.tree.rules)
            ledger.save()
            started = os.stat(self.copy.drafts).st_mtime_ns
            self._record = RunState(self.copy.folder, session.task.id, agent.name, root, started)
            self._record.save()
            self._follower = self._take_over_git()
            self._follow()  # the person may have committed since a resumed task last ran
            self.supervisor = WorkspaceSync(session, self.copy, ledger, self._remark)
            held.enter_context(closing(self.supervisor))
            yield

    def end(self, status: int, leftovers: Leftovers | None = None) -> RunResult:
        self._follow()
        record, changes = self._record, self.supervisor.set
        ending = RunResult(record, self._gate.config.current().keep_days, status)
        assert self.copy.tree.top
        with self._bar("Queueing its changes") as progress:
            ending.remains = collected(
                self.supervisor, self.copy, self.copy.tree.top, record, progress
            )
            try:
                if leftovers:
                    names = ", ".join(leftovers.names)
                    self._remarks.append(f"Still running when the command ended: {names}.")
                    mark_unfinished(changes, self.copy, leftovers)
                ending.allowed = changes.apply_allowed() if status == 0 else 0
            except EXPECTED as error:
                self._remarks.append(f"What your rules allow was not applied. {explain(error)}")
        self.supervisor.close()
        with self._bar("Removing the copy"):
            try:
                ending.record = remove_workspace(record, ending.remains)
            except StoreError as error:
                ending.record = replace(record, unqueued=(*ending.remains.unqueued,))
                self._remarks.append(f"A later command will remove the copy. {explain(error)}")
        ending.waiting, ending.denied = changes.pending(), len(changes.denied)
        ending.remarks = self._remarks
        with suppress(*EXPECTED):  # the project has changed under them, which their review says
            ending.totals = changes.totals()
        return ending

    def _note_sandbox(self) -> None:
        """A restore trusts that a task wrote nothing else only if all its runs were sandboxed."""
        task = self._session.task
        sandboxed = self._backend.confines and (task.sandboxed or not self._resumed)
        if sandboxed != task.sandboxed:
            self._gate.tasks.update(task.id, lambda stored: replace(stored, sandboxed=sandboxed))

    def _copied(self, folder: str) -> Workspace:
        self._session.scope()
        with self._bar("Copying the project") as progress:
            return Workspace.make(
                self._gate,
                self._root,
                folder,
                self._session.stage.steps,
                agents=[self._session.agent.name],
                sandboxed=self._backend.confines,
                roomy=not self._backend.has_overlays,
                progress=progress,
            )

    def _take_over_git(self) -> HeadSync | None:
        """A resumed task gets its commits and stashes back."""
        copy, head, taken = self.copy, None, set[str]()
        for earlier in run_folders.records(self._gate, self._resumed):
            if earlier.repositories and earlier.ended:
                # An older one of the same folder must not replace the newer.
                back = {t for t in {*earlier.repositories} - taken if self._take_back(earlier, t)}
                left, taken = [top for top in earlier.repositories if top not in back], taken | back
                if copy.root in back and earlier.head:
                    head = Head(*earlier.head)
                trim(replace(earlier, repositories=(*left,)))
        real = Repository.at(copy.root)
        return real and HeadSync(real, copy, head, self._remark, self._note_head)

    def _note_head(self, head: Head, written: int) -> None:
        """At once, so that a task which is resumed after a crash knows it too."""
        self._record = replace(self._record, head=tuple(head), followed=written)
        self._record.save()

    def _follow(self) -> None:
        if self._follower:
            with suppress(*EXPECTED):
                self._follower.follow()

    def _take_back(self, earlier: RunState, work_tree: str) -> bool:
        files, draft = self.copy.files, os.path.join(self.copy.drafts, "git")
        private = os.path.join(work_tree, ".git")
        alternates = os.path.join(private, "objects", "info", "alternates")
        borrowed = read_small(files, alternates)
        if files.kind(work_tree) != "folder":
            return False
        if files.stat(private):
            files.move_out(private, draft)
            remove_tree(draft)
        files.move_in(Workspace(earlier.root, earlier.folder).files.place_of(private), private)
        if borrowed:  # a repository that the command made keeps what it borrows
            files.overwrite(alternates, borrowed, draft)
        return True

    def _start(self) -> Outcome:
        copy = self.copy
        cwd = copy.starting_place(project_root.working_folder(self._root))
        if not self._backend.confines:
            self._prepare_without_sandbox()
        launch = Launch(self._command, cwd, pause=self._suspended)
        try:
            outcome = self._confinement.run(copy, launch, self._news)
        except no_sandbox.CannotStart as error:
            self._say(str(error))
            return Outcome(error.status)
        self._remarks += outcome.remarks
        return outcome

    def _prepare_without_sandbox(self) -> None:
        copy = self.copy
        self._await_checkpoint()  # it is all that can take a stray write back
        self._say(f"No sandbox: it works in {copy.path}. Nothing stops a write to {copy.root}.")
        for path in copy.ignored:
            self._say(f"{path} is ignored by git and too large to copy, so it is not there.")

    def _await_checkpoint(self) -> None:
        with self._bar("Taking a checkpoint"):
            self._session.await_checkpoint()

    @contextmanager
    def _suspended(self) -> Iterator[None]:
        """Stopped in the middle of its checkpoint, it would hold up every other of the project."""
        with self.supervisor.paused():
            if self._backend.confines:  # With no sandbox, the checkpoint came before the command.
                with suppress(*EXPECTED):
                    self._await_checkpoint()
            yield

    def _news(self) -> str:
        with self.supervisor.paused():
            self._session.scope()
            return self._session.news()

    def _remark(self, text: str) -> None:
        """On a terminal it waits for the end, since the command may have the whole screen."""
        if sys.stderr and not sys.stderr.isatty():
            self._say(text)
        else:
            self._remarks.append(text)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Many agents are left by pressing Ctrl-C more than once."""
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGHUP") if hasattr(signal, name)]
    with signals.handling(dict.fromkeys(numbers, signals.nothing)):
        yield
