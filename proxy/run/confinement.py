"""Choose a run's sandbox back end, and build its policy from the flags, config and workspace."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from proxy.agents.registry import AGENTS
from proxy.agents.spec import AgentSpec
from proxy.change.access import Access
from proxy.change.hosts import HostPattern
from proxy.change.records import Agent
from proxy.network.private import check_local_port
from proxy.network.variables import names_a_proxy
from proxy.queue.coverage import opened_secrets
from proxy.queue.state import Gate
from proxy.run import comment_hook, hidden, home_view, notices
from proxy.run.network import summary
from proxy.run.network.host_gate import HostGate, NetworkListener
from proxy.run.network.known_hosts import KnownHosts
from proxy.run.network.requester import Requester
from proxy.sandbox.backend import Backend, Launch, Outcome
from proxy.sandbox.home.view import HomeView
from proxy.sandbox.linux.bubblewrap import Bubblewrap
from proxy.sandbox.no_sandbox import UnconfinedBackend
from proxy.sandbox.policy import Policy
from proxy.util.errors import Refusal
from proxy.util.paths import (
    SANDBOX_FOLDER,
    links_in,
    overlap,
    state_folder_as_named,
    within,
)
from proxy.workspace.workspace import Workspace

_NOTHING = Access()


@dataclass(frozen=True)
class Confinement:
    """How a command in the project at `root` will be confined, before its workspace exists."""

    gate: Gate
    root: str
    backend: Backend
    given: Access = _NOTHING
    """What was opened for this command or its task. The task remembers it."""
    access: Access = _NOTHING
    """All that is open: `given`, and what the config adds for the project."""
    keep_logins: bool = True
    listener: NetworkListener = field(default_factory=NetworkListener)
    same_ports: bool = True
    """Whether a port that the command listens on may keep its number on the person's localhost."""
    _views: dict[tuple[str, ...], HomeView] = field(default_factory=dict, init=False)

    @classmethod
    def sandboxed(cls, gate: Gate, root: str, given: Access = _NOTHING) -> "Confinement":
        """Use this machine's sandbox. Refuse if there is none, or a place cannot be opened."""
        access = given | _configured(gate, root, given)
        for place in access.write:
            if cause := _why_not_writable(gate, root, place):
                raise Refusal(f"{place} cannot be opened for writing: {cause}.")
        for place in access.read:
            if cause := _why_not_readable(gate, place):
                raise Refusal(f"{place} cannot be opened for reading: {cause}.")
        for pattern in map(HostPattern.parse, access.hosts):
            if pattern.is_local and access.network in (None, "ask"):
                check_local_port(pattern.port)
        return cls(gate, root, _sandbox_backend(gate.home), given, access)

    @classmethod
    def none(cls, gate: Gate, root: str, given: Access = _NOTHING) -> "Confinement":
        """Use no sandbox, and only start the command in the workspace, as `--no-sandbox` asks."""
        return cls(gate, root, UnconfinedBackend(), given, given | _configured(gate, root, given))

    @property
    def agent(self) -> AgentSpec | None:
        """The known agent that the command starts. Only its login, keys and hosts are open."""
        return AGENTS.get(self.access.agent)

    @cached_property
    def variables(self) -> dict[str, str]:
        """The command's environment: the person's, without the credentials that are not open."""
        return hidden.without_credentials(os.environ, self.access.env, self.agent)

    def hidden_notice(self, workspace: Workspace, command: Sequence[str]) -> str:
        """Return the line that names what the command cannot read, or "" if nothing is hidden."""
        dropped = sorted(name for name, _ in os.environ.items() - self.variables.items())
        if self.has_own_network:  # Writegate uses the person's proxy for the command.
            dropped = [name for name in dropped if not names_a_proxy(name)]
        in_home = view.hidden_names() if (view := self._home_view(command)) else []
        with_tokens = view.names_without_tokens() if view else []
        return hidden.notice(hidden.secret_files_of(workspace), in_home, with_tokens, dropped)

    def _home_view(self, command: Sequence[str]) -> HomeView | None:
        """Return what the command sees of the home folder, or None if nothing confines it."""
        if self.backend.confines and (key := tuple(command)) not in self._views:
            state = self.gate.home
            self._views[key] = home_view.view_for(
                self.root, state, self.access, key, self.variables
            )
        return self._views.get(tuple(command))

    @property
    def has_own_network(self) -> bool:
        """Whether the command's one way out is the proxy, which asks about each new host."""
        return self.backend.confines and self.access.network in (None, "ask")

    def run(
        self,
        workspace: Workspace,
        launch: Launch,
        agent: Agent,
        take_messages: Callable[[], str] = str,
    ) -> Outcome:
        """Run a command in `workspace`, whose questions are asked in the name of `agent`.

        `take_messages` returns the agent's unread messages.
        """
        if self.backend.confines:
            notice_files = notices.for_sandbox(workspace, self.gate.home, take_messages)
        else:
            notice_files = notices.without_sandbox(workspace, take_messages)
        with notice_files:
            policy = _with_task(self._policy(workspace, launch.command), agent)
            if self.agent and agent.task:  # A trial has no task of its own, and gets no comments.
                policy = _with_comment_hook(policy, self.agent)
            if self.has_own_network:
                return self._run_behind_proxy(policy, launch, Requester(self.gate, agent))
            return self.backend.run(policy, launch)

    def _run_behind_proxy(self, policy: Policy, launch: Launch, requester: Requester) -> Outcome:
        rules = KnownHosts(self.gate, self.root, self.given, self.access).rules
        hosts = HostGate(self.gate, requester, rules, self.listener, same_ports=self.same_ports)
        if self.agent:
            policy = _without_start_up_downloads(policy, self.agent)
        with hosts.serving():
            outcome = self.backend.run(replace(policy, network=hosts.network), launch)
        remarks = summary.traffic_lines(hosts.traffic)
        advice = summary.advice(hosts.unanswered, requester.task)
        return replace(outcome, remarks=(*outcome.remarks, *remarks, *advice))

    def _policy(self, workspace: Workspace, command: Sequence[str]) -> Policy:
        return Policy(
            project=self.root,
            workspace=workspace.path,
            writable=self.access.write,
            layered={path: workspace.layers_of(path) for path in workspace.ignored},
            read_only=workspace.borrowed_objects,
            hidden=tuple(workspace.hidden),
            state=self.gate.home,
            network="open" if self.access.network == "open" else "none",
            home=self._home_view(command),
            task_home=workspace.home,
            inherited_home=workspace.tried.home if workspace.tried else "",
            keep_logins=self.keep_logins,
            variables=home_view.with_tool_variables(
                self.variables, workspace, sandboxed=self.backend.confines
            ),
            notices=notices.folder_of(workspace),
            scratch=workspace.scratch,
            run_folder=workspace.folder,
        )


