"""Define `writegate uninstall`, which removes Writegate's server and hooks from a client."""

from functools import partial

import click

from console.cli.client_options import (
    CLIENT_LIST,
    config_paths,
    confirmation_options,
    installation,
    location_options,
)
from console.cli.values import NameChoice
from console.text.escape import visible
from proxy.agents.registry import AGENTS, clients


@click.command(epilog=f"{CLIENT_LIST}.")
@click.argument("name", metavar="CLIENT", type=NameChoice(clients()))
@confirmation_options
@location_options
def uninstall(name: str, yes: bool, only_print: bool, project: bool, config: str | None) -> None:
    """Take Writegate and its hooks out of a client's config."""
    from console.cli.confirm_config import ConfigEdits
    from console.setup import hook_entries, installer, requirements
    from console.setup.servers import NAME

    client = clients()[name]
    path, settings = config_paths(name, project, config)
    edits = ConfigEdits()
    if installed := installation(name, path, project, edits):
        removed_servers = [
            server for server in installed.servers() if server.name == NAME or not server.wrapped
        ]
        server_settings = [
            need for server in removed_servers for need in installed.server_requirements(server)
        ]
        for need in server_settings + installed.hook_settings_to_remove():
            edits.make(need.path, partial(requirements.without_setting, need))
    edits.make(path, partial(installer.without_server, client))
    if settings:
        edits.make(settings, partial(hook_entries.without_hooks, AGENTS[name]))
    for old, _ in edits.changed:
        edits.make(old.path, partial(installer.prefer_backup, old))
    if not edits.changed:
        click.echo(f"Writegate is not in {visible(path)}. Nothing was changed.")
    elif edits.confirm_and_save(yes, only_print):
        click.echo(f"\nWritegate is out of {client.title}, from its next start.")
