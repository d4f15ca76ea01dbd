"""Define the options that open something to a sandboxed command, for `start`, `run` and `try`."""

import functools
import os
from collections.abc import Callable
from typing import Any

import click

from proxy.change.access import Access, NetworkMode, check_variable_name
from proxy.change.hosts import HostPattern
from proxy.util.errors import Refusal

_OPTIONS = (
    click.option(
        "--write",
        metavar="PATH",
        multiple=True,
        help="Let it write to this place outside the project, such as a package cache.",
    ),
    click.option("--read", metavar="PATH", multiple=True, help="Let it read this hidden path."),
    click.option(
        "--env",
        metavar="NAME",
        multiple=True,
        type=check_variable_name,
        help="Pass this variable on, even if it looks like a credential.",
    ),
    click.option(
        "--allow-host",
        "hosts",
        metavar="HOST[:PORT]",
        multiple=True,
        type=lambda text: str(HostPattern.parse(text)),
        help="Let it reach this host without asking, such as *.example.com or localhost:5432.",
    ),
    click.option(
        "--open-network",
        is_flag=True,
        help="Give it your whole network, with no questions about hosts.",
    ),
    click.option("--no-network", is_flag=True, help="Cut it off from the network."),
)


def access_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add `opening_options`, and `--agent` for a command line that wraps a known agent."""

    @functools.wraps(command)
    def with_agent(*arguments: Any, access: Access, agent: str | None, **others: Any) -> None:
        named = Access(agent="" if agent is None else _agent_name(agent))
        command(*arguments, access=access | named, **others)

    option = click.option(
        "--agent", metavar="NAME", help="The agent that the command wraps, if any."
    )
    return opening_options(option(with_agent))


def opening_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command, whose function receives them all as `access: Access`."""

    @functools.wraps(command)
    def with_access(
        *arguments: Any,
        write: tuple[str, ...],
        read: tuple[str, ...],
        env: tuple[str, ...],
        hosts: tuple[str, ...],
        open_network: bool,
        no_network: bool,
        **others: Any,
    ) -> None:
        access = Access(
            write=tuple(_absolute(path, "writing") for path in write),
            read=tuple(_absolute(path, "reading") for path in read),
            env=env,
            hosts=hosts,
            network=_network_mode(bool(hosts), open_network, no_network),
        )
        command(*arguments, access=access, **others)

    for option in reversed(_OPTIONS):
        with_access = option(with_access)
    return with_access


def _network_mode(has_hosts: bool, is_open: bool, is_cut_off: bool) -> NetworkMode | None:
    if has_hosts + is_open + is_cut_off > 1:
        raise click.UsageError("Give only one of --allow-host, --open-network and --no-network.")
    if is_open:
        return "open"
    if is_cut_off:
        return "none"
    return "ask" if has_hosts else None


def _agent_name(name: str) -> str:
    from proxy.agents.commands import agent_named

    return agent_named(name).name


def _absolute(path: str, purpose: str) -> str:
    if not path:  # An unset shell variable must not stand for the current folder.
        raise Refusal(f"An empty path cannot be opened for {purpose}.")
    return os.path.abspath(os.path.expanduser(path))
