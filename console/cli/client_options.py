"""Define the options with which `install`, `uninstall` and `doctor` choose a client's config."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from proxy.agents.registry import AGENTS, clients

if TYPE_CHECKING:
    from console.cli.confirm_config import ConfigEdits
    from console.setup.requirements import Installation

F = TypeVar("F", bound=Callable[..., Any])

CLIENT_LIST = f"CLIENT is one of {', '.join(clients())}"


def location_options(command: F) -> F:
    """Add --project and --config, which choose the config file."""
    config = click.option("--config", metavar="FILE", help="Use this file as the client's config.")
    project = click.option(
        "--project",
        is_flag=True,
        help="Use the client's config in this folder, not your personal one.",
    )
    return project(config(command))


def confirmation_options(command: F) -> F:
    """Add --yes and --print, which skip the confirmation prompt."""
    yes = click.option("--yes", "-y", is_flag=True, help="Do not ask.")
    only = click.option("--print", "only_print", is_flag=True, help="Only print the diff.")
    return yes(only(command))


def config_paths(name: str, project: bool, config: str | None) -> tuple[str, str | None]:
    """Return the path of the client's server config, and of its hooks file if it has hooks."""
    client = clients()[name]
    if project and config:
        raise click.UsageError("--project and --config each choose the file. Give one of them.")
    if project and not client.project_config:
        raise click.UsageError(f"{client.title} has no config for a project.")
    path = os.path.abspath(os.path.expanduser(config)) if config else client.config(project)
    return path, AGENTS[name].hooks_file(path, project) if name in AGENTS else None


def location_flags(project: bool, config: str | None) -> list[str]:
    """Return the flags that make another command choose the same config file."""
    flags = ["--project"] if project else []
    if config:
        flags += ["--config", config]
    return flags


def installation(
    name: str, path: str, project: bool, edits: "ConfigEdits"
) -> "Installation | None":
    """Return Writegate's set-up in the client, with `edits`, or None if the client has no hooks."""
    from console.setup.requirements import Installation

    agent = AGENTS.get(name)
    return Installation(agent, clients()[name], path, project, edits.now) if agent else None
