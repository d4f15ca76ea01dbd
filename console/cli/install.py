"""Define `writegate install`, which adds Writegate's server and hooks to a client's config."""

import os
import re
import shlex
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from console.cli.client_options import (
    CLIENT_LIST,
    config_paths,
    confirmation_options,
    installation,
    location_flags,
    location_options,
)
from console.cli.serve import WrappingCommand, given_flags, serve, with_model_reply_limit
from console.cli.values import NameChoice
from console.text.escape import visible
from console.text.warnings import warn
from proxy.agents.client_config import ClientSpec
from proxy.agents.registry import AGENTS, clients
from proxy.agents.spec import INSTALLED_HOLD
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.util.units import count

if TYPE_CHECKING:
    from console.cli.confirm_config import ConfigEdits
    from console.setup.config_file import ClientConfigFile
    from console.setup.installer import ServeCommand, UngatedAction
    from console.setup.requirements import Installation
    from console.setup.servers import ConfiguredServer


OPEN_WEBUI = ("ollama", "open-webui")
_REMEDIES: click.Choice[Any] = NameChoice(["replace", "wrap", "keep"])


class _ClientOrFolder(NameChoice):
    """A click parameter type that accepts a client's name or an existing folder."""

    def __init__(self) -> None:
        super().__init__([*clients(), *OPEN_WEBUI])

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return str(value) if os.path.isdir(value) else super().convert(value, param, ctx)


@click.command(cls=WrappingCommand, epilog=f"{CLIENT_LIST}, or ollama for a recipe.")
@click.argument("name", metavar="[CLIENT]", required=False, type=_ClientOrFolder())
@click.argument("folders", metavar="[DIR...]", nargs=-1)
@confirmation_options
@click.option(
    "--hooks", is_flag=True, help="Also hold its own write tools, and record its commands."
)
@click.option(
    "--ungated",
    type=_REMEDIES,
    help="What to do with another file server.  [default: ask; keep under --yes or --print]",
)
@location_options
def install(name: str | None, folders: tuple[str, ...], **options: Any) -> None:
    """Add Writegate to a client's config.

    The agent can then reach each DIR. With no CLIENT, each one on this machine is offered. The
    flags of `serve` are passed on to it, and without --hold it gets one that suits the client.
    """
    if name in (*clients(), *OPEN_WEBUI):
        _install(str(name), folders, **options)
    else:
        _offer_each_client((name, *folders) if name else (), options)


def _offer_each_client(folders: tuple[str, ...], options: dict[str, Any]) -> None:
    """Offer to set up each client on this machine. A failure with one does not stop the others."""
    from console.cli.confirm_config import Declined, refuse_on_abort

    if options["config"]:
        raise click.UsageError("Name the CLIENT that reads this file.")
    found = {n: c for n, c in clients().items() if c.is_installed_here}
    found = {n: c for n, c in found.items() if c.project_config or not options["project"]}
    if not found:
        raise Refusal(f"No client was found on this machine. Name one. {CLIENT_LIST}.")
    folders = folders or (os.getcwd(),)
    failed = False
    click.echo(f"Found {', '.join(client.title for client in found.values())}.")
    for name, client in found.items():
        folder_list = visible(", ".join(map(os.path.abspath, folders)))
        with_hooks = ", with hooks" if name in AGENTS else ""
        question = f"Set up {client.title} for {folder_list}{with_hooks}?"
        click.echo()
        with refuse_on_abort():
            if not (options["yes"] or options["only_print"] or click.confirm(question, True)):
                continue
        options["hooks"] = name in AGENTS
        try:
            _install(name, folders, **options)
        except EXPECTED as error:
            warn(f"{client.title}: {explain(error)}")
            if not isinstance(error, Declined):
                failed = True
    if failed:
        raise SystemExit(1)


