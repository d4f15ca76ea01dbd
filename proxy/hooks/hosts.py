"""The two agents whose own tools a hook can hold: their settings, and what they say and hear."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from proxy import system
from proxy.launch import own_command

Json = dict[str, Any]

DEFAULT_HOLD = 45  # under the shortest limit that either host has had
GRACE_SECONDS = 8  # past the hold, a hook that is stuck denies all the same
INSTALLED_HOLD = 540
LIMIT_MARGIN = 60  # seconds between the end of the hold and the limit that we give the host


class Installed(NamedTuple):
    event: str
    group: Json
    handler: Json


@dataclass(frozen=True, kw_only=True)
class Host:
    name: str
    before: str
    after: tuple[str, ...]
    tools: tuple[str, ...]  # the first writes a whole file
    default_limit: float
    units: int  # of its `timeout`, in a second
    project_variable: str

    def settings(self, config: str, project: bool) -> str:
        """The file for hooks that goes with the file for servers."""
        return config

    def verdict(self, allow: bool, reason: str, arguments: Json | None = None) -> Json:
        return {"decision": "allow" if allow else "deny", "reason": reason}

    def is_off(self, settings: Json) -> bool:
        match settings.get("hooksConfig"):
            case {"enabled": False}:
                return True
            case {"disabled": list(names)}:
                return "writegate" in names
        return False

    def own_fields(self, blocking: bool) -> Json:
        """What a handler needs in this host alone."""
        return {"name": "writegate"}

    def groups(self, hold: float, state: str | None) -> dict[str, Json]:
        """What its settings need under `hooks`, for each event."""
        groups = {}
        for event in (self.before, *self.after):
            blocking = event == self.before
            words = [*own_command(), "hook", self.name, *["--hold", f"{hold:g}"] * blocking]
            handler = {
                "type": "command",
                "command": _shell_line(words, state, blocking),
                "timeout": round(hold * blocking + LIMIT_MARGIN) * self.units,
                **self.own_fields(blocking),
            }
            groups[event] = {"matcher": f"^({'|'.join(self.tools)})$", "hooks": [handler]}
        return groups

    def installed(self, hooks: Json) -> Iterator[Installed]:
        """Our handlers among the settings' `hooks`, whoever wrote them."""
        program = "|".join(("writegate[^/\\\\]*", "-m console", re.escape(own_command()[-1])))
        ours = re.compile(rf"({program})\W+hook\W+{self.name}\b")
        for event in (self.before, *self.after):
            for group in _objects(hooks.get(event)):
                for handler in _objects(group.get("hooks")):
                    if ours.search(command_line(handler)):
                        yield Installed(event, group, handler)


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
