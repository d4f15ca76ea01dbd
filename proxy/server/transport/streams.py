"""Adapt Writegate's stdio transport to the read and write streams that the MCP SDK needs."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Self

import anyio
import mcp_types as types
from mcp.shared.dispatcher import coerce_request_id
from mcp.shared.jsonrpc_dispatcher import cancelled_request_id_from_params
from mcp.shared.message import SessionMessage

from proxy.server.arguments import Json
from proxy.server.transport.file_reads import FileRead
from proxy.server.transport.stdio import Stdio


class SdkStreams:
    """Both of the SDK's streams. The input ends only once every request has been answered."""

    def __init__(
        self, stdio: Stdio, shortcut: Callable[[FileRead], Json | None] = lambda _: None
    ) -> None:
        """Start listening. `shortcut` may return a read's result, which then bypasses the SDK."""
        self._stdio, self._shortcut = stdio, shortcut
        self._last_was_request = False
        self._only_discovery_so_far: bool | None = None  # This is None until the first request.
        self._late_handshake: Json | None = None
        self._inbox = asyncio.Queue[Json | None]()
        self._unanswered = Counter[types.RequestId]()  # A client may use an id twice.
        self._answered = asyncio.Event()
        self._closing = asyncio.create_task(self._close_inbox())
        stdio.listen(self._inbox.put_nowait, self._try_shortcut)

    async def serve(self, run: Callable[[Self, Self], Awaitable[None]]) -> None:
        """Run the SDK's server, and run it again if a handshake follows a discovery request.

        A client that times out on `server/discover` falls back on the handshake. By then the SDK
        has chosen the newer protocol, so the SDK has to start again.
        """
        await run(self, self)
        if self._late_handshake:
            await run(self, self)

    async def receive(self) -> SessionMessage:
        message, self._late_handshake = self._late_handshake or await self._inbox.get(), None
        if not message:
            # The SDK reads again if the input ends before any request.
            self._inbox.put_nowait(None)
        elif self._only_discovery_so_far and message.get("method") == "initialize":
            self._late_handshake, self._only_discovery_so_far = message, False
        else:
            return SessionMessage(self._track_message(message))
        while self._unanswered:
            self._answered.clear()
            await self._answered.wait()
        raise anyio.EndOfStream

    async def send(self, item: SessionMessage) -> None:
        message = item.message.model_dump(by_alias=True, exclude_unset=True)
        self._stdio.write(message)
        if "method" not in message:
            self._mark_answered(message["id"])

    def _try_shortcut(self, read: FileRead) -> bool:
        # Only a later request's answer shows that the SDK has acted on a notification.
        idle = self._last_was_request and not self._unanswered and self._inbox.empty()
        if not (idle and (result := self._shortcut(read))):
            return False
        self._stdio.write({"jsonrpc": "2.0", "id": read.id, "result": result})
        return True

    async def _close_inbox(self) -> None:
        await self._stdio.input_ended.wait()
        self._inbox.put_nowait(None)

    def _track_message(self, message: Json) -> types.JSONRPCMessage:
        """Record which request the message opens or cancels, and return the SDK's model of it."""
        self._last_was_request = "method" in message and "id" in message
        if "method" not in message:
            return types.jsonrpc_message_adapter.validate_python(message)
        if "id" in message:
            if self._only_discovery_so_far is not False:
                self._only_discovery_so_far = message["method"] == "server/discover"
            self._unanswered[coerce_request_id(message["id"])] += 1
            return types.JSONRPCRequest.model_validate(message)
        if message["method"] == "notifications/cancelled":
            self._mark_answered(cancelled_request_id_from_params(message.get("params")))
        return types.JSONRPCNotification.model_validate(message)

    def _mark_answered(self, request_id: types.RequestId | None) -> None:
        if request_id is not None and (key := coerce_request_id(request_id)) in self._unanswered:
            self._unanswered[key] -= 1
            if not self._unanswered[key]:
                del self._unanswered[key]
            self._answered.set()

    async def aclose(self) -> None:
        pass

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SessionMessage:
        try:
            return await self.receive()
        except anyio.EndOfStream:
            raise StopAsyncIteration from None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass
