"""Add Writegate's server to a client's config, or remove it, without writing to disk."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from console.setup.config_file import ClientConfigFile, Data, is_writegate_file, make_table
from console.setup.jsonc import Keys
from console.setup.servers import NAME, ConfiguredServer, gated_entry, servers_in
from proxy.agents.client_config import ClientSpec
from proxy.util.errors import Refusal

UngatedAction = Literal["replace", "wrap", "keep"]


@dataclass(frozen=True)
class ServeCommand:
    """The `serve` command line that the user asked for."""

    folders: Sequence[str]
    flags: Mapping[str, Any]  # The values are as the user typed them.
    hold: float
    wrapped: Sequence[str] = ()

    def arguments(self) -> list[str]:
        """Return the arguments that follow `writegate serve`."""
        return [*self.folders, *self._flags(), *(["--", *self.wrapped] if self.wrapped else [])]

    def for_wrapping(self, server: ConfiguredServer) -> "ServeCommand":
        """Return the command that wraps `server`, which has its own tools and reads the disk."""
        flags = {**self.flags, "stage": None, "dialect": None, "max_reply": None}
        return ServeCommand(server.folders or self.folders, flags, self.hold, server.words)

    def _flags(self) -> Iterator[str]:
        """Yield the flags sorted, so that the order of typing does not change the config."""
        for name, given in sorted({**self.flags, "hold": f"{self.hold:g}"}.items()):
            if not given:
                continue
            for value in given if isinstance(given, tuple) else [given]:
                yield "--" + name.replace("_", "-")
                if value is not True:
                    yield value


def with_server(
    client: ClientSpec,
    document: ClientConfigFile,
    setup: ServeCommand,
    choose_action: Callable[[ConfiguredServer], UngatedAction],
) -> ClientConfigFile:
    """Return the config with Writegate's server entry.

    `choose_action` decides what happens to each other file server that bypasses the gate.
    """
    data, keys = document.data(), (client.table, NAME)
    own_server = ConfiguredServer(keys, client.fields | document.table(keys))
    make_table(data, keys[:1])[NAME] = gated_entry(
        client, own_server, setup.arguments(), setup.hold
    )
    for server in servers_in(client, document):
        action = choose_action(server) if server.is_ungated else "keep"
        table = make_table(data, server.keys[:-1])
        if action == "replace":
            del table[server.name]
        elif action == "wrap":
            arguments = setup.for_wrapping(server).arguments()
            table[server.name] = gated_entry(client, server, arguments, setup.hold)
        elif server.wrapped and server.name != NAME and _is_missing_program(server.command[0]):
            table[server.name] = gated_entry(client, server, server.serve_arguments or [], 0)
    return document.with_data(data)


def without_server(client: ClientSpec, document: ClientConfigFile) -> ClientConfigFile:
    """Return the config without Writegate's servers. A wrapped server gets its own command back."""
    data = document.data()
    for server in servers_in(client, document):
        table = make_table(data, server.keys[:-1])
        if server.wrapped and server.name != NAME:
            table[server.name] = server.with_command(server.wrapped, None)
        elif server.is_ours:
            del table[server.name]
    if document.table((client.table,)):
        drop_if_empty(document, data, (client.table,))
    return document.with_data(data)


def prefer_backup(present: ClientConfigFile, cleaned: ClientConfigFile) -> ClientConfigFile:
    """Return the version to save on uninstall: the last backup if it fits, or else `cleaned`.

    The backup fits if it differs from `cleaned` only in empty tables, and the file has not been
    edited since. Only the backup shows whether those tables were there before the install. A file
    that belongs wholly to Writegate, and has no data left, is returned empty.
    """
    with suppress(Refusal):
        if is_writegate_file(cleaned.path) and not (cleaned.content and cleaned.data()):
            return ClientConfigFile(cleaned.path)
        backup = present.last_backup()
        same = backup and _without_empty_values(backup.data()) == _without_empty_values(
            cleaned.data()
        )
        if backup and same and backup.with_data(present.data()) == present:
            return backup
    return cleaned


def _is_missing_program(program: str) -> bool:
    return os.path.isabs(program) and not os.path.exists(program)


def drop_if_empty(document: ClientConfigFile, parent: Data, keys: Keys) -> None:
    """Remove an empty table, unless it contains a comment, such as a commented-out server."""
    if not (parent[keys[-1]] or document.is_annotated(keys)):
        del parent[keys[-1]]


def _without_empty_values(value: object) -> object:
    if not isinstance(value, dict):
        return value
    pruned = {key: _without_empty_values(inner) for key, inner in value.items()}
    return {key: inner for key, inner in pruned.items() if inner not in ({}, [], None)}
