"""Define what a sandboxed command may reach, beyond what every command may."""

from dataclasses import dataclass, replace
from typing import Literal

# "ask" gives the command one way out, the proxy, which asks about each new host. "open" shares
# this machine's network, and "none" leaves the command only a loopback of its own.
NetworkMode = Literal["ask", "open", "none"]


@dataclass(frozen=True, kw_only=True)
class Access:
    """What the person has opened for a command, in flags, in the config or by an answer."""

    write: tuple[str, ...] = ()
    """Absolute paths outside the project where the command's writes are real."""
    read: tuple[str, ...] = ()
    """Absolute paths that the command can read, although they are hidden by default."""
    env: tuple[str, ...] = ()
    """The names of variables that are passed on, although they look like credentials."""
    hosts: tuple[str, ...] = ()
    """The patterns of the hosts that the command reaches without a question."""
    network: NetworkMode | None = None
    """The network's mode, or None if the person chose none. The default is "ask"."""
    agent: str = ""
    """The name of the known agent whose login, keys and hosts the command gets, if any."""
    agent_table: str = ""
    """The name of the config's `[agent.NAME]` table whose hosts and variables it gets, if any."""

    def __or__(self, later: "Access") -> "Access":
        """Return what either opens. Where only one value can hold, that of `later` wins."""
        return Access(
            write=_joined(self.write, later.write),
            read=_joined(self.read, later.read),
            env=_joined(self.env, later.env),
            hosts=_joined(self.hosts, later.hosts),
            network=later.network or self.network,
            agent=later.agent or self.agent,
            agent_table=later.agent_table or self.agent_table,
        )

    def with_agent_of(self, other: "Access") -> "Access":
        """Return this access with the agent of `other`, which may have none."""
        return replace(self, agent=other.agent, agent_table=other.agent_table)


def check_variable_name(name: str) -> str:
    """Return `name`, or raise `ValueError` if it cannot name a variable. No value is repeated."""
    if not name or "=" in name or "\0" in name:
        raise ValueError("give only a variable's name, without a value")
    return name


def _joined(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(first + second))
