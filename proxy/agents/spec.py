"""`AgentSpec`, which each module in `known` fills in to describe one agent."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from proxy import system
from proxy.agents.client_config import (
    ClientSpec,
    InstallLocation,
    Json,
    RequiredSetting,
    SetupProblem,
    list_at,
)
from proxy.agents.home_files import AgentFolder
from proxy.agents.tools.tool_call import FileTools, ToolCall
from proxy.system.own_command import own_command

DEFAULT_HOLD = 45  # under the shortest limit that any agent has had
GRACE_SECONDS = 8  # past the hold, a hook that is stuck denies all the same
INSTALLED_HOLD = 540
LIMIT_MARGIN = 60  # seconds between the end of the hold and the limit that we give the agent


class InstalledHook(NamedTuple):
    """One of our handlers in an agent's settings."""

    event: str
    group: Json
    handler: Json


@dataclass(frozen=True, kw_only=True)
class AgentSpec:
    """All that Writegate knows of one command-line agent.

    The methods follow Claude Code, whose ways most other agents have taken up. An agent that
    differs overrides them.
    """

    name: str  # as on the command line, and the module's name with `-` for `_`
    mcp_client_name: str  # a regular expression for the name that the agent gives to a server
    # These two are functions, because their paths follow the environment.
    client: Callable[[], ClientSpec]
    folders: Callable[[], list[AgentFolder]]

    before_event: str
    after_events: tuple[str, ...]
    permission_event: str = ""  # at which a hook can answer the agent's own prompt
    asks_first: bool = False  # whether `permission_event` comes ahead of `before_event`
    batch_event: str = ""  # which also reports the calls that the agent refused
    default_timeout: float  # in seconds, for a handler that has no `timeout`
    timeout_units: int  # how many units of a handler's `timeout` make a second
    project_variable: str = ""  # which tells a hook the folder that the agent was started in

    write_tools: tuple[str, ...]  # These are held. The first one writes a whole file.
    file_tools: FileTools  # This predicts what `write_tools` will write.
    shell_tools: tuple[str, ...] = ()  # These run a command.
    monitor_tools: tuple[str, ...] = ()  # These run a command that goes on in the background.
    other_writers: tuple[str, ...] = ()  # These write what no preview can show.

    def call(self, tool: str, arguments: Json, cwd: str, message: Json | None = None) -> ToolCall:
        """Return a call of one of this agent's own tools."""
        return ToolCall(tool, arguments, cwd, self.name, self.file_tools, message or {})

    def hooks_file(self, config: str, project: bool) -> str:
        """Return the file for hooks that goes with `config`, the file for servers."""
        return config

    def server_needs(self, place: InstallLocation, server: str) -> Iterator[RequiredSetting]:
        """Yield the settings that our server needs. Those not vital lift the agent's prompt."""
        yield from ()

    def hook_needs(self, place: InstallLocation) -> Iterator[RequiredSetting]:
        """Yield the other settings that the installed hooks need."""
        yield from ()

    def obstacles(
        self, place: InstallLocation, folders: Sequence[str], hooked: bool
    ) -> Iterator[SetupProblem]:
        """Yield what keeps the gate from working for an agent started in one of `folders`."""
        yield from ()

    def hooks_are_off(self, settings: Json) -> bool:
        return settings.get("disableAllHooks") is True

    def disabled_tools(self, settings: Json) -> list[object]:
        """Return the agent's own tools that these settings turn off."""
        return list_at(settings, "permissions", "deny")

    def is_read_only(self, config: Json) -> bool:
        """Return True if the config keeps all of the agent's own tools from writing."""
        return False

    def mcp_cancellation(self, tool: str, arguments: Json) -> Callable[[], bool] | None:
        """For an agent that does not tell a server when the person stops a call, return a function
        that finds out whether this call was stopped."""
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
            words = [*own_command(), "hook", self.name, *["--hold", f"{hold:g}"] * blocking]
            handler = {
                "type": "command",
                "command": _shell_line(words, state, blocking),
                "timeout": self.timeout_value(round(hold * blocking + LIMIT_MARGIN)),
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
        answer = {
            "hookEventName": self.before_event,
            "permissionDecision": "allow" if allow else "deny",
            "permissionDecisionReason": reason,
        }
        return {"hookSpecificOutput": answer | ({"updatedInput": arguments} if arguments else {})}

    def consent(self) -> Json:
        """Return the answer that says yes to the agent's own prompt."""
        decision = {"hookEventName": self.permission_event, "decision": {"behavior": "allow"}}
        return {"hookSpecificOutput": decision}

    def remark(self, event: str, text: str) -> Json:
        """Return the answer that gives the model `text` beside a tool's result."""
        return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}


def command_line(handler: Json) -> str:
    """A handler has a shell command or, with `args`, a program."""
    command, arguments = str(handler.get("command")), handler.get("args")
    return shlex.join(map(str, [command, *arguments])) if isinstance(arguments, list) else command


def _shell_line(words: list[str], state: str | None, blocking: bool) -> str:
    """Only status 2 stops a write, so that is what a Writegate that cannot start has to give."""
    if not system.WINDOWS:
        variable = f"WRITEGATE_HOME={shlex.quote(state)} " if state else ""
        return variable + shlex.join(words) + " || exit 2" * blocking

    def quoted(word: str) -> str:
        return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"

    variable = f"$env:WRITEGATE_HOME = {quoted(state)}; " if state else ""
    return f"{variable}& {' '.join(map(quoted, words))}" + "; if (-not $?) { exit 2 }" * blocking


def _objects(value: object) -> list[Json]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []
