"""Connect to a destination from outside the sandbox, at the very address that was checked."""

import socket
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import chain, zip_longest

assert sys.platform == "linux"

from proxy.network.addresses import special_kind
from proxy.network.destination import Destination, is_address
from proxy.network.failures import Forbidden, Unreachable
from proxy.network.relay import prepare
from proxy.util.errors import explain

# An address that does not answer is given up early while there is another to try.
_SECONDS_FOR_LAST_ADDRESS, _SECONDS_FOR_OTHERS = 30, 3


def dial(destination: Destination) -> socket.socket:
    """Connect to a destination that was allowed. A name is looked up once, and then checked."""
    if destination.is_localhost:
        addresses = ["127.0.0.1", "::1"]
    elif is_address(destination.host):
        addresses = [destination.host]
    else:
        addresses = look_up(destination.host)
        check_addresses(destination.host, addresses)
    return connect(addresses, destination.port, str(destination))


def look_up(name: str) -> list[str]:
    """Return a name's addresses, with IPv6 and IPv4 in turn in case one of them is broken."""
    try:
        found = socket.getaddrinfo(name.encode(), None, type=socket.SOCK_STREAM)
    except OSError as error:
        raise Unreachable(f"{name} was not found: {explain(error)}.") from None
    by_family: dict[int, list[str]] = {}
    for family, _, _, _, address in found:
        by_family.setdefault(family, []).append(str(address[0]))
    return list(filter(None, chain.from_iterable(zip_longest(*by_family.values()))))


def check_addresses(name: str, addresses: Sequence[str]) -> None:
    """Raise `Forbidden` if any address of a name is special, such as a loopback address."""
    for address in addresses:
        if kind := special_kind(address):
            raise Forbidden(f"{name} leads to {address}, which is {kind}.")


def connect(addresses: Sequence[str], port: int, label: str) -> socket.socket:
    """Connect to the first address that answers. `label` names the peer in an error."""
    errors = []
    for position, address in enumerate(addresses, 1):
        is_last = position == len(addresses)
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        try:
            with ExitStack() as opened:
                connection = opened.enter_context(socket.socket(family))
                connection.settimeout(_SECONDS_FOR_LAST_ADDRESS if is_last else _SECONDS_FOR_OTHERS)
                connection.connect((address, port))
                prepare(connection)
                opened.pop_all()
                return connection
        except OSError as error:
            errors.append(error)
    raise Unreachable(f"Could not connect to {label}: {explain(errors[0])}.")
