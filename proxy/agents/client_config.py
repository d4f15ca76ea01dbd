"""How Writegate is set up in a client: where its files are, and what they have to say."""

import math
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from shutil import which
from typing import Any, NamedTuple

from proxy.util.bounded_read import LARGEST_CLIENT_CONFIG, read_file
from proxy.util.paths import home, within

Json = dict[str, Any]

HOLD_MARGIN = 15  # seconds between the end of a hold and the client's own limit


@dataclass(frozen=True, kw_only=True)
class ClientSpec:
    """What `install` and `doctor` know of a client. docs/clients.md says how each is known."""

    title: str
    configs: tuple[str, ...]  # where versions of it keep the user's servers; the last is usual
    project_config: str = ""
    table: str = "mcpServers"
    has_projects: bool = False  # whether the user's config has such a table for each project too
    plain_json: bool = False  # whether comments and the like keep it from reading its config
    fields: dict[str, Any] = field(default_factory=dict)  # what else its entries need
    hold: float = 45
    limit: float | None = 60  # how long it waits for a tool call
    limit_field: tuple[str, int] | None = None  # what raises that, and its units in a second
    longest: float = math.inf  # how far it can be raised
    own_tools: str = ""  # how to turn off the tools with which it writes by itself
    shell: str = ""  # and the one with which it runs commands
    restart: str = "Restart it"
    program: str = ""  # its command, by which it is found before it has any config

    def config(self, project: bool = False) -> str:
        """The first whose folder exists, else the usual one."""
        if project:
            return os.path.abspath(self.project_config)
        in_use = (path for path in self.configs if os.path.isdir(os.path.dirname(path)))
        return os.path.abspath(next(in_use, self.configs[-1]))

    @property
    def is_here(self) -> bool:
        """Whether it seems to be on this machine."""
        folders = {os.path.dirname(path) for path in self.configs} - {home()}
        return any(map(os.path.exists, [*self.configs, *folders])) or bool(which(self.program))


@dataclass(frozen=True)
class InstallLocation:
    """One installation in a client: the person's own, or a project's."""

    config: str  # the file for servers
    settings: str  # the file for hooks
    project: bool
    read: Callable[[str], Json]  # any of its files; a missing one is empty

    def get(self, path: str, *keys: str) -> Any:
        """None, unless there is such a value."""
        found: Any = self.read(path)
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found


@dataclass(frozen=True)
class RequiredSetting:
    """A value in one of a client's files. `install` sets it, `doctor` looks for it, and
    `uninstall` takes it out. With no `keys`, it is the text of the whole file."""

    path: str
    keys: tuple[str, ...]
    value: Any
    lack: str  # what goes wrong without it
    vital: bool = False  # without it there is no gate, so it replaces what the person chose
    listed: bool = False  # it is one member of the list at `keys`


class SetupProblem(NamedTuple):
    """What keeps the gate from working, and only the person can mend."""

    text: str
    fix: str
    vital: bool = True


def list_at(settings: Json, table: str, key: str) -> list[object]:
    """Return the list at `table.key` in the settings, or an empty list if there is none."""
    section = settings.get(table)
    found = section.get(key) if isinstance(section, dict) else None
    return found if isinstance(found, list) else []


def asks_too(title: str) -> str:
    return f"{title} asks about each call, so you are asked twice."


def is_trusted(rules: Json, folder: str) -> bool:
    """By a `trustedFolders.json`, which Gemini CLI and Qwen Code keep. The longest rule counts."""
    for path in sorted(rules, key=len, reverse=True):
        top = os.path.dirname(path) if rules[path] == "TRUST_PARENT" else path
        if within(os.path.realpath(folder), os.path.realpath(top)):
            return rules[path] in ("TRUST_FOLDER", "TRUST_PARENT")
    return False


def says(files: Iterable[str], key: str, value: str) -> bool:
    """Whether one of these settings may have that JSON value, for a hook, which parses none."""
    for path in files:
        with suppress(OSError):
            settings = read_file(path, LARGEST_CLIENT_CONFIG)
            if re.search(f'"{key}"\\s*:\\s*{value}'.encode(), settings):
                return True
    return False
