"""Parse and match the patterns that name hosts, such as `*.example.com` or `localhost:5432`."""

import ipaddress
import re
from typing import NamedTuple

LOCALHOST = "localhost"
WEB_PORTS = (80, 443)
_LONGEST_NAME = 253
_LABEL = re.compile(r"[a-z0-9_-]{1,63}")
_HOST_AND_PORT = re.compile(r"(?:\[([^\]]*)\]|([^:\[\]]*))(?::([^:]*))?")


class HostPattern(NamedTuple):
    """A name, an address or `*.` before a name, with a port. Port 0 stands for 80 and 443."""

    host: str
    port: int = 0

    @classmethod
    def parse(cls, text: str) -> "HostPattern":
        """Return the pattern that the person wrote. Raise `ValueError` with the cause if bad."""
        try:
            return cls._parse(text.strip())
        except ValueError as cause:
            raise ValueError(f"{text[:_LONGEST_NAME]!r} is not HOST[:PORT]: {cause}") from None

    @classmethod
    def of(cls, host: str, port: int) -> "HostPattern":
        """Return the pattern that one question about a connection to `host` and `port` covers."""
        host = _canonical(host)
        return cls(host, 0 if port in WEB_PORTS and host != LOCALHOST else port)

    def matches(self, host: str, port: int) -> bool:
        if port not in ((self.port,) if self.port else WEB_PORTS):
            return False
        host = _canonical(host)
        if self.host.startswith("*."):
            return host.endswith(self.host[1:]) and not _address(host)
        return host == self.host

    @property
    def is_local(self) -> bool:
        """Return True if the pattern names a service on this machine's loopback."""
        return self.host == LOCALHOST

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}" if self.port else host

    @classmethod
    def _parse(cls, text: str) -> "HostPattern":
        if "/" in text:
            raise ValueError("leave out the scheme and the path")
        if _address(text):  # An IPv6 address needs brackets only before a port.
            host, port = text, None
        elif found := _HOST_AND_PORT.fullmatch(text):
            host, port = found[1] or found[2] or "", found[3]
        else:
            raise ValueError("put an IPv6 address in [ ]")
        if port is not None and not (re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 65536):
            raise ValueError("a port is a number from 1 to 65535")
        host = _canonical(host if _address(host) else _checked_name(host))
        if host == LOCALHOST and port is None:
            raise ValueError("name the service's port, as in localhost:5432")
        return cls(host, int(port or 0))


def _checked_name(name: str) -> str:
    """Return a name in ASCII, with its leading `*.` if it has one."""
    wildcard = "*." if name.startswith("*.") else ""
    name = name.removeprefix(wildcard).removesuffix(".")
    if "*" in name:
        raise ValueError("* can only come first, as in *.example.com")
    if not name.isascii() and len(name) <= _LONGEST_NAME:
        name = name.encode("idna").decode()  # A failure raises a kind of `ValueError`.
    if len(name) > _LONGEST_NAME or not all(map(_LABEL.fullmatch, name.lower().split("."))):
        raise ValueError("a name has only letters, digits, - and _, between dots")
    return wildcard + name


def _canonical(host: str) -> str:
    """Return the one spelling of a host. The usual loopback addresses are `localhost`."""
    host = _address(host.strip("[]")) or host.lower().removesuffix(".")
    return LOCALHOST if host in ("127.0.0.1", "::1") else host


def _address(text: str) -> str:
    """Return the usual spelling of an IP address, or "" if `text` is not one."""
    try:
        return "" if "%" in text else str(ipaddress.ip_address(text))
    except ValueError:
        return ""
