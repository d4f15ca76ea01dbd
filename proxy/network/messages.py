"""Pass one plain HTTP request on and its response back, each piece as soon as it arrives."""

import socket
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import h11

assert sys.platform == "linux"

from proxy.network.failures import InvalidRequest, Unreachable
from proxy.network.relay import Flow
from proxy.network.requests import onward_headers

MAX_HEAD_SIZE = 64 * 1024
PROXY_LOGIN_REQUIRED = 407

_Head = TypeVar("_Head", h11.Response, h11.InformationalResponse)


@dataclass(frozen=True)
class HttpPeer:
    """A socket, and the state of the HTTP conversation on it."""

    connection: socket.socket
    http: h11.Connection

    @classmethod
    def of_client(cls, connection: socket.socket) -> "HttpPeer":
        return cls(connection, h11.Connection(h11.SERVER, MAX_HEAD_SIZE))

    @classmethod
    def of_server(cls, connection: socket.socket) -> "HttpPeer":
        return cls(connection, h11.Connection(h11.CLIENT, MAX_HEAD_SIZE))

    @property
    def unread(self) -> bytes:
        """What was received after the last whole event."""
        return self.http.trailing_data[0]

    def wait_for_event(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(self.connection.recv(MAX_HEAD_SIZE))
        return event

    def encode(self, event: h11.Event) -> bytes:
        return self.http.send(event) or b""

    def start_next_request(self) -> bool:
        """Return True if the connection can carry another request, and prepare it for that."""
        if self.http.our_state is not h11.DONE or self.http.their_state is not h11.DONE:
            return False
        self.http.start_next_cycle()
        return True


class RequestFlow(Flow):
    """A request's head and body. What follows the body waits, since it is judged by itself."""

    def __init__(
        self, client: HttpPeer, server: HttpPeer, head: h11.Request, on_sent: Callable[[int], None]
    ) -> None:
        super().__init__(client.connection, server.connection, on_sent=on_sent)
        self._client, self._server = client, server
        self.pending = memoryview(server.encode(head) + self._encode_body())

    def translate(self, data: bytes) -> bytes:
        self._client.http.receive_data(data)
        return self._encode_body()

    def _encode_body(self) -> bytes:
        http, pieces = self._client.http, []
        try:
            while http.their_state is h11.SEND_BODY:
                if (event := http.next_event()) is h11.NEED_DATA:
                    break
                onward = event if isinstance(event, h11.Data) else h11.EndOfMessage()
                pieces.append(self._server.encode(onward))
        except h11.RemoteProtocolError as error:
            raise InvalidRequest(f"The request's body is not valid HTTP: {error}.") from None
        # After the body, reading goes on only to notice if the client hangs up.
        if http.their_state is not h11.SEND_BODY and self._client.unread:
            self.reading = False
        return b"".join(pieces)


class ResponseFlow(Flow):
    """A response, up to its end or up to a switch to another protocol such as WebSocket."""

    def __init__(self, client: HttpPeer, server: HttpPeer, label: str, via_upstream: bool) -> None:
        super().__init__(server.connection, client.connection)
        self._client, self._server = client, server
        self._label, self._via_upstream = label, via_upstream
        self.has_received = False

    def translate(self, data: bytes) -> bytes:
        self.has_received |= bool(data)
        http, pieces = self._server.http, list[bytes]()
        http.receive_data(data)
        try:
            while http.their_state in (h11.SEND_RESPONSE, h11.SEND_BODY):
                if (event := http.next_event()) is h11.NEED_DATA:
                    return b"".join(pieces)
                pieces.append(self._encode(event))
        except h11.ProtocolError:
            raise Unreachable(f"{self._label} did not send a valid HTTP response.") from None
        self.reading = False
        return b"".join(pieces)

    def _encode(self, event: object) -> bytes:
        if isinstance(event, h11.Data):
            return self._client.encode(event)
        if isinstance(event, h11.InformationalResponse):
            is_understood = self._client.http.their_http_version != b"1.0"
            return self._client.encode(_onward_head(event)) if is_understood else b""
        if isinstance(event, h11.Response):
            if self._via_upstream and event.status_code == PROXY_LOGIN_REQUIRED:
                raise upstream_refusal(self._label, event.status_code)
            return self._client.encode(_onward_head(event))
        return self._client.encode(h11.EndOfMessage())


def upstream_refusal(label: str, status: int) -> Unreachable:
    """Word an upstream proxy's refusal. Its own page is left out, as it may quote the password."""
    hint = ", which asks for a user and a password" if status == PROXY_LOGIN_REQUIRED else ""
    return Unreachable(f"The person's own proxy refused {label} with status {status}{hint}.")


def _onward_head(head: _Head) -> _Head:
    headers = onward_headers(head)
    return type(head)(status_code=head.status_code, reason=head.reason, headers=headers)