def _install(
    name: str,
    folders: tuple[str, ...],
    yes: bool,
    only_print: bool,
    hooks: bool,
    ungated: "UngatedAction | None",
    project: bool,
    config: str | None,
    **options: Any,
) -> None:
    from console.cli.confirm_config import ConfigEdits
    from console.setup import hook_entries, installer, ollama, static_checks
    from console.setup.read_denials import read_denials

    wrapped: list[str] = click.get_current_context().meta["command"]
    if hooks and name not in AGENTS:
        raise click.UsageError(f"Only these have hooks: {', '.join(AGENTS)}.")
    hooks_alone = hooks and given_flags(options).keys() <= {"hold"}
    if not (folders or wrapped or hooks_alone):
        raise click.UsageError("Name at least one DIR that the agent may reach.")
    client = clients().get(name, ollama.OPEN_WEBUI)
    setup = _build_setup(client, folders, wrapped, options)
    for finding in static_checks.wide_roots(setup.folders, ""):
        warn(finding.text)
    if name in OPEN_WEBUI:
        click.echo(ollama.open_webui(setup))
        return
    path, settings = config_paths(name, project, config)
    edits = ConfigEdits()
    if (folders or wrapped) and (denied := read_denials(name, path, setup.folders)):
        warn(f"{client.title} denies reading {count(len(denied), 'path')}, and so will Writegate.")
        denied = list(dict.fromkeys([*setup.flags["deny_read"], *denied]))
        setup = replace(setup, flags={**setup.flags, "deny_read": tuple(denied)})
    if folders or wrapped:
        remedy = partial(_choose_remedy, ungated or ("keep" if yes or only_print else None))
        edits.make(path, lambda old: installer.with_server(client, old, setup, remedy))
        _warn_about_entry(client, edits.now(path), setup.hold)
    if hooks and settings:
        hold = setup.hold if options["hold"] else INSTALLED_HOLD
        edits.make(settings, lambda old: hook_entries.with_hooks(AGENTS[name], old, hold))
    place = location_flags(project, path if config else None)
    if installed := installation(name, path, project, edits):
        _add_required_settings(installed, edits, server=bool(folders or wrapped), hooks=hooks)
        started_in = [os.getcwd()] if project or not setup.folders else setup.folders
        for finding in installed.findings(
            started_in, shlex.join(["writegate", "install", name, *place])
        ):
            warn(f"{finding.text} {finding.fix}")
    if not edits.changed:
        click.echo(f"{client.title} already has this set-up. Nothing was changed.")
    elif edits.confirm_and_save(yes, only_print):
        click.echo(f"\n{client.title} is set up. {client.restart}, and run `writegate` to review.")
        if client.own_tools and not (installed and installed.is_hooked):
            click.echo(f"Its own tools may still write without the gate. {client.own_tools}")
        click.echo(f"To check it: {visible(shlex.join(['writegate', 'doctor', name, *place]))}")


install.params += [flag for flag in serve.params if isinstance(flag, click.Option)]


def _build_setup(
    client: ClientSpec, folders: tuple[str, ...], wrapped: list[str], options: dict[str, Any]
) -> "ServeCommand":
    """Check the folders and flags, and return the `serve` command line to put in the config."""
    from console.setup.installer import ServeCommand
    from proxy.disk.scope import real_folder

    flags = given_flags(options)
    if not wrapped and flags.keys() & {"hold_tool", "pass_tool"}:
        raise click.UsageError("--hold-tool and --pass-tool need a `-- COMMAND` to wrap.")
    if wrapped and "stage" in flags:
        raise click.UsageError("--stage cannot be used with a wrapped server.")
    if wrapped and flags.get("max_reply"):
        raise click.UsageError("--max-reply cannot be used with a wrapped server.")
    roots = list(dict.fromkeys(map(real_folder, folders)))
    # The client starts the command from another folder, so a relative path would fail.
    if wrapped and os.path.dirname(wrapped[0]):
        wrapped = [os.path.abspath(wrapped[0]), *wrapped[1:]]
    for root in roots:
        if re.search(r"\$[{\w]", root):
            raise Refusal(f"Clients may take the $ in {root} for the start of a variable.")
    for word in (*roots, *wrapped):
        if any("\ud800" <= char <= "\udfff" for char in word):
            raise Refusal(f"{word} is not valid text, so a config cannot hold it.")
    options = options if wrapped else with_model_reply_limit(options)
    return ServeCommand(roots, options, flags.get("hold", client.hold), wrapped)


def _add_required_settings(
    installed: "Installation", edits: "ConfigEdits", *, server: bool, hooks: bool
) -> None:
    """Add to `edits` the other client settings that Writegate's server and hooks require."""
    from console.setup import requirements
    from console.setup.servers import NAME

    wanted = installed.hook_requirements() if hooks else []
    for entry in (one for one in installed.servers() if server and one.name == NAME):
        wanted += installed.server_requirements(entry)
        for need in installed.agent.server_needs(installed.place, NAME):
            # The entry now wraps another server, so the client's own permission prompt returns.
            if need not in wanted:
                edits.make(need.path, partial(requirements.without_setting, need))
    for need in wanted:
        edits.make(need.path, partial(requirements.with_setting, need))


def _warn_about_entry(client: ClientSpec, config: "ClientConfigFile", hold: float) -> None:
    """Warn if Writegate's server entry is disabled, or if the client times out before the hold."""
    from console.setup.servers import NAME, ConfiguredServer, call_timeout

    keys = (client.table, NAME)
    server = ConfiguredServer(keys, config.table(keys))
    if (limit := call_timeout(client, server.entry)) and hold >= limit:
        warn(f"{client.title} gives up on a call after {limit:g} s, before --hold runs out.")
    if not server.enabled:
        warn(f'"{NAME}" is switched off, and stays so. Switch it on in {client.title}.')


def _choose_remedy(chosen: "UngatedAction | None", server: "ConfiguredServer") -> "UngatedAction":
    """Return what to do with a file server that bypasses the gate. Ask if `chosen` is None."""
    from console.cli.confirm_config import refuse_on_abort

    problem = f'The file server "{server.name}" lets the agent write without the gate.'
    if not chosen:
        click.echo(f"{visible(problem)}\n  {visible(shlex.join(server.command))}")
        click.echo("  replace  take it out: the agent uses Writegate's tools")
        click.echo("  wrap     keep its tools, and hold their changes")
        with refuse_on_abort():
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
