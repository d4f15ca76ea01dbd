"""Define `AgentSpec`, the description of one agent: its hook events, tools and settings."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import BinaryIO, NamedTuple

from proxy import system
from proxy.agents.client_config import (
    ClientSpec,
    InstallLocation,
    Json,
    RequiredSetting,
    SetupProblem,
    list_at,
)
from proxy.agents.headless import HeadlessMode
from proxy.agents.home_files import AgentFolder
from proxy.agents.network import AgentNetwork
from proxy.agents.tools.tool_call import FileTools, ToolCall
from proxy.system.own_command import own_command

# A hold is the number of seconds for which a hook waits for a decision.
DEFAULT_HOLD = 45  # This is below the shortest timeout that any agent has had.
GRACE_SECONDS = 8  # A hook that is stuck this long past the hold denies the call anyway.
INSTALLED_HOLD = 540
LIMIT_MARGIN = 60  # The timeout that we give the agent is this many seconds longer than the hold.


class InstalledHook(NamedTuple):
    """One of our handlers in an agent's settings."""

    event: str
    group: Json
    handler: Json


class AgentSpec(NamedTuple):
    """All that Writegate knows of one command-line agent.

    The methods follow Claude Code, whose ways most other agents have taken up. An agent that
    differs overrides them.
    """

    name: str  # This is the name on the command line: the module's name with `-` for `_`.
    package: str  # This is the name of the agent's npm package.
    mcp_client_name: str  # This regular expression matches the name given to an MCP server.
    # These two are functions, because their paths follow the environment.
    client: Callable[[], ClientSpec]
    folders: Callable[[], list[AgentFolder]]
    network: AgentNetwork
    headless: HeadlessMode

    before_event: str
    after_events: tuple[str, ...]
    default_timeout: float  # A handler that has no `timeout` gets this many seconds.
    timeout_units: int  # This many units of a handler's `timeout` make a second.
    write_tools: tuple[str, ...]  # These are held. The first one writes a whole file.
    file_tools: FileTools  # This predicts what `write_tools` will write.

    permission_event: str = ""  # At this event, a hook can answer the agent's own prompt.
    asks_first: bool = False  # If True, `permission_event` comes before `before_event`.
    batch_event: str = ""  # This event also reports the calls that the agent refused.
    # This environment variable names the folder that the agent started in.
    project_variable: str = ""
    # These variables are the agent's own, so a run keeps them. A final `*` makes a prefix.
    own_variables: tuple[str, ...] = ()
    # In the user's config, the group of this pattern names a variable with a provider's key.
    key_setting: str = ""

    shell_tools: tuple[str, ...] = ()  # These run a command.
    monitor_tools: tuple[str, ...] = ()  # These run a command that goes on in the background.
    other_writers: tuple[str, ...] = ()  # These write what no preview can show.

    def call(self, tool: str, arguments: Json, cwd: str, message: Json | None = None) -> ToolCall:
        """Return a call of one of this agent's own tools."""
        return ToolCall(tool, arguments, cwd, self.name, self.file_tools, message or {})

    def own_among(self, names: Iterable[str]) -> set[str]:
        """Return those of the variables that the agent needs to reach its model."""
        own = list(self.own_variables)
        for path in self.client().configs if self.key_setting else ():
            with suppress(OSError), open(path, encoding="utf-8", errors="replace") as config:
                own += re.findall(self.key_setting, config.read(), re.MULTILINE)
        return {name for name in names if any(fnmatchcase(name, pattern) for pattern in own)}

    def saved_conversation(self, path: str, read: Callable[[str], BinaryIO], since: float) -> str:
        """Return the id of the conversation in a file that was written after `since`, or "".

        `read` opens a file. Its content is the agent's, and so cannot be trusted.
        """
        return "".join(re.findall(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", path)[-1:])

    def hooks_file(self, config: str, project: bool) -> str:
        """Return the file for hooks that goes with `config`, the file for servers."""
        return config

    def server_needs(self, place: InstallLocation, server: str) -> Iterator[RequiredSetting]:
        """Yield the settings that our server needs.

        Those that are not `vital` only stop the agent from asking its own question as well.
        """
        yield from ()

    def hook_needs(self, place: InstallLocation) -> Iterator[RequiredSetting]:
        """Yield the other settings that the installed hooks need."""
        yield from ()

    def obstacles(
        self, place: InstallLocation, folders: Sequence[str], hooked: bool
    ) -> Iterator[SetupProblem]:
        """Yield what keeps the gate from working for an agent started in one of `folders`."""
        yield from ()

    def empty_settings(self) -> Json:
        """Return the content of a new file for hooks, which the agent has no cause to rewrite."""
        return {}

    def hooks_are_off(self, settings: Json) -> bool:
        return settings.get("disableAllHooks") is True

    def disabled_tools(self, settings: Json) -> list[object]:
        """Return the agent's own tools that these settings turn off."""
        return list_at(settings, "permissions", "deny")

    def is_read_only(self, config: Json) -> bool:
        """Return True if the config keeps all of the agent's own tools from writing."""
        return False

    def mcp_cancellation(self, tool: str, arguments: Json) -> Callable[[], bool] | None:
        """Return a function that checks whether the user has stopped this call, or None.

        Only an agent that does not tell a server about a stopped call needs such a function.
        """
        return None

    def handler_fields(self, blocking: bool) -> Json:
        """Return the fields that a hook's handler needs in this agent alone."""
        return {}

    def timeout_value(self, seconds: int) -> int:
        return seconds * self.timeout_units

    def timeout_seconds(self, handler: Json) -> float:
        """Return the seconds after which the agent stops waiting for this handler."""
        given = handler.get("timeout")
        return (
            given / self.timeout_units if isinstance(given, int | float) else self.default_timeout
        )

    def matched_tools(self, event: str) -> tuple[str, ...]:
        """Return the tools whose calls the hook wants at this event."""
        return (
            self.write_tools
            if event == self.permission_event
            else self.write_tools + self.recorded_tools
        )

    @property
    def recorded_tools(self) -> tuple[str, ...]:
        """The tools that are not held. What they changed is recorded afterwards, with an undo."""
        return self.shell_tools + self.monitor_tools + self.other_writers

    def project(self, call: ToolCall) -> str | None:
        """Return the folder that the agent was started in, if the agent says."""
        return os.environ.get(self.project_variable)

    def holds(self, call: ToolCall) -> bool:
        """Return True if the call must wait for review."""
        return call.tool in self.write_tools

    def runs_in_background(self, call: ToolCall) -> bool:
        """Return True if the call's command goes on after the call has returned."""
        if call.tool in self.monitor_tools:
            return "command" in call.arguments  # A monitor can also listen to a WebSocket.
        return bool(call.arguments.get("run_in_background") or call.arguments.get("is_background"))

    @property
    def events(self) -> tuple[str, ...]:
        return tuple(
            filter(
                None,
                (self.before_event, *self.after_events, self.permission_event, self.batch_event),
            )
        )

    def hook_groups(self, hold: float, state: str | None) -> dict[str, Json]:
        """Return what the agent's settings need under `hooks`, for each event."""
        groups = {}
        for event in self.events:
            blocking = event == self.before_event
            words, timeout = [*own_command(), "hook", self.name], float(LIMIT_MARGIN)
            if blocking:
                words += ["--hold", f"{hold:g}"]
                timeout += hold
            handler = {
                "type": "command",
                "command": _shell_line(words, state, blocking),
                "timeout": self.timeout_value(round(timeout)),
                **self.handler_fields(blocking),
            }
            matcher = {"matcher": f"^({'|'.join(self.matched_tools(event))})$"}
            groups[event] = ({} if event == self.batch_event else matcher) | {"hooks": [handler]}
        return groups

    def installed_hooks(self, hooks: Json) -> Iterator[InstalledHook]:
        """Yield our handlers among the settings' `hooks`, whoever wrote them."""
        program = "|".join(("writegate[^/\\\\]*", "-m console", re.escape(own_command()[-1])))
        ours = re.compile(rf"({program})\W+hook\W+{self.name}\b")
        for event in self.events:
            for group in _objects(hooks.get(event)):
                for handler in _objects(group.get("hooks")):
                    if ours.search(command_line(handler)):
                        yield InstalledHook(event, group, handler)

    def normalize_message(self, message: Json) -> Json:
        """Return the agent's message, with the names that Claude Code gives the parts."""
        return message

    def verdict(self, allow: bool, reason: str, arguments: Json | None = None) -> Json:
        """Return the answer that allows or denies a call. `arguments` replace the call's own."""
        answer = {
            "hookEventName": self.before_event,
            "permissionDecision": "allow" if allow else "deny",
            "permissionDecisionReason": reason,
        }
        return {"hookSpecificOutput": answer | ({"updatedInput": arguments} if arguments else {})}

    def allow_reply(self) -> Json:
        """Return the answer that says yes to the agent's own prompt."""
        decision = {"hookEventName": self.permission_event, "decision": {"behavior": "allow"}}
        return {"hookSpecificOutput": decision}

    def message_reply(self, event: str, text: str) -> Json:
        """Return the answer that gives the model `text` beside a tool's result."""
        return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}


def command_line(handler: Json) -> str:
    """Return a handler's shell command, or its program joined with its `args`."""
    command, arguments = str(handler.get("command")), handler.get("args")
    return shlex.join(map(str, [command, *arguments])) if isinstance(arguments, list) else command


def _shell_line(words: list[str], state: str | None, blocking: bool) -> str:
    """Return the shell command that runs the hook.

    Only exit status 2 stops a write, so a blocking hook must exit with 2 if Writegate cannot start.
    """
    if not system.WINDOWS:
        variable = f"WRITEGATE_HOME={shlex.quote(state)} " if state else ""
        on_failure = " || exit 2" if blocking else ""
        return variable + shlex.join(words) + on_failure

    def quoted(word: str) -> str:
        return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"

    variable = f"$env:WRITEGATE_HOME = {quoted(state)}; " if state else ""
    on_failure = "; if (-not $?) { exit 2 }" if blocking else ""
    return f"{variable}& {' '.join(map(quoted, words))}{on_failure}"


def _objects(value: object) -> list[Json]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []
