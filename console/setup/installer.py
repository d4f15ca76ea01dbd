"""Adding Writegate's server to a client's config, and removing it. Nothing here writes."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from console.setup.config_file import ClientConfigFile, Data, is_all_ours, make_table
from console.setup.jsonc import Keys
from console.setup.servers import NAME, ConfiguredServer, gated_entry, servers_in
from proxy.agents.client_config import ClientSpec
from proxy.util.errors import Refusal

Remedy = Literal["replace", "wrap", "keep"]


@dataclass(frozen=True)
class Setup:
    """The `serve` command line that the person asked for."""

    folders: Sequence[str]
    flags: Mapping[str, Any]  # as they were typed
    hold: float
    wrapped: Sequence[str] = ()

    def arguments(self) -> list[str]:
        return [*self.folders, *self._flags(), *(["--", *self.wrapped] if self.wrapped else [])]

    def around(self, server: ConfiguredServer) -> "Setup":
        """For wrapping another server, which has its own tools and reads the disk itself."""
        flags = {**self.flags, "stage": None, "dialect": None, "max_reply": None}
        return Setup(server.folders or self.folders, flags, self.hold, server.words)

    def _flags(self) -> Iterator[str]:
        """Sorted, so that typing them in another order changes nothing."""
        for name, given in sorted({**self.flags, "hold": f"{self.hold:g}"}.items()):
            for value in given if isinstance(given, tuple) else [given] if given else []:
                yield "--" + name.replace("_", "-")
                yield from [] if value is True else [value]


def with_server(
    client: ClientSpec,
    document: ClientConfigFile,
    setup: Setup,
    remedy_for: Callable[[ConfiguredServer], Remedy],
) -> ClientConfigFile:
    data, keys = document.data(), (client.table, NAME)
    ours = ConfiguredServer(keys, client.fields | document.table(keys))
    make_table(data, keys[:1])[NAME] = gated_entry(client, ours, setup.arguments(), setup.hold)
    for server in servers_in(client, document):
        remedy = remedy_for(server) if server.is_ungated else "keep"
        table = make_table(data, server.keys[:-1])
        if remedy == "replace":
            del table[server.name]
        elif remedy == "wrap":
            arguments = setup.around(server).arguments()
            table[server.name] = gated_entry(client, server, arguments, setup.hold)
        elif server.wrapped and server.name != NAME and _has_moved(server.command[0]):
            table[server.name] = gated_entry(client, server, server.serve_arguments or [], 0)
    return document.holding(data)


def without_server(client: ClientSpec, document: ClientConfigFile) -> ClientConfigFile:
    """A server that was wrapped gets its own command back."""
    data = document.data()
    for server in servers_in(client, document):
        table = make_table(data, server.keys[:-1])
        if server.wrapped and server.name != NAME:
            table[server.name] = server.starting(server.wrapped, None)
        elif server.is_ours:
            del table[server.name]
    if document.table((client.table,)):
        drop_if_bare(document, data, (client.table,))
    return document.holding(data)


def as_before(present: ClientConfigFile, cleaned: ClientConfigFile) -> ClientConfigFile:
    """The backup, if it is the same as `cleaned` but for empty tables and the file has not been
    touched since. Only the backup knows whether those tables were there."""
    with suppress(Refusal):
        if is_all_ours(cleaned.path) and not (cleaned.content and cleaned.data()):
            return ClientConfigFile(cleaned.path)
        backup = present.last_backup()
        same = backup and _pruned(backup.data()) == _pruned(cleaned.data())
        if backup and same and backup.holding(present.data()) == present:
            return backup
    return cleaned


def _has_moved(program: str) -> bool:
    return os.path.isabs(program) and not os.path.exists(program)


def drop_if_bare(document: ClientConfigFile, parent: Data, keys: Keys) -> None:
    """Remove an empty table, unless it holds a comment, such as a server that is not in use."""
    if not (parent[keys[-1]] or document.is_annotated(keys)):
        del parent[keys[-1]]


def _pruned(value: object) -> object:
    if not isinstance(value, dict):
        return value
    pruned = {key: _pruned(inner) for key, inner in value.items()}
    return {key: inner for key, inner in pruned.items() if inner not in ({}, [], None)}
