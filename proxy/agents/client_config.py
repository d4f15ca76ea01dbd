"""Describe where a client keeps its config files, and which settings Writegate needs in them."""

import math
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from proxy.util.bounded_read import LARGEST_CLIENT_CONFIG, read_file
from proxy.util.paths import home, within

Json = dict[str, Any]

HOLD_MARGIN = 15  # A hold ends this many seconds before the client's own timeout.


class ClientSpec(NamedTuple):
    """What `install` and `doctor` know of a client. docs/reference/clients.md has the sources."""

    title: str
    # Versions of the client keep the user's servers in these files. The last is the usual one.
    configs: tuple[str, ...]
    project_config: str = ""
    table: str = "mcpServers"
    has_projects: bool = False  # If True, the user's config also has a table for each project.
    plain_json: bool = False  # If True, the client cannot read a config that has comments.
    fields: dict[str, Any] = {}  # A server's entry also needs these.
    hold: float = 45
    limit: float | None = 60  # The client waits this many seconds for a tool call.
    # This is the field that raises `limit`, and how many of its units make a second.
    limit_field: tuple[str, int] | None = None
    longest: float = math.inf  # `limit` can be raised to this many seconds.
    own_tools: str = ""  # This tells the user how to turn off the client's own file tools.
    shell: str = ""  # This tells the user how to turn off the client's shell tool.
    restart: str = "Restart it"
    program: str = ""  # The client is found by this command before it has any config.

    def config(self, project: bool = False) -> str:
        """Return the path of the project's config, or of the user's.

        The user's config is the first one whose folder exists, or else the usual one.
        """
        if project:
            return os.path.abspath(self.project_config)
        in_use = (path for path in self.configs if os.path.isdir(os.path.dirname(path)))
        return os.path.abspath(next(in_use, self.configs[-1]))

    @property
    def is_installed_here(self) -> bool:
        """Return True if the client seems to be installed on this machine."""
        from shutil import which  # Every hook imports this module, and none needs this.

        folders = {os.path.dirname(path) for path in self.configs} - {home()}
        return any(map(os.path.exists, [*self.configs, *folders])) or bool(which(self.program))


class InstallLocation(NamedTuple):
    """The files of one installation in a client: the user's own, or a project's."""

    config: str  # This file lists the MCP servers.
    settings: str  # This file lists the hooks.
    project: bool
    read: Callable[[str], Json]  # This reads a client's file. A missing file reads as empty.

    def get(self, path: str, *keys: str) -> Any:
        """Return the value at `keys` in the file at `path`, or None if there is none."""
        found: Any = self.read(path)
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found


class RequiredSetting(NamedTuple):
    """A value that Writegate needs in one of a client's files.

    `install` sets the value, `doctor` checks it, and `uninstall` removes it. With no `keys`, the
    value is the text of the whole file.
    """

    path: str
    keys: tuple[str, ...]
    value: Any
    lack: str  # This says what goes wrong without the setting.
    vital: bool = False  # If True, the gate needs the setting, so it replaces the user's own.
    listed: bool = False  # If True, the value is one member of the list at `keys`.


class SetupProblem(NamedTuple):
    """A problem that keeps the gate from working, and that only the user can fix."""

    text: str
    fix: str
    vital: bool = True


def list_at(settings: Json, table: str, key: str) -> list[object]:
    """Return the list at `table.key` in the settings, or an empty list if there is none."""
    section = settings.get(table)
    found = section.get(key) if isinstance(section, dict) else None
    return found if isinstance(found, list) else []


def double_prompt_warning(title: str) -> str:
    """Return the warning that the client prompts for each call, as Writegate does."""
    return f"{title} asks about each call, so you are asked twice."


def is_trusted(rules: Json, folder: str) -> bool:
    """Return True if a `trustedFolders.json` of Gemini CLI or Qwen Code trusts the folder.

    The rule with the longest path decides.
    """
    for path in sorted(rules, key=len, reverse=True):
        top = os.path.dirname(path) if rules[path] == "TRUST_PARENT" else path
        if within(os.path.realpath(folder), os.path.realpath(top)):
            return rules[path] in ("TRUST_FOLDER", "TRUST_PARENT")
    return False


def settings_mention(files: Iterable[str], key: str, value: str) -> bool:
    """Return True if one of the settings files seems to give `key` this JSON value.

    The text is only searched, because a hook does not parse settings.
    """
    for path in files:
        with suppress(OSError):
            settings = read_file(path, LARGEST_CLIENT_CONFIG)
            if re.search(f'"{key}"\\s*:\\s*{value}'.encode(), settings):
                return True
    return False
