"""Define the patterns that name hosts, the person's answers about hosts, and a task's traffic."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple

from proxy.network.destination import (
    LOCALHOST,
    BadDestination,
    Destination,
    is_address,
    normalise_host,
    split_port,
)

# An answer holds for one task, for every task of one project, or everywhere.
AnswerScope = Literal["task", "project", "everywhere"]


class HostPattern(NamedTuple):
    """A name, an address, or `*.` before a name, and a port. Port 0 stands for any port."""

    host: str
    port: int = 0

    @classmethod
    def parse(cls, text: str) -> "HostPattern":
        """Parse a pattern as the person writes it. Raise `ValueError` with the cause."""
        if "/" in text:
            raise ValueError("give only HOST or HOST:PORT, with no scheme and no path")
        try:
            host, port = split_port(text.strip())
            wildcard = "*." if host.startswith("*.") else ""
            if "*" in (host := host.removeprefix(wildcard)):
                raise ValueError("* can only come first, as in *.example.com")
            host = normalise_host(host)
        except BadDestination as error:
            raise ValueError(str(error).removesuffix(".")) from None
        if wildcard and is_address(host):
            raise ValueError("* goes before a name, not an address")
        named = Destination(wildcard + host, port or 0)
        if named.host.endswith(f".{LOCALHOST}"):
            raise ValueError("a name below localhost is never reached. Use localhost:PORT")
        if named.is_loopback and not port:
            raise ValueError("name the service's port, as in localhost:5432")
        return cls(LOCALHOST if named.is_localhost else named.host, named.port)

    @classmethod
    def of(cls, destination: Destination) -> "HostPattern":
        """Return what one question covers: a whole host, but only one port of this machine."""
        if destination.is_localhost:
            return cls(LOCALHOST, destination.port)
        return cls(destination.host, destination.port if destination.is_loopback else 0)

    def matches(self, destination: Destination) -> bool:
        if self.port not in (0, destination.port):
            return False
        if self.host.startswith("*."):
            return destination.host.endswith(self.host[1:])
        return destination.is_localhost if self.is_local else destination.host == self.host

    @property
    def is_local(self) -> bool:
        """Return True if the pattern names a service on the person's localhost."""
        return self.host == LOCALHOST

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}" if self.port else host


@dataclass(frozen=True, kw_only=True)
class HostAnswer:
    """The person's remembered answer about a host. With no task or project, it holds everywhere."""

    pattern: str
    allowed: bool
    task: int = 0
    project: str = ""
    reason: str = ""  # The agent is told this reason for a refusal.
    time: float = 0

    @property
    def scope(self) -> AnswerScope:
        if self.task:
            return "task"
        return "project" if self.project else "everywhere"


class RefusalCause(StrEnum):
    """Why a host was last refused. The values are stored, and printed in JSON."""

    UNANSWERED = "unanswered"  # The person was asked, and gave no answer in time.
    PERSON = "refused"  # The person refused the host.
    TELEMETRY = "telemetry"
    OTHER = "other"  # For example, the name leads to this machine.


class HostTraffic(NamedTuple):
    """What a task's commands did with one host. `host` is spelled as a `HostPattern`."""

    host: str
    connections: int = 0
    sent: int = 0  # This is a number of bytes.
    refusals: int = 0
    cause: RefusalCause | None = None
