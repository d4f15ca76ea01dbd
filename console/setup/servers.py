"""Read the MCP server entries in a client's config, classify them, and build Writegate's entry."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from console.setup.config_file import ClientConfigFile, Data
from console.setup.jsonc import Keys
from proxy import system
from proxy.agents.client_config import HOLD_MARGIN, ClientSpec
from proxy.system.own_command import own_command
from proxy.util.paths import state_folder

NAME = "writegate"

_FILE_SERVER = re.compile(
    r"(mcp|server)[-_/.]?(file[-_]?(system|manager)|files\b)|file[-_]?system[-_]?(mcp|server)"
    r"|desktop-commander|servers/src/filesystem",
    re.IGNORECASE,
)
_FILE_SERVER_NAME = re.compile(r"(local[-_ ]?)?(fs|files|file[-_ ]?(system|manager))", re.I)


@dataclass(frozen=True)
class ConfiguredServer:
    """One MCP server's entry in a client's config, and the keys that lead to the entry."""

    keys: Keys
    entry: Data

    @property
    def name(self) -> str:
        return str(self.keys[-1])

    @property
    def command(self) -> list[str]:
        """Return the program and its arguments, or an empty list for a server reached by URL."""
        launch = self._launch
        if self._is_one_list:
            return [*map(str, launch["command"])]
        program, arguments = launch.get("command") or launch.get("path"), launch.get("args") or []
        if not (isinstance(program, str) and isinstance(arguments, list)):
            return []
        return [program, *map(str, arguments)]

    @property
    def env(self) -> dict[str, str]:
        env = self._launch.get(self._env_key)
        return {key: str(value) for key, value in env.items()} if isinstance(env, dict) else {}

    @property
    def project(self) -> str | None:
        """Return the server's project folder, if the config lists servers for each project."""
        return self.keys[1] if self.keys[0] == "projects" else None

    @property
    def enabled(self) -> bool:
        return self.entry.get("enabled") is not False and self.entry.get("disabled") is not True

    @property
    def serve_arguments(self) -> list[str] | None:
        """Return the arguments after `writegate serve`, or None for another program."""
        words = self.command
        return next(
            (words[n + 1 :] for n in range(len(words)) if runs_subcommand(words, n, "serve")), None
        )

    @property
    def wrapped(self) -> list[str]:
        """Return the command of the server that this entry wraps, or an empty list."""
        arguments = self.serve_arguments or []
        return arguments[arguments.index("--") + 1 :] if "--" in arguments else []

    @property
    def is_ours(self) -> bool:
        return self.name == NAME or self.serve_arguments is not None

    @property
    def is_ungated(self) -> bool:
        """Return True if this is a file server that the agent can use to bypass Writegate."""
        programs = (word for word in self.command if not os.path.isdir(word))
        known = any(map(_FILE_SERVER.search, (self.name, *programs)))
        named = bool(self.command and _FILE_SERVER_NAME.fullmatch(self.name))
        return self.enabled and not self.is_ours and (known or named)

    @property
    def words(self) -> list[str]:
        """Return the command, split into words if it is one string, as some clients allow."""
        command = self.command
        with suppress(ValueError):
            if len(command) == 1 and not (system.WINDOWS or os.path.exists(command[0])):
                return shlex.split(command[0])
        return command

    @property
    def folders(self) -> list[str]:
        """Return the folders at the end of the command, which a file server takes as its roots.

        The list is empty if none of the folders exists here, as with paths inside a container.
        """
        last_first = map(os.path.expanduser, self.words[:0:-1])
        folders = list(takewhile(_may_be_folder, last_first))[::-1]
        return folders if any(os.path.isdir(f) or f.startswith("$") for f in folders) else []

    def with_command(self, command: Sequence[str], state: str | None) -> Data:
        """Return the entry with a new command and state folder. Its other settings are kept."""
        nested = self._launch is not self.entry
        words: Data = {"path" if nested else "command": command[0], "args": [*command[1:]]}
        launch = self._launch | ({"command": [*command]} if self._is_one_list else words)
        env = given if isinstance(given := self._launch.get(self._env_key), dict) else {}
        others = {key: value for key, value in env.items() if key != "WRITEGATE_HOME"}
        if state or others:
            launch[self._env_key] = others | ({"WRITEGATE_HOME": state} if state else {})
        elif env:
            del launch[self._env_key]
        return self.entry | {"command": launch} if nested else launch

    @property
    def _is_one_list(self) -> bool:
        """Return True for OpenCode's format, in which the command is one list.

        That format also has its own key for the environment.
        """
        return isinstance(self.entry.get("command"), list)

    @property
    def _env_key(self) -> str:
        return "environment" if self._is_one_list else "env"

    @property
    def _launch(self) -> Data:
        # Zed's older entries have the command, its arguments and its environment one level down.
        return command if isinstance(command := self.entry.get("command"), dict) else self.entry


def _may_be_folder(word: str) -> bool:
    """Return True if the word could name a folder.

    The client fills in a variable such as ${workspaceFolder}, and decides which folder `.` is.
    """
    is_path = os.path.isabs(word) or word.startswith("${") or word in (".", "./")
    return is_path and not os.path.isfile(word)


def runs_subcommand(words: Sequence[str], index: int, subcommand: str) -> bool:
    """Return True if the word at `index` is `subcommand`, and follows a Writegate program."""
    if not index or words[index] != subcommand:
        return False
    program = re.split(r"[\\/]", words[index - 1])[-1].lower()
    return (
        program.startswith(NAME)
        or words[index - 1] == own_command()[-1]
        or list(words[max(index - 2, 0) : index]) == ["-m", "console"]
    )


def servers_in(client: ClientSpec, document: ClientConfigFile) -> Iterator[ConfiguredServer]:
    tables: list[Keys] = [(client.table,)]
    if client.has_projects:
        tables += [("projects", folder, client.table) for folder in document.table(("projects",))]
    for keys in tables:
        for name, entry in document.table(keys).items():
            if isinstance(entry, dict):
                yield ConfiguredServer((*keys, name), entry)


def custom_state_folder() -> str | None:
    """Return the state folder if WRITEGATE_HOME is set, and otherwise None.

    Clients strip the environment, so a custom state folder has to be written into the config.
    """
    return state_folder() if os.environ.get("WRITEGATE_HOME") else None


def gated_entry(
    client: ClientSpec, server: ConfiguredServer, arguments: Sequence[str], hold: float
) -> Data:
    """Return the server's entry, changed to start `writegate serve ARGUMENTS`.

    The entry's timeout is raised if the client allows that and would give up before the hold ends.
    """
    entry = server.with_command([*own_command(), "serve", *arguments], custom_state_folder())
    limit = call_timeout(client, entry)
    if client.limit_field and limit and limit < hold + HOLD_MARGIN:
        name, units = client.limit_field
        entry[name] = round(hold + HOLD_MARGIN) * units
    return entry


def call_timeout(client: ClientSpec, entry: Data) -> float | None:
    """Return how many seconds the client waits for a call to this server."""
    name, units = client.limit_field or ("", 1)
    given: Any = entry.get(name)
    return min(given / units, client.longest) if isinstance(given, int | float) else client.limit
