"""`writegate install` and `writegate uninstall`."""

import os
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import click

from console.cli.common import warn
from console.cli.serve import WrappingCommand, given_flags, serve
from console.clients.catalog import Client, clients
from console.render.visible import visible
from proxy.errors import EXPECTED, Refusal
from proxy.hooks.clients import HOSTS
from proxy.hooks.hosts import INSTALLED_HOLD

if TYPE_CHECKING:
    from console.clients.documents import Document
    from console.clients.installing import Remedy, Setup
    from console.clients.servers import Server

F = TypeVar("F", bound=Callable[..., Any])

OPEN_WEBUI = ("ollama", "open-webui")
_REMEDIES = click.Choice[Any](["replace", "wrap", "keep"], case_sensitive=False)
_CLIENT_LIST = f"CLIENT is one of {', '.join(clients())}"


def place_options(command: F) -> F:
    config = click.option("--config", metavar="FILE", help="This file, in place of the usual one.")
    project = click.option("--project", is_flag=True, help="The config in this folder, not yours.")
    return project(config(command))


def _asking_options(command: F) -> F:
    yes = click.option("--yes", "-y", is_flag=True, help="Do not ask.")
    only = click.option("--print", "only_print", is_flag=True, help="Only print the diff.")
    return yes(only(command))


def config_paths(name: str, project: bool, config: str | None) -> tuple[str, str | None]:
    """The file for the client's servers, and the one for its hooks if it has them."""
    client = clients()[name]
    if project and config:
        raise click.UsageError("--project and --config each choose the file. Give one of them.")
    if project and not client.project_config:
        raise click.UsageError(f"{client.title} has no config for a project.")
    path = os.path.abspath(os.path.expanduser(config)) if config else client.config(project)
    return path, HOSTS[name].settings(path, project) if name in HOSTS else None


@click.command(cls=WrappingCommand, epilog=f"{_CLIENT_LIST}, or ollama for a recipe.")
@click.argument("name", metavar="CLIENT", type=click.Choice([*clients(), *OPEN_WEBUI]))
@click.argument("folders", metavar="DIR...", nargs=-1)
@_asking_options
@click.option("--hooks", is_flag=True, help="Also hold the agent's own write and edit tools.")
@click.option(
    "--ungated",
    type=_REMEDIES,
    help="What to do with another file server.  [default: ask; keep under --yes or --print]",
)
@place_options
def install(
    name: str,
    folders: tuple[str, ...],
    yes: bool,
    only_print: bool,
    hooks: bool,
    ungated: "Remedy | None",
    project: bool,
    config: str | None,
    **options: Any,
) -> None:
    """Add Writegate to a client's config.

    The agent can then reach each DIR. The flags from --read-only on are passed to `serve`, and
    without --hold it gets one that suits the client.
    """
    from console.cli.confirming import Edits
    from console.clients import findings, installing, recipe

    wrapped: list[str] = click.get_current_context().meta["command"]
    if hooks and name not in HOSTS:
        raise click.UsageError(f"Only {' and '.join(HOSTS)} have hooks.")
    hooks_alone = hooks and given_flags(options).keys() <= {"hold"}
    if not (folders or wrapped or hooks_alone):
        raise click.UsageError("Name at least one DIR that the agent may reach.")
    client = clients().get(name, recipe.OPEN_WEBUI)
    setup = _setup(client, folders, wrapped, options)
    for finding in findings.wide_roots(setup.folders, ""):
        warn(finding.text)
    if name in OPEN_WEBUI:
        click.echo(recipe.open_webui(setup))
        return
    (path, settings), edits = config_paths(name, project, config), Edits()
    if folders or wrapped:
        remedy = partial(_remedy, ungated or ("keep" if yes or only_print else None))
        edits.make(path, lambda old: installing.with_server(client, old, setup, remedy))
        _warn_of_entry(client, edits.now(path), setup.hold)
    if hooks and settings:
        hold = setup.hold if options["hold"] else INSTALLED_HOLD
        edits.make(settings, lambda old: installing.with_hooks(HOSTS[name], old, hold))
    if not edits.changed:
        click.echo(f"{client.title} already has this set-up. Nothing was changed.")
    elif edits.confirm_and_save(yes, only_print):
        click.echo(f"\n{client.title} is set up. {client.restart}, and run `writegate` to review.")
        if client.own_tools and not (hooks or _is_hooked(name, settings)):
            click.echo(f"Its own tools may still write without the gate. {client.own_tools}")
        place = ["--project"] * project + ["--config", path] * bool(config)
        click.echo(f"To check it: {visible(shlex.join(['writegate', 'doctor', name, *place]))}")


