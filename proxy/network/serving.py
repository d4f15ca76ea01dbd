"""Run the proxy and the port bridges of a sandbox's network, in threads outside the sandbox."""

import os
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

assert sys.platform == "linux"

from proxy.network.failures import TooManyConnections
from proxy.network.inside import InsideNetwork
from proxy.network.listeners import ConnectionHandler, Listeners, listen_on_loopback
from proxy.network.ports import PortBridges
from proxy.network.private import PROXY_PORT, PrivateNetwork

_FULL = TooManyConnections("The command has too many connections open. Close some, and try again.")


@contextmanager
def serving(network: PrivateNetwork, channel: socket.socket, process_id: int) -> Iterator[None]:
    """Serve `network` until the block ends. Its ports are listened on before the block starts.

    `channel` and `process_id` belong to the sandbox's first process.
    """
    with closing(InsideNetwork(channel, process_id)) as inside, closing(Listeners()) as listeners:

        def serve_proxy(client: socket.socket) -> None:
            # These are imported at the first connection, so that h11 does not slow a run's start.
            from proxy.network.http_proxy import serve_client
            from proxy.network.routes import Router

            serve_client(client, Router(network, inside, os.environ, listeners.stopped))

        proxy_sockets = listen_on_loopback(PROXY_PORT, inside.new_socket)
        listeners.add(proxy_sockets, ConnectionHandler(serve_proxy, _FULL.response()))
        bridges = PortBridges(inside, listeners, network.log, network.same_ports)
        with network.bridged_by(bridges):
            arguments = listeners, bridges, inside.scan_seconds
            thread = threading.Thread(target=_accept, args=arguments, daemon=True)
            thread.start()
            try:
                yield
            finally:
                listeners.stop()
                thread.join()


def _accept(listeners: Listeners, bridges: PortBridges, scan_seconds: float) -> None:
    """Accept connections, and in between look for ports that the command has opened or closed."""
    while not listeners.stopped.is_set():
        next_scan = time.monotonic() + scan_seconds
        while not listeners.stopped.is_set() and (wait := next_scan - time.monotonic()) > 0:
            listeners.accept(wait)
        if not listeners.stopped.is_set():
            with suppress(OSError):
                bridges.update()