def _with_task(policy: Policy, agent: Agent) -> Policy:
    """Tell the command which task it works on, or tries."""
    if not (task := agent.task or agent.tried_task):
        return policy
    return replace(policy, variables={**policy.variables, "WRITEGATE_TASK": str(task)})


def _with_comment_hook(policy: Policy, agent: AgentSpec) -> Policy:
    return _with_files(policy, comment_hook.files_for(agent, policy.home) if policy.home else {})


def _without_start_up_downloads(policy: Policy, agent: AgentSpec) -> Policy:
    policy = _with_files(policy, agent.network.files())
    return replace(policy, variables={**agent.network.variables, **policy.variables})


def _with_files(policy: Policy, files: Mapping[str, bytes]) -> Policy:
    """Add files to the command's private home, for the length of the run."""
    home = policy.home and replace(policy.home, added={**policy.home.added, **files})
    return replace(policy, home=home)


def _sandbox_backend(state: str) -> Backend:
    bubblewrap = Bubblewrap.find(state)
    if sys.platform == "linux":
        from proxy.sandbox.linux.backend import BubblewrapBackend

        return BubblewrapBackend(bubblewrap)
    raise AssertionError(f"{bubblewrap} was found on a system other than Linux.")


def _configured(gate: Gate, root: str, given: Access) -> Access:
    """Return what the config opens for the project at `root`, and for the agent in `given`."""
    settings = gate.config.current().for_project(root, given.agent_table)
    write, read = _existing(settings.write), _existing(opened_secrets(gate, root))
    return Access(write=write, read=read, env=settings.env, hosts=settings.hosts)


def _existing(paths: Iterable[str]) -> tuple[str, ...]:
    """One config may serve several machines, so a path that does not exist here is skipped."""
    return tuple(filter(os.path.exists, (os.path.abspath(os.path.expanduser(p)) for p in paths)))


def _why_not_readable(gate: Gate, place: str) -> str:
    """Return why `place` cannot be shown in the sandbox, or "" if it can be."""
    if not os.path.exists(place):
        return "it does not exist"
    if within(os.path.realpath(place), gate.home):
        return "it is Writegate's own state"
    return ""


def _why_not_writable(gate: Gate, root: str, place: str) -> str:
    """Return why `place` must not be writable in the sandbox, or "" if it may be."""
    real, state = os.path.realpath(place), os.path.abspath(state_folder_as_named())
    if not os.path.exists(real):
        return "it does not exist. Make it first"
    if overlap([real], [root]):
        return f"it overlaps the project, {root}"
    if overlap([real], [gate.home, os.path.realpath(gate.config.path), *links_in(state)]):
        return "it overlaps Writegate's own state"
    if overlap([real], ["/proc", SANDBOX_FOLDER]) or real == "/dev":
        return "the sandbox needs one of its own. Name something in it"
    return ""