install.params += [flag for flag in serve.params if isinstance(flag, click.Option)]


@click.command(epilog=f"{_CLIENT_LIST}.")
@click.argument("name", metavar="CLIENT", type=click.Choice(list(clients())))
@_asking_options
@place_options
def uninstall(name: str, yes: bool, only_print: bool, project: bool, config: str | None) -> None:
    """Take Writegate and its hooks out of a client's config."""
    from console.cli.confirming import Edits
    from console.clients import installing

    client, (path, settings), edits = clients()[name], config_paths(name, project, config), Edits()
    edits.make(path, partial(installing.without_server, client))
    if settings:
        edits.make(settings, partial(installing.without_hooks, HOSTS[name]))
    for old, _ in edits.changed:
        edits.make(old.path, partial(installing.as_before, old))
    if not edits.changed:
        click.echo(f"Writegate is not in {visible(path)}. Nothing was changed.")
    elif edits.confirm_and_save(yes, only_print):
        click.echo(f"\nWritegate is out of {client.title}, from its next start.")


def _setup(
    client: Client, folders: tuple[str, ...], wrapped: list[str], options: dict[str, Any]
) -> "Setup":
    from console.clients.installing import Setup
    from proxy.disk.scope import real_folder

    flags = given_flags(options)
    if not wrapped and flags.keys() & {"hold_tool", "pass_tool"}:
        raise click.UsageError("--hold-tool and --pass-tool need a `-- COMMAND` to wrap.")
    if wrapped and "stage" in flags:
        raise click.UsageError("--stage cannot be used with a wrapped server.")
    roots = list(dict.fromkeys(map(real_folder, folders)))
    if wrapped and os.path.dirname(wrapped[0]):  # the client starts it from another folder
        wrapped = [os.path.abspath(wrapped[0]), *wrapped[1:]]
    for root in roots:
        if re.search(r"\$[{\w]", root):
            raise Refusal(f"Clients may take the $ in {root} for the start of a variable.")
    for word in (*roots, *wrapped):
        if any("\ud800" <= char <= "\udfff" for char in word):
            raise Refusal(f"{word} is not valid text, so a config cannot hold it.")
    return Setup(roots, options, flags.get("hold", client.hold), wrapped)


def _is_hooked(name: str, settings: str | None) -> bool:
    from console.clients.documents import Document

    with suppress(*EXPECTED):
        if settings:
            return any(HOSTS[name].installed(Document.read(settings).table(("hooks",))))
    return False


def _warn_of_entry(client: Client, config: "Document", hold: float) -> None:
    from console.clients.servers import NAME, Server, limit_of

    ours = Server(keys := (client.table, NAME), config.table(keys))
    if (limit := limit_of(client, ours.entry)) and hold >= limit:
        warn(f"{client.title} gives up on a call after {limit:g} s, before --hold runs out.")
    if not ours.enabled:
        warn(f'"{NAME}" is switched off, and stays so. Switch it on in {client.title}.')


def _remedy(chosen: "Remedy | None", server: "Server") -> "Remedy":
    from console.cli.confirming import asking

    problem = f'The file server "{server.name}" lets the agent write without the gate.'
    if not chosen:
        click.echo(f"{visible(problem)}\n  {visible(shlex.join(server.command))}")
        click.echo("  replace  take it out: the agent uses Writegate's tools")
        click.echo("  wrap     keep its tools, and hold their changes")
        with asking():
            chosen = click.prompt("What should become of it?", "replace", type=_REMEDIES)
    if chosen == "wrap" and not server.command:
        warn(f'"{server.name}" is not started by a command, so it cannot be wrapped.')
        chosen = "keep"
    if chosen == "wrap" and not server.folders:
        warn(
            f'"{server.name}" names no folder on this machine, so it gets each DIR. In a '
            "container, mount each at its own path."
        )
    if chosen == "keep":
        warn(f"{problem} Pass --ungated replace or --ungated wrap to close that way.")
    assert chosen
    return chosen
