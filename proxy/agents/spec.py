"""What a client with hooks has to tell us. Each file in `clients` fills this in for one."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from proxy import system
from proxy.agents.client_config import Client, Json, Need, Obstacle, Place
from proxy.system.own_command import own_command

if TYPE_CHECKING:
    from proxy.agents.tools.tool_call import FileTools, ToolCall

DEFAULT_HOLD = 45  # under the shortest limit that any host has had
GRACE_SECONDS = 8  # past the hold, a hook that is stuck denies all the same
INSTALLED_HOLD = 540
LIMIT_MARGIN = 60  # seconds between the end of the hold and the limit that we give the host


class Installed(NamedTuple):
    """One of our handlers in a host's settings."""

    event: str
    group: Json
    handler: Json


@dataclass(frozen=True, kw_only=True)
class Host:
    """A client whose own tools a hook can hold: its settings, and what it says and hears.

    The defaults are Claude Code's ways, which most of the others have taken up.
    """

    name: str
    before: str
    after: tuple[str, ...]
    tools: tuple[str, ...]  # those that are held; the first writes a whole file
    default_limit: float
    units: int  # of its `timeout`, in a second
    project_variable: str
    client: Callable[[], Client] | None = None  # its paths follow the environment
    file_tools: "FileTools | None" = None
    shells: tuple[str, ...] = ()  # its tools that run a command
    monitors: tuple[str, ...] = ()  # its tools whose command always goes on in the background
    other_writers: tuple[str, ...] = ()  # its tools that write what no preview can show
    asking: str = ""  # the event at which a hook can answer its own prompt
    asks_first: bool = False  # whether that comes ahead of `before`
    batch: str = ""  # an event that also reports the calls that it refused

    def settings(self, config: str, project: bool) -> str:
        """The file for hooks that goes with the file for servers."""
        return config

    def server_needs(self, place: Place, server: str) -> Iterator[Need]:
        """What one of our servers needs. All that is not vital lifts the client's own prompt."""
        yield from ()

    def hook_needs(self, place: Place) -> Iterator[Need]:
        """What the hooks that are in the settings need besides."""
        yield from ()

    def obstacles(self, place: Place, folders: Sequence[str], hooked: bool) -> Iterator[Obstacle]:
        """For an agent that is started in one of `folders`."""
        yield from ()

    def is_off(self, settings: Json) -> bool:
        return settings.get("disableAllHooks") is True

    def own_fields(self, blocking: bool) -> Json:
        """What a handler needs in this host alone."""
        return {}

    def timeout(self, seconds: int) -> int:
        return seconds * self.units

    def limit(self, handler: Json) -> float:
        """The seconds after which it stops waiting for this handler."""
        given = handler.get("timeout")
        return given / self.units if isinstance(given, int | float) else self.default_limit

    def matched(self, event: str) -> tuple[str, ...]:
        """The tools whose calls we want at that event."""
        return self.tools if event == self.asking else self.tools + self.recorded

    @property
    def recorded(self) -> tuple[str, ...]:
        """The tools that are not held. What they changed is recorded afterwards, with an undo."""
        return self.shells + self.monitors + self.other_writers

    def project(self, call: "ToolCall") -> str | None:
        """The folder that the client was started in, if the client says."""
        return os.environ.get(self.project_variable)

    def holds(self, call: "ToolCall") -> bool:
        return call.tool in self.tools

    @property
    def events(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.before, *self.after, self.asking, self.batch)))

    def groups(self, hold: float, state: str | None) -> dict[str, Json]:
        """What its settings need under `hooks`, for each event."""
        groups = {}
        for event in self.events:
            blocking = event == self.before
            words = [*own_command(), "hook", self.name, *["--hold", f"{hold:g}"] * blocking]
            handler = {
                "type": "command",
                "command": _shell_line(words, state, blocking),
                "timeout": self.timeout(round(hold * blocking + LIMIT_MARGIN)),
                **self.own_fields(blocking),
            }
            matcher = {"matcher": f"^({'|'.join(self.matched(event))})$"}
            groups[event] = ({} if event == self.batch else matcher) | {"hooks": [handler]}
        return groups

    def installed(self, hooks: Json) -> Iterator[Installed]:
        """Our handlers among the settings' `hooks`, whoever wrote them."""
        program = "|".join(("writegate[^/\\\\]*", "-m console", re.escape(own_command()[-1])))
        ours = re.compile(rf"({program})\W+hook\W+{self.name}\b")
        for event in self.events:
            for group in _objects(hooks.get(event)):
                for handler in _objects(group.get("hooks")):
                    if ours.search(command_line(handler)):
                        yield Installed(event, group, handler)

    def heard(self, message: Json) -> Json:
        """Its message, with the names that Claude Code gives the parts."""
        return message

    def verdict(self, allow: bool, reason: str, arguments: Json | None = None) -> Json:
        answer = {
            "hookEventName": self.before,
            "permissionDecision": "allow" if allow else "deny",
            "permissionDecisionReason": reason,
        }
        return {"hookSpecificOutput": answer | ({"updatedInput": arguments} if arguments else {})}

    def consent(self) -> Json:
        """A yes to its own prompt."""
        decision = {"hookEventName": self.asking, "decision": {"behavior": "allow"}}
        return {"hookSpecificOutput": decision}

    def remark(self, event: str, text: str) -> Json:
        """Something for the model, beside a tool's result."""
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
