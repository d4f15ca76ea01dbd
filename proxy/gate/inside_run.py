"""Let a `writegate serve` that runs inside `writegate run` write to the workspace unasked.

The run's own process, which is outside, finds each write in the workspace and queues it. So the
person is asked only once, and no code in this module decides what reaches the project.
"""

import os
import tempfile
from collections.abc import Iterable
from typing import Any

from proxy.change.deciders import Authority, Decider
from proxy.change.records import Agent, Change
from proxy.config.file import ConfigFile
from proxy.disk.files import Files
from proxy.gate.enclosing_run import EnclosingRun
from proxy.gate.session import Session
from proxy.queue.state import Gate
from proxy.rules.rules import Rules, Verdict
from proxy.util.paths import NOTICES, overlap, state_folder, within

_BY_THE_RUN = Decider("the run", Authority.FLAG)


class InnerGate(Gate):
    """This gate has a temporary queue that ends with the run, whatever WRITEGATE_HOME says.

    The config is the person's own. In a sandbox, the run provides a copy of the config.
    """

    def __init__(self, run: EnclosingRun) -> None:
        super().__init__(tempfile.mkdtemp(prefix="writegate-", dir=run.scratch))
        self.run = run
        self.config = ConfigFile(NOTICES if run.has_sandbox else state_folder())

    def map_to_workspace(self, folders: Iterable[str]) -> list[str]:
        """Map the folders that an agent's config names into the workspace.

        Without a sandbox, those folders would still lead to the real project.
        """
        root, project = self.run.root, self.run.project
        if self.run.has_sandbox:
            return list(folders)
        mapped = []
        for folder in (os.path.realpath(os.path.expanduser(named)) for named in folders):
            if within(folder, project):
                mapped.append(root + folder[len(project) :])
            elif within(folder, root) or not overlap([folder], [project, state_folder()]):
                mapped.append(folder)
            else:
                mapped.append(root)
        return mapped

    def rules_for(self, agent: Agent) -> Rules:
        return _InsideRunRules(self.config, agent, self.run.root)


class InnerSession(Session):
    """This session gives the agent the unread messages of the run's task."""

    def __init__(self, gate: InnerGate, agent: Agent, flags: dict[str, Any]) -> None:
        super().__init__(gate, agent, flags | {"stage": False})
        self._run = gate.run

    def record_call(self) -> None:
        """Do nothing, because the run tracks the task's activity."""

    def await_checkpoint(self) -> None:
        """Do nothing, because the run takes the task's checkpoint."""

    @property
    def has_messages(self) -> bool:
        return True  # Only a request to the run can tell whether there are messages.

    def take_messages(self) -> str:
        return self._run.take_messages()


class _InsideRunRules(Rules):
    """These rules allow changes in the workspace that no rule denies, and deny all others.

    Nobody can be asked from inside a run, and the run's review shows only the workspace.
    """

    def __init__(self, config: ConfigFile, agent: Agent, root: str) -> None:
        super().__init__(config, agent)
        self._root = root

    def secret_question(self, files: Files, path: str, name: str) -> None:
        """Ask about no secret file, because the workspace has only those that were opened."""

    def judge(self, change: Change) -> Verdict:
        if (verdict := super().judge(change)).action == "deny":
            return verdict
        in_workspace = change.paths and all(within(path, self._root) for path in change.paths)
        if in_workspace and (not change.question or change.question.is_harmless_in_workspace):
            return Verdict("allow", _BY_THE_RUN)
        reason = f"Inside `writegate run`, only changes to files in {self._root} can be reviewed."
        return Verdict("deny", _BY_THE_RUN, reason)
