"""The gate of a `serve` that an agent starts inside `writegate run`.

It writes the run's copy at once. The supervisor outside finds each write there and queues it, so
the person is asked once, and nothing in here has a say in what reaches the project.
"""

import os
import tempfile
from collections.abc import Iterable
from typing import Any

from proxy.change.deciders import Authority, Decider
from proxy.change.records import Agent, Change
from proxy.config.file import ConfigFile
from proxy.gate.enclosing_run import EnclosingRun
from proxy.gate.session import Session
from proxy.queue.state import Gate
from proxy.rules.rules import Rules, Verdict
from proxy.util.paths import NOTICES, overlap, state_folder, within

_BY = Decider("the run", Authority.FLAG)


class InnerGate(Gate):
    """Its queue is a throwaway that ends with the run, whatever WRITEGATE_HOME says. Its config is
    the person's, which in a sandbox the supervisor posts."""

    def __init__(self, supervisor: EnclosingRun) -> None:
        super().__init__(tempfile.mkdtemp(prefix="writegate-", dir=supervisor.scratch))
        self.supervisor = supervisor
        self.config = ConfigFile(NOTICES if supervisor.has_sandbox else state_folder())

    def in_copy(self, folders: Iterable[str]) -> list[str]:
        """With no sandbox, the folders that an agent's config names still lead to the project."""
        root, project = self.supervisor.root, self.supervisor.project
        if self.supervisor.has_sandbox:
            return list(folders)
        moved = []
        for folder in (os.path.realpath(os.path.expanduser(named)) for named in folders):
            if within(folder, project):
                moved.append(root + folder[len(project) :])
            elif within(folder, root) or not overlap([folder], [project, state_folder()]):
                moved.append(folder)
            else:
                moved.append(root)
        return moved

    def rules_for(self, agent: Agent) -> Rules:
        return _Unasked(self.config, agent, self.supervisor.root)


class InnerSession(Session):
    """Its news is that of the run's task."""

    def __init__(self, gate: InnerGate, agent: Agent, flags: dict[str, Any]) -> None:
        super().__init__(gate, agent, flags | {"stage": False})
        self._supervisor = gate.supervisor

    def called(self) -> None:
        """The run keeps the task."""

    def await_checkpoint(self) -> None:
        """And its checkpoint."""

    @property
    def has_news(self) -> bool:
        return True  # only asking can tell

    def news(self) -> str:
        return self._supervisor.news()


class _Unasked(Rules):
    """Nobody can be asked from inside. So what the review will not show is refused."""

    def __init__(self, config: ConfigFile, agent: Agent, root: str) -> None:
        super().__init__(config, agent)
        self._root = root

    def judge(self, change: Change) -> Verdict:
        if (verdict := super().judge(change)).action == "deny":
            return verdict
        in_copy = change.paths and all(within(path, self._root) for path in change.paths)
        if in_copy and (not change.question or change.question.is_harmless_in_copy):
            return Verdict("allow", _BY)
        reason = f"Inside `writegate run`, only changes to files in {self._root} can be reviewed."
        return Verdict("deny", _BY, reason)
