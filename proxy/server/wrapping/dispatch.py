"""Route each client request for a wrapped server: pass it on, hold it for review, or refuse it."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial

from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS
from mcp_types.methods import SPEC_CLIENT_METHODS

from proxy.gate.session import Session
from proxy.server import dialects, replies
from proxy.server.arguments import Json
from proxy.server.hold import HeldCall, Holder, Progress
from proxy.server.tools import Wait
from proxy.server.wrapping import results, screening
from proxy.server.wrapping.catalog import WAIT, Catalog, OfferedTool, method_offer
from proxy.server.wrapping.forwarder import Forwarder
from proxy.server.wrapping.roots import ServerRoots
from proxy.server.wrapping.screening import Route
from proxy.server.wrapping.upstream import Upstream
from proxy.util.errors import EXPECTED, Refusal, explain

_MCP_METHODS = SPEC_CLIENT_METHODS | {"tasks/get", "tasks/result", "tasks/list", "tasks/cancel"}
_READ_METHODS = ("resources/read", "resources/subscribe", "prompts/get")


async def tool_result(work: Awaitable[Json]) -> Json:
    """Await a tool call, and turn an expected error into a result that the model can read."""
    try:
        return await work
    except EXPECTED as error:
        return replies.failure(explain(error))


class Gateway:
    """The gate in front of a wrapped server, which passes, holds or refuses each request."""

    def __init__(self, session: Session, holder: Holder, upstream: Upstream) -> None:
        self._session, self._holder, self._upstream = session, holder, upstream
        self.catalog = Catalog(upstream)
        self.roots = ServerRoots(session, upstream)
        self.forwarder = Forwarder(session, holder, upstream)

    async def answer(self, method: str, params: Json, progress: Progress | None) -> Json:
        if method == "tools/call":
            if not isinstance(name := params.get("name"), str):
                raise MCPError(INVALID_PARAMS, "tools/call needs the tool's `name`.")
            await self._note_call()
            result = await tool_result(self._call_tool(name, params, progress))
            # The model does not read a question for the client, or the handle of a task.
            is_for_model = isinstance(result.get("content"), list)
            return (
                results.with_writegate_note(method, result, self._session.take_messages())
                if is_for_model
                else result
            )
        if method == "tools/list":
            self.catalog.changed()
            await self._load_catalog()
            return {"tools": self.catalog.listing(self._session.settings)}
        if method in _READ_METHODS:
            return await self._screen_and_send(Route(method, params, OfferedTool(method)), progress)
        if method not in _MCP_METHODS:
            return await self._call_method(Route(method, params, method_offer(method)), progress)
        scope = await self.roots.scope()
        if method == "completion/complete" and scope.read_rule:
            return {"completion": {"values": []}}  # Completions might name files that a rule hides.
        result = await self._upstream.request(method, params)
        if method == "resources/list" and isinstance(listed := result.get("resources"), list):
            in_reach = filter(partial(screening.is_listable, scope), listed)
            result["resources"] = await asyncio.to_thread(lambda: list(in_reach))
        return result

    async def _call_tool(self, name: str, params: Json, progress: Progress | None) -> Json:
        if name == WAIT:
            tool, arguments = dialects.named("standard").tools[WAIT], params.get("arguments")
            wait = tool.run(self._session, arguments if isinstance(arguments, dict) else {})
            assert isinstance(wait, Wait)
            return await self.forwarder.wait_for(HeldCall(name, {}, progress), wait.id)
        await self._load_catalog()
        return await self._screen_and_send(
            Route("tools/call", params, self.catalog.offer(name)), progress
        )

    async def _call_method(self, route: Route, progress: Progress | None) -> Json:
        """Call a tool that the server offers as a JSON-RPC method of its own."""
        await self._note_call()
        try:
            result = await self._screen_and_send(route, progress)
        except EXPECTED as error:
            raise Refusal(f"{explain(error)}\n{self._session.take_messages()}".rstrip()) from None
        return results.with_writegate_note(route.method, result, self._session.take_messages())

    async def _note_call(self) -> None:
        with suppress(*EXPECTED):  # The call itself will hit the same error and report it.
            await self._holder.catch_up()
        self._session.record_call()

    async def _load_catalog(self) -> None:
        if await self.catalog.load():
            unchecked = self.catalog.unchecked(self._session.settings)
            if unchecked != self._session.agent.unchecked:
                self._session.update(unchecked=unchecked)

    async def _screen_and_send(self, asked: Route, progress: Progress | None) -> Json:
        call_params = {key: value for key, value in asked.params.items() if key != "_meta"}
        call = HeldCall(asked.offer.name, call_params, progress)

        async def attempt() -> Json:
            scope = await self.roots.scope()
            if asked.method in _READ_METHODS:
                route = screening.screen_reading(scope, asked)
            else:
                route = await screening.screen_call(self._session, scope, asked)
            if route.intent:
                return await self.forwarder.hold(call, route)
            return await self._upstream.request(route.method, route.params)

        return await self._holder.with_read_approval(call, attempt)
