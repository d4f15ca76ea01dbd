"""Relay messages between the client and the wrapped server, from the handshake until one exits."""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial

import mcp_types as types
from mcp.shared.exceptions import MCPError
from mcp_types.methods import SPEC_CLIENT_NOTIFICATION_METHODS

from proxy.gate.session import Session
from proxy.server.arguments import Json
from proxy.server.client_roots import NAME_LENGTH, ClientRoots, client_name
from proxy.server.hold import Holder
from proxy.server.transport.stdio import Stdio
from proxy.server.wrapping import modern
from proxy.server.wrapping.dispatch import Gateway
from proxy.server.wrapping.peer import Peer
from proxy.server.wrapping.upstream import Upstream
from proxy.util.errors import Refusal

START_SECONDS = 120  # `npx` may have to install the server first.
PARTING_SECONDS = 5
_LINGER_SECONDS = 1
_NOTIFICATIONS = SPEC_CLIENT_NOTIFICATION_METHODS | {"notifications/tasks/status"}
_INSTRUCTIONS = (
    "This server runs behind Writegate. A person reviews each call that may change something, so "
    "it can take a while. Respect a rejection and its reason. If a call says that it still waits, "
    "call wait_for_change."
)


class Relay:
    """The proxy between one client and one wrapped server."""

    def __init__(self, session: Session, stdio: Stdio, command: Sequence[str], limit: int) -> None:
        self._session, self._stdio = session, stdio
        self._client = Peer(stdio.write, self._on_client_request, self._on_client_notification)
        self._server = Upstream(
            command, limit, self._on_server_request, self._on_server_notification
        )
        self._gateway = Gateway(session, Holder(session, stdio.input_ended), self._server)
        self._client_roots = ClientRoots(session)
        self._in_order = asyncio.Lock()  # No message may overtake the handshake.
        self._initialize_result: Json = {}
        self._client_has_roots = self._initialized = False
        self._bridge: modern.Bridge | None = None

    async def run(self) -> None:
        await self._server.start()
        self._stdio.listen(self._client.receive)
        ends = (self._stdio.input_ended, self._server.ended)
        waits = [asyncio.create_task(end.wait()) for end in ends]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
            if self._server.problem:  # A request that is on its way should get the reason.
                await asyncio.wait(waits[:1], timeout=_LINGER_SECONDS)
                self._stdio.input_ended.set()
            await self._let_finish(PARTING_SECONDS)
        finally:
            problem = self._server.problem
            await self._server.stop()
        await self._let_finish(_LINGER_SECONDS)
        if problem:
            raise Refusal(problem)

    async def _let_finish(self, seconds: float) -> None:
        if tasks := [*self._client.tasks, *self._gateway.forwarder.tasks()]:
            await asyncio.wait(tasks, timeout=seconds)

    async def _on_client_request(
        self, method: str, params: Json, request_id: types.RequestId
    ) -> Json:
        if not isinstance(meta := params.get("_meta", {}), dict):
            raise MCPError(types.INVALID_PARAMS, "`_meta` must be an object.")
        bridge = None
        async with self._in_order:
            if method == "initialize":
                self._bridge = None  # A client may try the 2026 protocol, and then fall back.
                return await self._shake_hands(params)
            if types.PROTOCOL_VERSION_META_KEY in meta:
                bridge = await self._bridge_for(method, params)
                if self._client_has_roots and (ask := self._client_roots.exchange(method, params)):
                    return ask
            elif self._initialized and not self._client_roots.current:
                await self._fetch_client_roots()
        token = meta.get("progressToken")
        progress = None if token is None else partial(self._report_progress, token)
        if not bridge:
            return await self._gateway.answer(method, params, progress)
        handle = partial(self._gateway.answer, progress=progress)
        if method == "subscriptions/listen":
            return await bridge.listen(params, request_id, handle, until=self._stdio.input_ended)
        return await bridge.answer(method, params, handle)

    async def _shake_hands(self, params: Json) -> Json:
        if self._initialize_result:
            return self._initialize_result
        asked = types.InitializeRequestParams.model_validate(params)
        self._client_has_roots = asked.capabilities.roots is not None
        capabilities = params["capabilities"]
        if self._session.agent.roots or self._client_has_roots:
            capabilities = capabilities | {"roots": {"listChanged": True}}
        try:
            greeting = self._server.request("initialize", params | {"capabilities": capabilities})
            hello = await asyncio.wait_for(greeting, START_SECONDS)
        except TimeoutError:
            self._server.give_up(f"did not answer the handshake in {START_SECONDS} s.")
            raise Refusal(self._server.problem) from None
        names = {"name": client_name(params) or self._session.agent.name}
        match hello:
            case {"serverInfo": {"name": str(name)}} if name:
                names["wraps"] = name[:NAME_LENGTH]
        await asyncio.to_thread(partial(self._session.update, **names))
        instructions = f"{hello.get('instructions') or ''}\n\n{_INSTRUCTIONS}".lstrip()
        self._initialize_result = hello | {"instructions": instructions}
        return self._initialize_result

    async def _bridge_for(self, method: str, params: Json) -> modern.Bridge:
        handshake = modern.handshake_for(method, params)
        if not self._bridge:
            self._bridge = modern.Bridge(await self._shake_hands(handshake), self._client.notify)
            self._confirm_handshake()
        return self._bridge

    def _confirm_handshake(self) -> None:
        if not self._initialized:
            self._initialized = True
            self._server.notify("notifications/initialized", {})

    async def _fetch_client_roots(self) -> None:
        if self._client_has_roots and not self._client_roots.current:
            await self._client_roots.fetch(partial(self._client.request, "roots/list", {}))

    async def _report_progress(
        self, token: object, done: float, total: float | None, text: str | None
    ) -> None:
        report = {"progressToken": token, "progress": done, "total": total, "message": text}
        self._client.notify(
            "notifications/progress", {k: v for k, v in report.items() if v is not None}
        )

    async def _on_client_notification(self, method: str, params: Json) -> None:
        async with self._in_order:
            if method == "notifications/initialized":
                self._confirm_handshake()
            elif method == "notifications/roots/list_changed":
                self._client_roots.changed()
            elif method in _NOTIFICATIONS:
                self._server.notify(method, params)
            # An unknown notification cannot be held or answered, and the server might act on it.
            else:
                logging.getLogger("writegate").warning("Dropped the notification %.200a.", method)

    async def _on_server_request(self, method: str, params: Json, _: types.RequestId) -> Json:
        if method == "ping":
            return {}
        # The command echoes its input, as `cat` does.
        if not self._initialize_result and method == "initialize":
            raise MCPError(types.INVALID_REQUEST, "The wrapped command only echoes its input.")
        if method == "roots/list":
            if not self._bridge:
                await self._fetch_client_roots()
            return self._gateway.roots.answer()
        ask = self._bridge.ask if self._bridge else self._client.request
        return await ask(method, params)

    async def _on_server_notification(self, method: str, params: Json) -> None:
        if method == "notifications/tools/list_changed":
            self._gateway.catalog.changed()
        if method == "notifications/progress" and await self._gateway.forwarder.progress(params):
            return
        (self._bridge.pass_on if self._bridge else self._client.notify)(method, params)
