"""Bridge TCP ports between the person's loopback and a sandbox's, in both directions."""

import errno
import os
import socket
import sys
import threading
from contextlib import suppress
from functools import partial

assert sys.platform == "linux"

from proxy.network.destination import LOCALHOST, Destination
from proxy.network.dialling import dial
from proxy.network.failures import Unreachable
from proxy.network.inside import InsideNetwork
from proxy.network.listeners import ConnectionHandler, Listeners, listen_on_loopback
from proxy.network.private import PROXY_PORT
from proxy.network.relay import Flow, reset_on_close, tunnel
from proxy.network.traffic import TrafficLog
from proxy.network.upstream import local_upstream_ports
from proxy.util.errors import Refusal, explain

MAX_PUBLISHED_PORTS = 64

_NEARBY_PORTS = 20
_ANY_PORT, _ANY_PORT_TRIES, _LAST_PORT = 0, 5, 65535


class PortBridges:
    """Opens the person's ports inside, and publishes the command's ports outside."""

    def __init__(
        self, inside: InsideNetwork, listeners: Listeners, log: TrafficLog, same_ports: bool
    ) -> None:
        self._inside, self._listeners = inside, listeners
        self._log, self._same_ports = log, same_ports
        self._lock = threading.Lock()
        self._opened: dict[int, list[socket.socket]] = {}
        # These are to be opened as soon as the command stops using them.
        self._blocked: set[int] = set()
        self._listening: dict[int, str] = {}
        self._published: dict[int, list[socket.socket]] = {}
        # A server that restarts gets its earlier number again, so that a browser's tab still works.
        self._numbers: dict[int, int] = {}

    def open_local_port(self, port: int) -> None:
        """Listen inside on `port`, and pass each connection to the person's `localhost`."""
        with self._lock:
            if port in self._opened:
                return
            try:
                self._open_one(port)
            except OSError as error:
                cause = explain(error)
                if error.errno == errno.EADDRINUSE:
                    self._blocked.add(port)
                    cause = "the command itself uses that port. It opens once the port is free"
                raise Refusal(f"localhost:{port} cannot be opened: {cause}.") from None

    def close_local_port(self, port: int) -> None:
        with self._lock:
            self._blocked.discard(port)
            self._listeners.remove(self._opened.pop(port, ()))

    def ports(self) -> dict[int, int]:
        with self._lock:
            return {port: self._numbers[port] for port in sorted(self._published)}

    def update(self) -> None:
        """Publish exactly the ports that the command listens on, and open those it has freed."""
        with self._lock:
            self._listening = self._inside.listening()
            wanted = self._listening.keys() - self._opened.keys() - {PROXY_PORT}
            for port in self._published.keys() - wanted:
                self._listeners.remove(self._published.pop(port))
            room = MAX_PUBLISHED_PORTS - len(self._published)
            for port in sorted(wanted - self._published.keys())[:room]:
                self._publish_one(port)
            for port in self._blocked - self._listening.keys():
                with suppress(OSError):
                    self._open_one(port)

    def _open_one(self, port: int) -> None:
        self._opened[port] = listen_on_loopback(port, self._inside.new_socket)
        self._blocked.discard(port)
        self._listeners.add(
            self._opened[port], ConnectionHandler(partial(self._serve_outward, port))
        )

    def _publish_one(self, port: int) -> None:
        # If the person's own proxy is down, a command on its port would be sent its password.
        reserved = local_upstream_ports(os.environ)
        if not self._same_ports:
            reserved.add(port)
        for number in self._numbers_to_try(port):
            with suppress(OSError):
                sockets = listen_on_loopback(number)
                given = sockets[0].getsockname()[1]
                if given in reserved:
                    for listener in sockets:
                        listener.close()
                    continue
                self._published[port], self._numbers[port] = sockets, given
                self._listeners.add(sockets, ConnectionHandler(partial(self._serve_inward, port)))
                return

    def _numbers_to_try(self, port: int) -> list[int]:
        numbers = [self._numbers[port]] if port in self._numbers else []
        if self._same_ports:
            following = range(port + 1, min(port + _NEARBY_PORTS, _LAST_PORT) + 1)
            numbers += [port, *(number for number in following if number not in self._listening)]
        return numbers + [_ANY_PORT] * _ANY_PORT_TRIES

    def _serve_inward(self, port: int, client: socket.socket) -> None:
        try:
            server = self._inside.connect(self._listening[port], port)
        except (OSError, KeyError):  # The command has just stopped listening.
            reset_on_close(client)
            return
        with server:
            tunnel(Flow(client, server), Flow(server, client), self._listeners.stopped)

    def _serve_outward(self, port: int, client: socket.socket) -> None:
        destination = Destination(LOCALHOST, port)
        try:
            server = dial(destination)
        except Unreachable:
            reset_on_close(client)
            return
        with server:
            self._log.add_connection(destination)
            outward = Flow(client, server, on_sent=partial(self._log.add_sent, destination))
            tunnel(outward, Flow(server, client), self._listeners.stopped)
