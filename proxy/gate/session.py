"""Hold one connected agent's state, and plan, judge and queue the changes that it proposes."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from proxy.change import intents
from proxy.change.marks.concerns import Mark
from proxy.change.nodes import File
from proxy.change.plans import Put, split_into_leaf_steps
from proxy.change.questions import Question
from proxy.change.records import Agent, Change
from proxy.change.states import with_state
from proxy.change.tasks import Task, TaskSource
from proxy.checkpoints.capture import TaskCheckpoints
from proxy.disk.files import DISK, Files, stat_digest
from proxy.disk.scope import Scope
from proxy.gate.batch import BatchPlanner, Proposals
from proxy.gate.forwarded import settle_abandoned
from proxy.gate.notify import Notifier
from proxy.plan.planner import Planner
from proxy.plan.summary import OUTDATED, with_summary
from proxy.queue import dependencies, task_branch, task_status
from proxy.queue.pending import bring_up_to_date, store_all
from proxy.queue.staged_view import StagedView
from proxy.queue.state import Gate
from proxy.queue.uncommitted import UncommittedWork
from proxy.review import agent_messages
from proxy.review.outbox import Outbox
from proxy.store.errors import StoreError
from proxy.util.errors import EXPECTED, Refusal

_ACTIVITY_INTERVAL_SECONDS = 5
_CLOSE_TIMEOUT_SECONDS = 1.5  # A client soon kills a server that does not end.


class Session:
    """A session is one connected agent that works on one task."""

    def __init__(
        self,
        gate: Gate,
        agent: Agent,
        flags: dict[str, Any],
        *,
        way: TaskSource = "serve",
        conversation: str = "",
        task: int = 0,
    ) -> None:
        """Connect the agent, and start or resume its task.

        `flags` are the settings from the command line, which override those of the config. The
        session resumes the task of a hooked client's `conversation`, or the task with the id
        `task`. An `agent` that has a task already works beside that task's own agent.
        """
        self.gate, self._flags = gate, flags
        self.settings = gate.config.current().settings(flags)
        self.configured = gate.config.ever_loaded
        if len(agent.roots) > self.settings.max_roots:
            raise Refusal(
                f"At most {self.settings.max_roots} directories are allowed (--max-roots)."
            )
        self._is_served = way == "serve"  # Other agents read files without Writegate.
        self._lock = threading.RLock()
        self._seen: dict[str, str] = {}
        self._config: object = None
        self._last_call_at = self._activity_stored_at = 0.0
        self._checkpoints, self._notifier = TaskCheckpoints(gate), Notifier(gate)
        self.task = Task(id=task, agent="", way=way, conversation=conversation, started=time.time())
        self.agent = gate.agents.connect(replace(agent, settings=self._stored_settings()))
        self.stage = StagedView(gate, self.agent.id)
        self._outbox = Outbox(gate, self.agent.task)
        # Which task a staging client resumes depends on its name and roots, which arrive later.
        if way != "serve" or (self.configured and not self.settings.stage):
            self._join_task()
        self._version = gate.db.version()
        self._scope = self._scope_over(DISK)

    def close(self) -> None:
        self._note_active()
        self.gate.agents.disconnect(self.agent.id)
        self._checkpoints.wait(_CLOSE_TIMEOUT_SECONDS)

    def update(self, **fields: Any) -> None:
        """Store new values for fields of the agent, and copy its name and roots to its task."""
        with self.gate.db.transaction():
            self.agent = self.gate.agents.update(self.agent.id, lambda now: replace(now, **fields))
            if self.agent.task and fields.keys() & {"name", "roots"}:
                known: dict[str, Any] = {"agent": self.agent.name, "roots": self.agent.roots}
                self.task = self.gate.tasks.update(self.task.id, lambda t: replace(t, **known))

    def record_call(self) -> None:
        """Record that the agent has made a call, and begin the task's checkpoint.

        A thread stores the time of the call, because a read must not wait for the store.
        """
        self._last_call_at = time.time()
        self._checkpoints.begin(self.agent.task, self._roots_to_save)
        if self._last_call_at - self._activity_stored_at > _ACTIVITY_INTERVAL_SECONDS:
            self._activity_stored_at = self._last_call_at
            threading.Thread(target=self._note_active, daemon=True).start()

    @property
    def has_messages(self) -> bool:
        return self._outbox.has_messages

    def take_messages(self) -> str:
        """Return the agent's unread messages as of its last call. Each message is returned once."""
        return self._outbox.take()

    def scope(self) -> Scope:
        """Return what the agent may reach and see now.

        Since the last call, a root may have been revoked, a rule added or a staged change decided.
        """
        if not self.is_current():
            with self._lock:
                self._catch_up()
        return self._scope

    def is_current(self) -> bool:
        """Return True if the config and the store are unchanged, so `scope` returns at once."""
        return (
            self.gate.config.current() is self._config and self.gate.db.version() == self._version
        )

    def mark_outcome_known(self, change: Change) -> None:
        """Record that the agent knows how this change ended, and so what its files now hold."""
        if change.has_call_returned and change.state != "pending":
            self._outbox.mark_told(change)
        if change.state == "applied" or change.staged:
            for step in change.plan.steps:
                for leaf in split_into_leaf_steps(step) if isinstance(step, Put) else ():
                    if isinstance(leaf.new, File):
                        self._seen[leaf.path] = leaf.new.digest

    def await_checkpoint(self) -> None:
        """Wait for the task's checkpoint, which must exist before any of its changes is applied.

        Never call this method while holding the gate's lock.
        """
        self.scope()
        self._checkpoints.complete(self.agent.task, self._roots_to_save)

    def propose(
        self,
        tool: str,
        intent: intents.Intent,
        *,
        forwarded: bool = False,
        marks: tuple[Mark, ...] = (),
    ) -> Change:
        """Queue a change, unless a rule or a grant decides it.

        A change that has nothing to do is returned with the id 0. `marks` are warnings that the
        caller knows of, and that the plan cannot show.
        """
        draft = partial(self._draft, tool, intent, warnings=marks)
        if intents.can_lead_to_writes(intent):
            self.await_checkpoint()
        if self.settings.stage and not isinstance(intent, Question):
            with self._ready_to_apply():
                return self._stage(draft(staged=True))
        change = draft(forwarded=forwarded)
        if not self._is_allowed(change) or forwarded:
            return self._submit(change)
        with self._ready_to_apply():
            return self._submit(draft(), may_apply=True)

    @contextmanager
    def _ready_to_apply(self) -> Iterator[None]:
        """Hold the locks, and close any unreported write, which would block its paths."""
        with self._lock, self.gate.exclusive():
            settle_abandoned(self.gate)
            yield

    def stage_all(self, tool: str, proposals: Proposals) -> list[Change | str]:
        """Queue work that is already done in a workspace, in one transaction.

        Return each change, or the reason why it was refused. Each change is planned on top of those
        before it. A rule may reject a change, but none is applied here, so the task's checkpoint is
        not needed until the approval.
        """
        self.record_call()
        with self._lock, self.gate.exclusive():
            batch = BatchPlanner(self.gate, self.agent, self.scope(), partial(self._draft, tool))
            outcomes, needing_review = batch.plan(proposals, self.stage)
            store_all(self.gate, [o for o in outcomes if isinstance(o, Change) and o.plan.steps])
        self._notifier.notify_queued(needing_review)
        return outcomes

    def _draft(
        self,
        tool: str,
        intent: intents.Intent,
        scope: Scope | None = None,
        uncommitted: UncommittedWork | None = None,
        **flags: Any,
    ) -> Change:
        planned, scope = self.gate.db.version(), scope or self.scope()
        if isinstance(intent, intents.Patch):
            from proxy.plan.patched_files import as_transform  # Most agents send no patch.

            intent, patch_marks = as_transform(scope, intent)
            flags["warnings"] = (*flags["warnings"], *patch_marks)
        intent = intents.with_paths(intent, scope.absolute)
        plan = Planner(scope, self.gate.save_limit, not flags.get("forwarded")).plan(intent)
        # Keep the content in the form in which it will be saved.
        if isinstance(intent, intents.Write) and plan.rewrite:
            content = replace(plan.rewrite[1], meta=None, typed=False)
            intent = replace(intent, content=content, encoding=None)
        change = Change(
            agent_id=self.agent.id,
            task=self.task.id,
            agent=self.agent.name,
            tool=tool,
            kind=intents.kind_of(intent),
            created=time.time(),
            intent=intent,
            plan=plan,
            planned=planned,
            conflict=bool(plan.conflicts),
            **flags,
        )
        if isinstance(intent, intents.Write) and plan.rewrite:
            old = plan.rewrite[0]
            warnings = change.warnings
            if old is not None and self._is_outdated(scope, plan.paths[0], old):
                warnings += (OUTDATED,)
            change = replace(change, base=old, expected=intent.content, warnings=warnings)
        elif change.whole_file:
            change = replace(change, expected=change.whole_file[1])
        change = (uncommitted or UncommittedWork(self.gate)).with_mark(change, scope.files)
        return with_summary(change, plan, scope.roots)

    def _is_outdated(self, scope: Scope, path: str, file: File) -> bool:
        """Return True if the file has changed since the agent last read or wrote it."""
        status = scope.files.stat(path)
        return self._seen.get(path, file.digest) not in (
            file.digest,
            status and stat_digest(status),
        )

    def _is_allowed(self, change: Change) -> bool:
        return self.gate.rules_for(self.agent).judge(change).action == "allow"

    def _stage(self, change: Change) -> Change:
        if not change.plan.steps and not self._is_already_on_disk(change):
            # Earlier staged changes already do this, so the change is neither queued nor applied.
            return change
        independent = self._is_allowed(change) and not dependencies.touching_with_dependents(
            dependencies.staged_in(self.gate, self.task.id), change.paths
        )
        on_disk = all(DISK.stat(os.path.dirname(step.path)) for step in change.plan.steps[:1])
        change = self._submit(change, may_apply=independent and on_disk)
        if change.state == "pending":
            self.stage.add(change)
            self._scope = replace(self._scope, files=self.stage.files)
        return change

    def _is_already_on_disk(self, change: Change) -> bool:
        assert change.intent
        planner = Planner(self.gate.scope_of(self.agent), self.gate.save_limit)
        try:
            return not planner.plan(change.intent).steps
        except EXPECTED:
            return False

    def _submit(self, change: Change, *, may_apply: bool = False) -> Change:
        """Judge the change by the rules, and then apply, approve, reject or queue it."""
        asks = isinstance(change.intent, Question) and change.intent.needs_answer(change.paths)
        if not (change.plan.steps or asks):
            return with_state(change, "applied")
        verdict = self.gate.rules_for(self.agent).judge(change)
        if verdict.action == "allow" and may_apply:
            return self.gate.committer.commit(replace(change, staged=False), verdict.by)
        if verdict.action == "allow" and change.forwarded:
            change = with_state(change, "approved", verdict.by, "")
        elif verdict.action == "deny":
            change = with_state(
                replace(change, staged=False), "rejected", verdict.by, verdict.reason
            )
        elif self.gate.changes.count_pending(self.agent.id) >= (limit := self.settings.max_pending):
            raise Refusal(f"{limit:,} changes already wait for review (--max-pending).")
        self.gate.changes.save_content(change)
        change = self.gate.changes.put(change)
        self._notifier.notify_queued([change] if change.state == "pending" else [])
        return change

    def _catch_up(self) -> None:
        config = self.gate.config.current()
        if not self.gate.config.ever_loaded:
            # The config's rules may forbid anything, so nothing is safe to serve.
            raise Refusal(f"Writegate's config has to be fixed first. {self.gate.config.problem}")
        if not self.configured:
            self.settings, self.configured = config.settings(self._flags), True
            self.update(settings=self._stored_settings())
        if not self.agent.task:
            self._join_task()
        version = self.gate.db.version()
        self.stage.catch_up()
        self.agent = self.gate.agents.get(self.agent.id)
        self._scope = self._scope_over(self.stage.files)
        self._outbox.refresh()
        self._config, self._version = config, version
        if self._last_call_at:  # The agent may have just received its task, or a new root.
            self._checkpoints.begin(self.agent.task, self._roots_to_save)

    def _scope_over(self, files: Files) -> Scope:
        scope = replace(self.gate.scope_of(self.agent, files), seen=self._seen)
        if not self._is_served:
            return scope
        return replace(scope, secret_rule=self.gate.rules_for(self.agent).secret_question)

    @property
    def _roots_to_save(self) -> tuple[str, ...]:
        """An agent that cannot write needs no checkpoint, so none of its files is copied."""
        return () if self._is_served and self.settings.read_only else self.agent.roots

    def _join_task(self) -> None:
        agent, gate = self.agent, self.gate
        wanted = replace(
            self.task, agent=agent.name, roots=agent.roots, staging=self.settings.stage
        )
        if agent.task:
            self.task = gate.tasks.get(agent.task)
            return
        if wanted.way == "run" and not wanted.id:
            wanted = replace(wanted, branch=task_branch.current_branch(agent.roots[0]))
        self.task, is_resumed = task_status.join(gate, agent, wanted)
        self.agent, self._activity_stored_at = gate.agents.get(agent.id), time.time()
        greeting = ""
        if is_resumed and self.task.staging:
            waiting = [entry.id for entry in dependencies.staged_in(gate, self.task.id)]
            with suppress(*EXPECTED):  # The person may have edited those files meanwhile.
                bring_up_to_date(gate, waiting)
            still_staged = len(dependencies.staged_in(gate, self.task.id))
            if self.task.way == "serve":
                greeting = agent_messages.resumed_message(self.task, still_staged)
        self.stage = StagedView(gate, agent.id)
        self._outbox = Outbox(gate, self.task.id, greeting)

    def _note_active(self) -> None:
        with suppress(StoreError):
            if self.agent.task and self._last_call_at:
                self.gate.tasks.note_active(self.agent.task, self._last_call_at)

    def _stored_settings(self) -> dict[str, Any]:
        return self.settings.model_dump(exclude_defaults=True)
