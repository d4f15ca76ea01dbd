"""Read the person's own proxy from their variables, and choose the destinations that use it."""

import ipaddress
import re
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes

from proxy.network.destination import BadDestination, Destination, normalise_host, split_port
from proxy.network.failures import Unreachable

HTTP_PORT = 80


@dataclass(frozen=True)
class UpstreamProxy:
    """An HTTP proxy of the person's, with the headers that log in to it."""

    address: Destination
    headers: tuple[tuple[bytes, bytes], ...] = field(default=(), repr=False)


def upstream_for(
    destination: Destination, variables: Mapping[str, str], *, is_tunnel: bool
) -> UpstreamProxy | None:
    """Return the proxy through which the person's own tools would reach `destination`, if any."""
    scheme = "https" if is_tunnel and destination.port != HTTP_PORT else "http"
    names = f"{scheme}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY"
    name = next(filter(variables.get, names), None)
    if not name or destination.is_loopback:
        return None
    exceptions = variables.get("no_proxy") or variables.get("NO_PROXY") or ""
    if any(_matches(entry, destination) for entry in re.findall(r"[^,\s]+", exceptions)):
        return None
    return _parse(name, variables[name])


def local_upstream_ports(variables: Mapping[str, str]) -> set[int]:
    """Return the ports of this machine's loopback at which the variables name a proxy."""
    ports = set()
    for name, value in variables.items():
        if name.lower() in ("http_proxy", "https_proxy", "all_proxy"):
            with suppress(Unreachable):
                address = _parse(name, value).address
                if address.is_loopback:
                    ports.add(address.port)
    return ports


def _matches(entry: str, destination: Destination) -> bool:
    """Match an entry of NO_PROXY: `*`, a range of addresses, or a domain with an optional port."""
    if entry == "*":
        return True
    try:
        return ipaddress.ip_address(destination.host) in ipaddress.ip_network(entry, strict=False)
    except ValueError:  # The destination or the entry is a name.
        pass
    try:
        host, port = split_port(entry)
        domain = normalise_host(host.lstrip("*."))
    except BadDestination:
        return False
    return port in (None, destination.port) and f".{destination.host}".endswith(f".{domain}")


def _parse(name: str, value: str) -> UpstreamProxy:
    """Parse `[http://][USER:PASSWORD@]HOST[:PORT]`. No error quotes it, as it has a password."""
    unusable = Unreachable(
        f"The proxy in the person's {name} cannot be used: it must be http://HOST:PORT."
    )
    scheme, has_scheme, rest = value.strip().partition("://")
    if has_scheme and scheme.lower() != "http":
        raise unusable
    login, _, place = (rest if has_scheme else scheme).rpartition("@")
    try:
        address = Destination.parse(place.partition("/")[0], HTTP_PORT)
    except BadDestination:
        raise unusable from None
    if not login:
        return UpstreamProxy(address)
    user, _, password = login.encode(errors="surrogateescape").partition(b":")
    token = b64encode(unquote_to_bytes(user) + b":" + unquote_to_bytes(password))
    return UpstreamProxy(address, ((b"Proxy-Authorization", b"Basic " + token),))
