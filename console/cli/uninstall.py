"""Define `writegate uninstall`, which removes Writegate's server and hooks from a client."""

from functools import partial

import click

from console.cli.client_options import (
    CLIENT_LIST,
    asking_options,
    config_paths,
    installation,
    place_options,
)
from console.cli.values import Name
from console.text.escape import visible
from proxy.agents.registry import AGENTS, clients


@click.command(epilog=f"{CLIENT_LIST}.")
@click.argument("name", metavar="CLIENT", type=Name(clients()))
@asking_options
@place_options
def uninstall(name: str, yes: bool, only_print: bool, project: bool, config: str | None) -> None:
    """Take Writegate and its hooks out of a client's config."""
    from console.cli.confirm_config import Edits
    from console.setup import hook_entries, installer, requirements
    from console.setup.servers import NAME

    client = clients()[name]
    path, settings = config_paths(name, project, config)
    edits = Edits()
    if installed := installation(name, path, project, edits):
        removed_servers = [
            server for server in installed.servers() if server.name == NAME or not server.wrapped
        ]
        server_settings = [
            need for server in removed_servers for need in installed.of_server(server)
        ]
        for need in server_settings + installed.left_by_hooks():
            edits.make(need.path, partial(requirements.taken_back, need))
    edits.make(path, partial(installer.without_server, client))
    if settings:
        edits.make(settings, partial(hook_entries.without_hooks, AGENTS[name]))
    for old, _ in edits.changed:
        edits.make(old.path, partial(installer.as_before, old))
    if not edits.changed:
        click.echo(f"Writegate is not in {visible(path)}. Nothing was changed.")
    elif edits.confirm_and_save(yes, only_print):
        click.echo(f"\nWritegate is out of {client.title}, from its next start.")
