"""One agent's side of the gate: what it may reach, what it sees, and what it proposes."""

import os
import threading
import time
from dataclasses import replace
from typing import Any

from proxy.change import intents
from proxy.change.nodes import File
from proxy.change.plans import Put, leaves
from proxy.change.records import Agent, Change
from proxy.disk.files import DISK, stamp
from proxy.disk.scope import Scope
from proxy.errors import EXPECTED, Refusal
from proxy.gate.gate import Gate
from proxy.gate.planner import Planner
from proxy.gate.queue import closed
from proxy.gate.summary import OUTDATED, summarised
from proxy.gate.tasks import dependencies
from proxy.gate.tasks.stage import Stage

_NOT_FILE_CHANGES = (intents.AddRoots, intents.Reveal, intents.Call)


class Session:
    def __init__(self, gate: Gate, agent: Agent, flags: dict[str, Any]) -> None:
        """`flags` are the settings given on the command line, which beat the config's."""
        self.gate, self._flags = gate, flags
        self.settings = gate.config.current().settings(flags)
        self.configured = gate.config.ever_loaded
        if len(agent.roots) > self.settings.max_roots:
            raise Refusal(
                f"At most {self.settings.max_roots} directories are allowed (--max-roots)."
            )
        self.agent = gate.agents.connect(replace(agent, settings=self._stored_settings()))
        self._lock = threading.RLock()
        self._seen: dict[str, str] = {}
        self._version = gate.db.version()
        self.stage = Stage(gate, self.agent.id)
        self._config: object = None
        self._scope = gate.scope_of(self.agent)

    def close(self) -> None:
        self.gate.agents.disconnect(self.agent.id)

    def update(self, **fields: Any) -> None:
        self.agent = self.gate.agents.update(self.agent.id, lambda now: replace(now, **fields))

    def scope(self) -> Scope:
        """As of now: a root may have been revoked, a rule added or a staged change decided."""
        if not self.is_current():
            with self._lock:
                self._catch_up()
        return self._scope

    def is_current(self) -> bool:
        """Whether `scope` has nothing to wait for."""
        return (
            self.gate.config.current() is self._config and self.gate.db.version() == self._version
        )

    def heard(self, change: Change) -> None:
        """The agent knows how this change ended, and so what its files now hold."""
        self.stage.news.pop(change.id, None)
        if change.state == "applied" or change.staged:
            for step in change.plan.steps:
                for leaf in leaves(step) if isinstance(step, Put) else ():
                    if isinstance(leaf.new, File):
                        self._seen[leaf.path] = leaf.new.digest

    def propose(self, tool: str, intent: intents.Intent, *, forwarded: bool = False) -> Change:
        """Queue a change, unless a rule decides it. One with nothing to do comes back as id 0."""
        if self.settings.stage and not isinstance(intent, _NOT_FILE_CHANGES):
            with self._lock, self.gate.exclusive():
                return self._stage(self._draft(tool, intent, staged=True))
        change = self._draft(tool, intent, forwarded=forwarded)
        if not self._is_allowed(change) or forwarded:
            return self._enter(change)
        with self._lock, self.gate.exclusive():
            return self._enter(self._draft(tool, intent), may_apply=True)

    def _draft(self, tool: str, intent: intents.Intent, **flags: Any) -> Change:
        planned, scope = self.gate.db.version(), self.scope()
        absolute: dict[str, Any] = {
            name: scope.absolute(path) for name, path in intents.named_paths(intent).items()
        }
        intent = replace(intent, **absolute)
        plan = Planner(scope, self.gate.save_limit).plan(intent)
        change = Change(
            agent_id=self.agent.id,
            agent=self.agent.name,
            tool=tool,
            kind=intents.kind_of(intent),
            created=time.time(),
            intent=intent,
            plan=plan,
            planned=planned,
            **flags,
        )
        if isinstance(intent, intents.Write) and plan.rewrite:
            old = plan.rewrite[0]
            warnings = (OUTDATED,) if old and self._is_outdated(scope, plan.paths[0], old) else ()
            change = replace(change, base=old, expected=intent.content, warnings=warnings)
        return summarised(change, plan, scope.roots)

    def _is_outdated(self, scope: Scope, path: str, file: File) -> bool:
        status = scope.files.stat(path)
        return self._seen.get(path, file.digest) not in (file.digest, status and stamp(status))

    def _is_allowed(self, change: Change) -> bool:
        return self.gate.rules_for(self.agent).judge(change).action == "allow"

    def _stage(self, change: Change) -> Change:
        if not change.plan.steps and not self._is_so_on_disk(change):
            return change  # earlier staged changes do it already, so it is neither queued nor done
        independent = self._is_allowed(change) and not dependencies.following(
            dependencies.staged_by(self.gate, self.agent.id), change.paths
        )
        on_disk = all(DISK.stat(os.path.dirname(step.path)) for step in change.plan.steps[:1])
        change = self._enter(change, may_apply=independent and on_disk)
        if change.state == "pending":
            self.stage.add(change)
            self._scope = replace(self._scope, files=self.stage.files)
        return change

    def _is_so_on_disk(self, change: Change) -> bool:
        assert change.intent
        planner = Planner(self.gate.scope_of(self.agent), self.gate.save_limit)
        try:
            return not planner.plan(change.intent).steps
        except EXPECTED:
            return False

    def _enter(self, change: Change, *, may_apply: bool = False) -> Change:
        asks = isinstance(change.intent, intents.Call) or (
            isinstance(change.intent, _NOT_FILE_CHANGES) and change.paths
        )
        if not (change.plan.steps or asks):
            return replace(change, state="applied")
        verdict = self.gate.rules_for(self.agent).judge(change)
        if verdict.action == "allow" and may_apply:
            return self.gate.committer.commit(replace(change, staged=False), verdict.by)
        if verdict.action == "allow" and change.forwarded:
            change = closed(change, "approved", verdict.by, "")
        elif verdict.action == "deny":
            change = closed(replace(change, staged=False), "rejected", verdict.by, verdict.reason)
        elif self.gate.changes.count_pending(self.agent.id) >= (limit := self.settings.max_pending):
            raise Refusal(f"{limit:,} changes already wait for review (--max-pending).")
        self.gate.changes.save_content(change)
        return self.gate.changes.put(change)

    def _catch_up(self) -> None:
        config = self.gate.config.current()
        if not self.gate.config.ever_loaded:
            # Its rules may forbid anything, so nothing is safe to serve.
            raise Refusal(f"Writegate's config has to be fixed first. {self.gate.config.problem}")
        if not self.configured:
            self.settings, self.configured = config.settings(self._flags), True
            self.update(settings=self._stored_settings())
        version = self.gate.db.version()
        if self.settings.stage:
            self.stage.catch_up()
        self.agent = self.gate.agents.get(self.agent.id)
        self._scope = replace(self.gate.scope_of(self.agent, self.stage.files), seen=self._seen)
        self._config, self._version = config, version

    def _stored_settings(self) -> dict[str, Any]:
        return self.settings.model_dump(exclude_defaults=True)
