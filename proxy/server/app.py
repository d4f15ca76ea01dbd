"""Run `writegate serve`, an MCP server on standard input and output."""

import asyncio
import os
import threading
from collections.abc import Sequence
from functools import partial
from typing import Any

import mcp_types as types
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from proxy import __version__
from proxy.change.records import Agent
from proxy.disk.read.file_contents import Missing
from proxy.gate import startup
from proxy.gate.inside_run import InnerGate, InnerSession
from proxy.gate.session import Session
from proxy.queue.state import Gate
from proxy.server import dialects, replies, resources
from proxy.server.arguments import Json, problems
from proxy.server.audience import Audience
from proxy.server.calls import Calls
from proxy.server.client_roots import UNNAMED, ClientRoots, client_name, usable_roots
from proxy.server.hold import HeldCall, Holder
from proxy.server.transport.file_reads import FileRead
from proxy.server.transport.stdio import Stdio
from proxy.server.transport.streams import SdkStreams
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.util.units import MB

Context = ServerRequestContext[Any, Any]

_UNCACHED_RESULT: Json = {"ttlMs": 0, "cacheScope": "private", "resultType": "complete"}
_NO_SUCH_RESOURCE = -32002  # MCP versions after 2025-11-25 forbid this error code.
_INSTRUCTIONS = (
    "File tools behind Writegate. Reads answer at once. Every change is reviewed by a person "
    "before it reaches the disk. Respect a rejection and its reason. A path is absolute, or "
    "relative to the first allowed directory."
)
_INSTRUCTIONS_INSIDE_RUN = (
    " You work in a private copy of the project, so a change shows at once, to your shell too. "
    "The review comes later, and a reply tells you if one was rejected or edited."
)


def serve(
    gate: Gate, folders: Sequence[str], flags: dict[str, Any], command: Sequence[str] = ()
) -> None:
    """Serve one client. With `command`, wrap that MCP server instead of offering our own tools."""
    roots = usable_roots(folders)
    if folders and not roots:
        raise Refusal("None of the directories exists.")
    if command:
        _check_wrappable(gate, flags)
    wraps = os.path.basename(command[0]) if command else ""
    agent = Agent(name=UNNAMED, roots=roots, wraps=wraps)
    inside = isinstance(gate, InnerGate) and InnerSession(gate, agent, flags)
    session = inside or Session(gate, agent, flags)
    threading.Thread(target=startup.prune_daily, args=(gate,), daemon=True).start()
    _keep_freed_memory()
    try:
        asyncio.run(_run(session, command))
    finally:
        session.close()
    if not session.configured:
        raise Refusal(f"Nothing was served, because the config is broken. {gate.config.problem}")


def _keep_freed_memory() -> None:
    """Make glibc keep freed memory, so that large reads can reuse their buffers.

    Otherwise each large read page-faults its buffers in again, which doubles its cost. glibc keeps
    twice the largest block that it has seen freed. This block is never touched.
    """
    bytes(8 * MB)


def _check_wrappable(gate: Gate, flags: dict[str, Any]) -> None:
    if gate.config.current().settings(flags).stage:
        raise Refusal(
            "--stage (or `stage` in the config) cannot be used with a wrapped server: that server "
            "reads the disk itself, so the agent would not see its own staged changes."
        )
    if not gate.config.ever_loaded:
        raise Refusal("No server is wrapped while the config is broken.")


async def _run(session: Session, command: Sequence[str]) -> None:
    # Escapes make text longer on the wire than on disk.
    line_limit = 2 * session.settings.max_file_size + 16 * MB
    stdio = Stdio(line_limit)
    if command:
        from proxy.server.wrapping.relay import Relay

        await Relay(session, stdio, command, line_limit).run()
    else:
        proxy = Proxy(session, Holder(session, stdio.input_ended))
        options = proxy.server.create_initialization_options()
        run = partial(proxy.server.run, initialization_options=options)
        await SdkStreams(stdio, proxy.read_at_once).serve(run)


class Proxy:
    """The MCP server that offers Writegate's own tools to one client."""

    def __init__(self, session: Session, holder: Holder) -> None:
        self._session, self._holder = session, holder
        self._calls = Calls(session, holder)
        self._client_roots = ClientRoots(session)
        self._had_handshake = False
        instructions = _INSTRUCTIONS
        if isinstance(session, InnerSession):
            instructions += _INSTRUCTIONS_INSIDE_RUN
        self.server = Server("writegate", version=__version__, instructions=instructions)
        self.server.middleware[:] = [self._observe]
        add = self.server.add_request_handler
        add("tools/list", types.RequestParams, self._list_tools)
        add("tools/call", types.CallToolRequestParams, self._call_tool)
        for method in resources.METHODS:
            add(method, types.RequestParams, self._read)

    def read_at_once(self, read: FileRead) -> Json | None:
        """Return the result of a small read without the SDK, or None if the SDK is needed."""
        if not (self._had_handshake and self._client_roots.current):
            return None
        dialect = Audience.of(self._session).dialect
        return self._calls.quick_result(dialect, read.params.name, read.params.arguments.path)

    async def _observe(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """Note the client's name and root changes, and route the plain dialect's methods."""
        if ctx.method == "notifications/roots/list_changed":
            self._client_roots.changed()
        if self._session.agent.name == UNNAMED and (name := client_name(ctx.params)):
            await asyncio.to_thread(self._session.update, name=name)
        if ctx.request_id is not None and dialects.is_plain_method(ctx.method):
            return await self._call_plain(ctx)  # An SDK handler would require a handshake.
        try:
            return await call_next(ctx)
        except ValidationError as error:  # The SDK's own reply would not name the cause.
            raise _rpc_error(Refusal(f"Invalid parameters. {problems(error)}.")) from None

    async def _list_tools(self, _: Context, __: object) -> Json:
        return {"tools": Audience.of(self._session).tools()} | _UNCACHED_RESULT

    async def _call_tool(self, context: Context, params: types.CallToolRequestParams) -> Json:
        self._had_handshake = context.protocol_version not in MODERN_PROTOCOL_VERSIONS
        if roots_request := await self._fetch_roots(context):
            return roots_request
        call = HeldCall(params.name, params.arguments or {}, context.session.report_progress)
        result = await self._calls.result(Audience.of(self._session).dialect, call)
        return result | {"resultType": "complete"}

    async def _call_plain(self, context: Context) -> Json:
        arguments = (context.params or {}).get("arguments")
        if not isinstance(arguments, dict):
            raise MCPError(types.INVALID_PARAMS, "Put the arguments in params.arguments.")
        await self._fetch_roots(context)
        call = HeldCall(context.method, arguments, context.session.report_progress)
        try:
            result = await self._calls.reply(dialects.named("plain"), call)
        except EXPECTED as error:
            raise _rpc_error(error, self._calls.take_messages()) from None
        assert isinstance(result, dict)
        notice = self._calls.notice(dialects.named("plain"), call)
        return result | {"notice": replies.sendable(notice)} if notice else result

    async def _read(self, context: Context, _: object) -> Json:
        if roots_request := await self._fetch_roots(context):
            return roots_request
        call = HeldCall(context.method, dict(context.params or {}), context.session.report_progress)
        read = partial(
            asyncio.to_thread, resources.METHODS[call.tool], self._session, call.arguments
        )
        try:
            return await self._holder.with_read_approval(call, read) | _UNCACHED_RESULT
        except EXPECTED as error:
            if not (isinstance(error, Missing) and call.tool == "resources/read"):
                raise _rpc_error(error) from None
            modern = context.protocol_version in MODERN_PROTOCOL_VERSIONS
            code = types.INVALID_PARAMS if modern else _NO_SUCH_RESOURCE
            uri = {"uri": call.arguments["uri"]}
            raise MCPError(code, replies.sendable(explain(error)), uri) from None

    async def _fetch_roots(self, context: Context) -> Json | None:
        """Update the client's roots. Return a result if the client must be asked through one."""
        if self._client_roots.current:
            return None
        capabilities = context.session.client_capabilities
        if not capabilities or capabilities.roots is None:
            return None
        if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return self._client_roots.exchange(context.method, context.params or {})
        request = types.ListRootsRequest()
        await self._client_roots.fetch(
            partial(context.session.send_request, request, types.ListRootsResult)
        )
        return None


def _rpc_error(error: BaseException, messages: str = "") -> MCPError:
    message = replies.shortened(f"{explain(error)}\n{messages}".rstrip())
    return MCPError(types.INVALID_PARAMS, replies.sendable(message))
