"""Run all of the doctor's checks on one client: its servers, hooks, settings and ungated tools."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from console.setup import static_checks
from console.setup.config_file import ClientConfigFile
from console.setup.doctor import hook_probe, server_probe
from console.setup.findings import Finding, failure, warning
from console.setup.requirements import Installation
from console.setup.servers import ConfiguredServer, call_timeout, servers_in
from proxy.agents.client_config import ClientSpec
from proxy.agents.registry import AGENTS
from proxy.agents.spec import InstalledHook
from proxy.queue.state import Gate
from proxy.util.errors import EXPECTED, explain
from proxy.util.paths import default_state_folder, home

# This function takes the arguments and environment of `serve`, and returns its folders and flags.
ServeParser = Callable[[list[str], dict[str, str]], tuple[Sequence[str], dict[str, Any]]]
Section = tuple[str, Iterator[Finding]]

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


@dataclass(frozen=True)
class ClientChecks:
    """The checks of one client's set-up."""

    name: str
    client: ClientSpec
    config: ClientConfigFile
    settings: ClientConfigFile | None  # This file holds the client's hooks.
    project: bool
    install: str  # This is the command that sets the client up, without the folders.
    parse_serve: ServeParser

    def sections(self) -> Iterator[Section]:
        """Yield each heading with its findings, or nothing if Writegate is not set up here."""
        servers = list(servers_in(self.client, self.config))
        ours, hooks = [server for server in servers if server.is_ours], self._hooks()
        for server in ours:
            yield (
                f'server "{server.name}" in {self.config.path}',
                _report_errors(self._check_server(server)),
            )
        if self.settings and hooks:
            fix = f"Run `{self.install} --hooks`."
            checks = hook_probe.check_hooks(AGENTS[self.name], self.settings, hooks, fix)
            yield f"hooks in {self.settings.path}", _report_errors(checks)
        is_known = (ours or hooks) and self.name in AGENTS
        if is_known and (problems := list(_report_errors(self._check_agent_settings(ours)))):
            yield "its own settings", iter(problems)
        if (ours or hooks) and (bypasses := list(self._check_bypasses(servers, bool(hooks)))):
            yield "ways around the gate", iter(bypasses)

    def _hooks(self) -> list[InstalledHook]:
        """Return Writegate's hooks, or none unless one runs before a tool and can hold a write."""
        if not self.settings:
            return []
        agent = AGENTS[self.name]
        hooks = list(agent.installed_hooks(self.settings.table(("hooks",))))
        return hooks if any(hook.event == agent.before_event for hook in hooks) else []

    def _check_agent_settings(self, servers: list[ConfiguredServer]) -> Iterator[Finding]:
        """Yield the problems in the agent's own settings.

        The agent is assumed to start in its servers' roots or, if it has only hooks, in the current
        folder.
        """
        folders: list[str] = []
        for server in [] if self.project else servers:
            with suppress(*EXPECTED):  # The server's own section reports the error.
                folders += filter(os.path.isdir, self._launch_details(server)[2])
        agent, path = AGENTS[self.name], self.config.path
        ours = Installation(agent, self.client, path, self.project, ClientConfigFile.read)
        yield from ours.findings([*dict.fromkeys(folders)] or [os.getcwd()], self.install)

    def _launch_details(
        self, server: ConfiguredServer
    ) -> tuple[dict[str, str], str, list[str], dict[str, Any]]:
        """Return the server's environment, working folder, roots and flags."""
        env = {key: _expand_variables(value) for key, value in server.env.items()}
        default_cwd = server.project or (os.getcwd() if self.project else os.path.abspath(os.sep))
        cwd = _expand_variables(str(server.entry.get("cwd") or default_cwd))
        arguments = server.folders if server.serve_arguments is None else server.serve_arguments
        folders, flags = self.parse_serve([*map(_expand_variables, arguments)], env)
        roots = [os.path.realpath(os.path.join(cwd, os.path.expanduser(f))) for f in folders]
        return env, cwd, roots, flags

    def _check_server(self, server: ConfiguredServer) -> Iterator[Finding]:
        fix = f"Run `{self.install} DIR...`."
        if server.name != "writegate":
            fix = f'Correct "{server.name}" in {self.config.path}.'
        if self.client.plain_json:
            yield from static_checks.not_plain_json(self.config.content, self.client.title)
        if not server.enabled:
            yield failure("It is switched off.", f"Switch it on in {self.client.title}.")
        if not server.command:
            yield failure("It has no command with a list of arguments.", fix)
            return
        env, cwd, roots, flags = self._launch_details(server)
        for root in (root for root in roots if not os.path.isdir(root)):
            yield failure(f"The folder {root} does not exist.", f"Create it, or drop it. {fix}")
        gate = Gate(os.path.expanduser(env.get("WRITEGATE_HOME") or default_state_folder()))
        yield from static_checks.other_queue(gate.home, fix)
        settings = gate.config.current().settings(flags)
        if gate.config.problem:
            yield failure(gate.config.problem, "Correct that line. Until then nothing is served.")
            return
        yield from (warning(message, "Correct that line.") for message in gate.config.warnings)
        command, read_only = [*map(_expand_variables, server.command)], settings.read_only
        yield from static_checks.needs_path(command[0], env, fix)
        yield from server_probe.probe(
            server_probe.ServerUnderTest(command, env, cwd, roots, read_only, gate, fix)
        )
        limit = call_timeout(self.client, server.entry)
        if limit and settings.hold >= limit and not (settings.stage or read_only):
            yield warning(
                f"A call is held for {settings.hold:g} s, and {self.client.title} gives up after "
                f"{limit:g} s: the agent may not hear how a change ended.",
                f"Pass --hold {self.client.hold:g}. {fix}",
            )
        yield from static_checks.wide_roots(roots, fix)
        yield from static_checks.watch_limit(roots)

    def _check_bypasses(self, servers: list[ConfiguredServer], hooked: bool) -> Iterator[Finding]:
        for server in (server for server in servers if server.is_ungated):
            yield warning(
                f'The file server "{server.name}" writes without the gate.',
                f"Run `{self.install} DIR... --ungated replace`, or `--ungated wrap`.",
            )
        if self.client.own_tools and not hooked and not self._own_tools_are_off():
            text = f"Unless you turned them off, {self.client.title}'s own tools write unseen."
            yield warning(text, self.client.own_tools)
        if self.client.shell and hooked:
            text = "A shell command is not held. What it changes in the project can be undone."
            yield warning(text, f"{self.client.shell} Or start it with `writegate run`.")
        elif self.client.shell and not self._is_read_only():
            text = "A shell command can change any file unseen, or run `writegate approve`."
            yield warning(text, self.client.shell)

    def _own_tools_are_off(self) -> bool:
        if not (agent := AGENTS.get(self.name)):
            return False
        disabled = agent.disabled_tools((self.settings or self.config).data())
        return all(tool in disabled for tool in agent.write_tools[:2]) or self._is_read_only()

    def _is_read_only(self) -> bool:
        return self.name in AGENTS and AGENTS[self.name].is_read_only(self.config.data())


def _report_errors(checks: Iterator[Finding]) -> Iterator[Finding]:
    """Yield the findings, and turn an expected error into a final failure."""
    try:
        yield from checks
    except EXPECTED as error:
        yield failure(explain(error), "Correct that, and run the doctor again.")


def _expand_variables(word: str) -> str:
    """Return the word with its variables filled in, as clients fill them in."""
    known = {"workspaceFolder": os.getcwd(), "userHome": home(), **os.environ}
    return _VARIABLE.sub(lambda found: known.get(found[1], found[2] or found[0]), word)
