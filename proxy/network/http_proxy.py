"""Serve one connection to the proxy: a CONNECT tunnel, or plain requests one after another."""

import select
import socket
import sys
import time
from contextlib import closing, suppress

import h11

assert sys.platform == "linux"

from proxy.network.failures import InvalidRequest, RequestFailed, Unreachable
from proxy.network.messages import MAX_HEAD_SIZE, HttpPeer, RequestFlow, ResponseFlow
from proxy.network.relay import Flow, relay, reset_on_close, tunnel
from proxy.network.requests import RequestTarget, onward_request, target_of
from proxy.network.routes import HostRoute, Router, has_event, request_tunnel

_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"
_DRAIN_SECONDS = 2
_HEAD_TOO_LARGE = 431


def serve_client(connection: socket.socket, router: Router) -> None:
    """Serve a client until its connection is of no more use. The caller closes the connection."""
    with closing(_Conversation(connection, router)) as conversation:
        conversation.serve()


class _Conversation:
    """A client's connection, and the one connection to a server that is kept open for it."""

    def __init__(self, connection: socket.socket, router: Router) -> None:
        self._client, self._router = HttpPeer.of_client(connection), router
        self._kept: tuple[HostRoute, HttpPeer] | None = None

    def serve(self) -> None:
        try:
            while request := self._read_request():
                target = target_of(request)
                if target.path is None:
                    return self._serve_tunnel(target)
                self._serve_plain(request, target)
                if not self._client.start_next_request():
                    break
        except RequestFailed as failure:
            if self._client.http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
                # Part of a response may have gone out.
                return reset_on_close(self._client.connection)
            self._client.connection.sendall(failure.response(), socket.MSG_NOSIGNAL)
        except OSError:
            return reset_on_close(self._client.connection)
        self.close()
        return self._drain()

    def close(self) -> None:
        if self._kept:
            self._kept[1].connection.close()
            self._kept = None

    def _read_request(self) -> h11.Request | None:
        """Return the next request's head, or None if the client has closed the connection."""
        try:
            event = self._client.wait_for_event()
        except h11.RemoteProtocolError as error:
            if error.error_status_hint == _HEAD_TOO_LARGE:
                raise InvalidRequest(f"The headers are over {MAX_HEAD_SIZE // 1024} KB.") from None
            cause = str(error).partition(": ")[0]  # The rest quotes the request.
            raise InvalidRequest(f"This is not a valid HTTP request: {cause}.") from None
        return event if isinstance(event, h11.Request) else None

    def _serve_tunnel(self, target: RequestTarget) -> None:
        self.close()
        client = self._client.connection
        route = self._router.route(target.destination, client, is_tunnel=True)
        with self._router.connect(route) as server:
            early = b""
            if route.upstream:
                early = request_tunnel(server, route.destination, route.upstream)
            self._tunnel(route, server, _ESTABLISHED + early)

    def _serve_plain(self, request: h11.Request, target: RequestTarget) -> None:
        """Pass one request on. Each is judged, even if it is for the same host as the last."""
        client, router = self._client, self._router
        route = router.route(target.destination, client.connection, is_tunnel=False)
        server, is_reused = self._server_for(route)
        head = onward_request(request, target, route.upstream)
        outward = RequestFlow(client, server, head, router.counter(route))
        back = ResponseFlow(client, server, str(route.destination), bool(route.upstream))
        try:
            relay(outward, back, router.stopped, lambda: back.is_finished)
        except (OSError, Unreachable):
            if back.has_received:
                raise
            if is_reused:
                # The server closed an idle connection just now. A client that sees its own
                # connection close knows whether to send the request again.
                raise ConnectionResetError from None
            raise Unreachable(f"{route.destination} closed without a response.") from None
        if server.http.their_state is h11.SWITCHED_PROTOCOL:
            self._tunnel(route, server.connection, server.unread, bytes(outward.pending))
        elif outward.pending or server.unread or not server.start_next_request():
            self.close()

    def _server_for(self, route: HostRoute) -> tuple[HttpPeer, bool]:
        """Return a connection for the route, and whether it has carried an earlier request."""
        if self._kept and self._kept[0] == route:
            server = self._kept[1]
            if not has_event(server.connection, select.POLLIN):
                return server, True
        self.close()
        server = HttpPeer.of_server(self._router.connect(route))
        self._kept = route, server
        return server, False

    def _tunnel(
        self, route: HostRoute, server: socket.socket, for_client: bytes, for_server: bytes = b""
    ) -> None:
        client, count = self._client.connection, self._router.counter(route)
        outward = Flow(client, server, for_server + self._client.unread, count)
        tunnel(outward, Flow(server, client, for_client), self._router.stopped)

    def _drain(self) -> None:
        """Read what the client still sends. Closing on unread data could lose the response."""
        client, deadline = self._client.connection, time.monotonic() + _DRAIN_SECONDS
        with suppress(OSError):
            client.shutdown(socket.SHUT_WR)
            client.settimeout(_DRAIN_SECONDS)
            while client.recv(MAX_HEAD_SIZE) and time.monotonic() < deadline:
                pass
