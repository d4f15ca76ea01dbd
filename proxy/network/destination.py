"""Parse a host and a port into one spelling, so that what is judged is what is dialled."""

import ipaddress
import re
from dataclasses import dataclass

from proxy.util.errors import Refusal

LOCALHOST = "localhost"

_MAX_NAME_LENGTH = 253
_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
# A resolver reads a name that ends in a number as an address: 0x7f.1 and 2130706433 are 127.0.0.1.
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_HOST_AND_PORT = re.compile(r"(\[[^\]]*:[^\]]*\]|[^:\[\]]*)(?::([^:]*))?")


class BadDestination(Refusal):
    """The text is not a host, or not a port."""


@dataclass(frozen=True, order=True)
class Destination:
    """Where a connection leads. `host` is spelled as `normalise_host` returns it."""

    host: str
    port: int

    @classmethod
    def parse(cls, text: str, default_port: int | None = None) -> "Destination":
        """Parse `HOST:PORT` or `[IPV6]:PORT`. The port may be missing if there is a default."""
        host, port = split_port(text)
        if not (port := port or default_port):
            raise BadDestination(f"{_quote(text)} has no port.")
        return cls(normalise_host(host), port)

    @property
    def is_localhost(self) -> bool:
        """Whether the host is `localhost`, or an address that a client uses to mean the same."""
        return self.host in (LOCALHOST, "127.0.0.1", "::1", "0.0.0.0", "::")

    @property
    def is_loopback(self) -> bool:
        """Whether the host is `localhost` or any other loopback address, such as 127.0.0.2."""
        return self.is_localhost or (self.host.startswith("127.") and is_address(self.host))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def split_port(text: str) -> tuple[str, int | None]:
    """Split `HOST[:PORT]`. The host is returned as it was written, and is not checked."""
    if not (match := _HOST_AND_PORT.fullmatch(text)):
        raise BadDestination(
            f"{_quote(text)} is not HOST or HOST:PORT. An IPv6 address goes in square brackets."
        )
    host, port = match.groups()
    if port is None:
        return host, None
    if not (re.fullmatch(r"[0-9]{1,5}", port) and 0 < int(port) < 65536):
        raise BadDestination(f"{_quote(port)} is not a port from 1 to 65535.")
    return host, int(port)


def normalise_host(text: str) -> str:
    """Return a name in lower case without a final dot, or an address in its shortest form.

    An IPv6 address loses its brackets, and one that maps an IPv4 address becomes that address.
    """
    if not text.isascii():
        raise BadDestination(f"{_quote(text)} is not ASCII. Write the name in its xn-- form.")
    if ":" in text:
        return _normalise_ipv6(text)
    name = text.lower().removesuffix(".")
    if len(name) > _MAX_NAME_LENGTH or not _NAME.fullmatch(name):
        raise BadDestination(f"{_quote(text)} is not a host name.")
    if _NUMBER.fullmatch(name.rpartition(".")[2]) and not is_address(name):
        raise BadDestination(f"{_quote(text)} is not an address of four plain decimal numbers.")
    return name


def is_address(host: str) -> bool:
    """Return True if a normalised host is an IP address, and False if it is a name."""
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _normalise_ipv6(text: str) -> str:
    bare = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    try:
        address = ipaddress.IPv6Address(bare)
    except ValueError:
        raise BadDestination(f"{_quote(text)} is not an IPv6 address.") from None
    if address.scope_id:
        raise BadDestination(f"{_quote(text)} names a network interface, which is not supported.")
    return str(address.ipv4_mapped or address)


def _quote(text: str) -> str:
    return ascii(text if len(text) <= 80 else text[:80] + "...")
