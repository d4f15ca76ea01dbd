"""Judge a destination, and connect to it: inside, directly, or through the person's own proxy."""

import select
import socket
import sys
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import h11

assert sys.platform == "linux"

from proxy.network import dialling
from proxy.network.destination import LOCALHOST, Destination
from proxy.network.failures import Forbidden, Unreachable
from proxy.network.inside import InsideNetwork
from proxy.network.messages import HttpPeer, upstream_refusal
from proxy.network.private import PROXY_PORT, PrivateNetwork
from proxy.network.upstream import UpstreamProxy, upstream_for
from proxy.util.errors import EXPECTED, explain

# A client that stops sending during a longer wait than this has given up. Some clients stop at
# once, and still read the response.
NOTICEABLE_WAIT_SECONDS = 0.5

_UPSTREAM_SECONDS = 60


@dataclass(frozen=True)
class HostRoute:
    """The way to a destination that may be reached."""

    destination: Destination
    upstream: UpstreamProxy | None = None
    inside_address: str | None = None
    """If the destination is a port of the sandbox's own loopback, the address that it has."""


@dataclass(frozen=True)
class Router:
    """Finds and opens routes for one command. `variables` are the person's, not the command's."""

    network: PrivateNetwork
    inside: InsideNetwork
    variables: Mapping[str, str]
    stopped: threading.Event

    def route(
        self, destination: Destination, client: socket.socket, *, is_tunnel: bool
    ) -> HostRoute:
        """Ask the judge, which may wait, and return the route or raise `Forbidden`.

        The name is not looked up before it is allowed, because a lookup can carry data out.
        """
        # A client that ignores NO_PROXY reaches the same localhost as one that obeys it.
        is_local = destination.is_localhost and destination.port != PROXY_PORT
        if is_local and (address := self.inside.listening().get(destination.port)):
            return HostRoute(destination, inside_address=address)
        asked_at = time.monotonic()
        if reason := self._why_refused(destination):
            self.network.log.add_refusal(destination)
            raise Forbidden(reason)
        has_waited = time.monotonic() - asked_at > NOTICEABLE_WAIT_SECONDS
        if self.stopped.is_set() or (has_waited and has_event(client, select.POLLRDHUP)):
            raise ConnectionAbortedError  # A request that its sender has given up is not sent late.
        return HostRoute(
            destination, upstream_for(destination, self.variables, is_tunnel=is_tunnel)
        )

    def connect(self, route: HostRoute) -> socket.socket:
        """Connect to the route's destination, or to its upstream proxy if it has one."""
        destination = route.destination
        if route.inside_address:
            try:
                return self.inside.connect(route.inside_address, destination.port)
            except OSError as error:
                raise Unreachable(
                    f"Could not connect to {destination}: {explain(error)}."
                ) from None
        try:
            server = (
                _dial_upstream(route.upstream) if route.upstream else dialling.dial(destination)
            )
        except Forbidden:
            self.network.log.add_refusal(destination)
            raise
        self.network.log.add_connection(destination)
        return server

    def counter(self, route: HostRoute) -> Callable[[int], None]:
        """Return the function that counts the bytes which leave the sandbox on this route."""
        if route.inside_address:
            return lambda _count: None
        return partial(self.network.log.add_sent, route.destination)

    def _why_refused(self, destination: Destination) -> str | None:
        if destination.host.endswith(f".{LOCALHOST}"):
            return f"{destination.host} leads to a loopback address. Use localhost."
        try:
            reason = self.network.judge(destination)
        except EXPECTED as error:
            return f"{destination} could not be asked about: {explain(error)}"
        return None if reason is None else reason or f"{destination} is not allowed."


def request_tunnel(server: socket.socket, destination: Destination, proxy: UpstreamProxy) -> bytes:
    """Ask an upstream proxy for a tunnel, by name. Return what has come through it already."""
    peer, target = HttpPeer.of_server(server), str(destination).encode()
    headers = [(b"Host", target), *proxy.headers]
    request = h11.Request(method="CONNECT", target=target, headers=headers)
    try:
        server.settimeout(_UPSTREAM_SECONDS)
        server.sendall(peer.encode(request) + peer.encode(h11.EndOfMessage()), socket.MSG_NOSIGNAL)
        while not isinstance(response := peer.wait_for_event(), h11.Response):
            pass
    except (OSError, h11.ProtocolError):
        raise Unreachable(f"The person's own proxy did not answer for {destination}.") from None
    if peer.http.their_state is not h11.SWITCHED_PROTOCOL:
        raise upstream_refusal(str(destination), response.status_code)
    server.settimeout(None)
    return peer.unread


def has_event(connection: socket.socket, event: int) -> bool:
    """Return True if the socket has this event of `poll` now, or has failed."""
    poller = select.poll()
    poller.register(connection, event)
    return bool(poller.poll(0))


def _dial_upstream(proxy: UpstreamProxy) -> socket.socket:
    """Connect to the person's proxy. They chose it, so it may have any address."""
    addresses = dialling.look_up(proxy.address.host)
    return dialling.connect(addresses, proxy.address.port, "the person's own proxy")
