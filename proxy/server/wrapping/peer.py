"""Exchange JSON-RPC requests and notifications with one peer: the client or the wrapped server.

The SDK's dispatcher is not used, because it alone would take all the time that wrapping may add to
a read.
"""

import asyncio
import itertools
import logging
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any

import mcp_types as types
from mcp.shared.exceptions import MCPError
from pydantic import ValidationError

from proxy.server.arguments import Json, problems
from proxy.server.replies import sendable
from proxy.util.errors import EXPECTED, explain

CANCELLED = "notifications/cancelled"

Work = Callable[[], Awaitable[Json]]
OnRequest = Callable[[str, Json, types.RequestId], Awaitable[Json]]
OnNotification = Callable[[str, Json], Coroutine[Any, Any, None]]


class Peer:
    """The other end of a JSON-RPC connection, with the open requests in both directions."""

    def __init__(
        self, send: Callable[[Json], None], on_request: OnRequest, on_notification: OnNotification
    ) -> None:
        self.tasks: set[asyncio.Task[None]] = set()
        self._send, self._on_request, self._on_notification = send, on_request, on_notification
        self._loop = asyncio.get_running_loop()
        self._ids = itertools.count(1)
        self._replies: dict[object, asyncio.Future[Json]] = {}
        self._serving: dict[str, asyncio.Task[None]] = {}

    async def request(self, method: str, params: Json) -> Json:
        """Send a request and return its result, or raise the peer's error unchanged.

        Cancelling this call also cancels the request at the peer.
        """
        number = next(self._ids)
        self._send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        reply: asyncio.Future[Json] = self._loop.create_future()
        self._replies[number] = reply
        try:
            return await reply
        finally:
            del self._replies[number]
            if reply.cancelled() and method != "initialize":
                self.notify(CANCELLED, {"requestId": number})

    def notify(self, method: str, params: Json) -> None:
        self._send({"jsonrpc": "2.0", "method": method, "params": params})

    def receive(self, message: Json) -> None:
        method, params = message.get("method"), message.get("params") or {}
        if method is None:
            self._resolve_reply(message)
        elif "id" in message:
            number = message["id"]
            work = partial(self._on_request, method, params, number)
            self._serving[str(number)] = self._start(self._serve(number, work))
        elif method != CANCELLED:
            self._start(self._on_notification(method, params))
        elif task := self._serving.pop(str(params.get("requestId")), None):
            task.cancel()

    def _resolve_reply(self, response: Json) -> None:
        if (reply := self._replies.get(response["id"])) and not reply.done():
            if isinstance(result := response.get("result"), dict):
                reply.set_result(result)
            else:
                error = types.ErrorData.model_validate(response["error"])
                reply.set_exception(MCPError.from_error_data(error))

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._loop.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        return task

    async def _serve(self, number: types.RequestId, work: Work) -> None:
        try:
            result = await work()
            self._send({"jsonrpc": "2.0", "id": number, "result": result})
        except Exception as error:
            self._send({"jsonrpc": "2.0", "id": number, "error": _error_object(error)})
        finally:
            self._serving.pop(str(number), None)


def _error_object(error: Exception) -> Json:
    if isinstance(error, MCPError):
        return error.error.model_dump(exclude_none=True)
    if isinstance(error, ValidationError):
        return {"code": types.INVALID_PARAMS, "message": f"Invalid parameters. {problems(error)}."}
    if not isinstance(error, EXPECTED):
        logging.getLogger("writegate").error("A request failed.", exc_info=error)
        return {"code": types.INTERNAL_ERROR, "message": "Internal error"}
    return {"code": types.INVALID_PARAMS, "message": sendable(explain(error))}
