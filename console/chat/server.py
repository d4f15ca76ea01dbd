"""Start and call the chat's own `writegate serve` over MCP, and restart it when it dies."""

import asyncio
import os
import re
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TextIO, cast

import mcp_types as types
from mcp.client.client import Client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError

from console.chat.messages import CallResult, ModelCall, ToolSchema
from proxy import __version__
from proxy.system.own_command import own_command
from proxy.util.errors import Refusal
from proxy.util.units import LONGEST_HOLD

_HOLD_SECONDS = LONGEST_HOLD  # With the longest hold, the model is never told to ask again.
_START_SECONDS = 60


class ServerDied(Refusal):
    """The file server stopped, or did not start."""


class ChatServer:
    def __init__(self, home: str, name: str, arguments: Callable[[], Sequence[str]]) -> None:
        """Set the client's `name` in the queue. `arguments` returns the arguments of `serve`."""
        self._home, self.name, self._arguments = home, name, arguments
        self._connection_task: asyncio.Task[None] | None = None
        self._leave, self._start_lock = asyncio.Event(), asyncio.Lock()
        self._ready: asyncio.Future[Client] | None = None
        self._templates: list[types.ResourceTemplate] = []
        self.starts = 0
        self.instructions = ""
        self.tools: dict[str, ToolSchema] = {}
        self.prompts: dict[str, types.Prompt] = {}

    async def ensure(self) -> Client:
        """Return a working connection, starting the server if needed. Refresh the tool list."""
        async with self._start_lock:
            if self._ready:
                with suppress(ConnectionClosedError, ServerDied):
                    return await self._list_tools(await asyncio.shield(self._ready))
                await self.close()
            self._leave, self._ready = asyncio.Event(), asyncio.Future()
            self._connection_task = asyncio.create_task(
                self._keep_connection(self._ready, self._leave)
            )
            return await asyncio.shield(self._ready)

    async def close(self) -> None:
        self._leave.set()
        if self._connection_task and self._ready:
            if not self._ready.done():
                self._connection_task.cancel()
            await asyncio.wait([self._connection_task])

    async def call(self, call: ModelCall) -> CallResult:
        try:
            async with self._request() as client:
                answer = await client.call_tool(call.tool, call.arguments)
        except ServerDied:
            raise
        except Refusal as refusal:
            return CallResult(call, str(refusal), failed=True)
        return CallResult(call, "\n".join(map(text_of, answer.content)), bool(answer.is_error))

    async def read(self, path: str) -> types.TextResourceContents | types.BlobResourceContents:
        async with self._request() as client:
            return (await client.read_resource(Path(path).as_uri())).contents[0]

    async def prompt(self, name: str, arguments: dict[str, str]) -> str:
        async with self._request() as client:
            messages = (await client.get_prompt(name, arguments)).messages
        return "\n\n".join(text_of(message.content) for message in messages)

    async def complete(self, typed: str) -> list[str]:
        """Return the paths that complete `typed`. Each folder ends in a slash."""
        async with self._request() as client:
            template = self._templates[0].uri_template
            variable = re.findall(r"\{\W?(\w+)", template)[0]
            reference = types.ResourceTemplateReference(type="ref/resource", uri=template)
            answer = await client.complete(reference, {"name": variable, "value": typed})
        return [value.replace(os.sep, "/") for value in answer.completion.values]

    @asynccontextmanager
    async def _request(self) -> AsyncIterator[Client]:
        try:
            yield await self.ensure()
        except ConnectionClosedError:
            raise ServerDied("The file server stopped.") from None
        except MCPError as error:
            raise Refusal(error.error.message) from None

    async def _keep_connection(self, ready: asyncio.Future[Client], leave: asyncio.Event) -> None:
        """Open the connection, and keep it open until `leave` is set.

        The SDK needs one task to both open and close a connection, and that task must last longer
        than any turn.
        """
        with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
            try:
                transport = stdio_client(self._launch_parameters(), cast(TextIO, log))
                info = types.Implementation(name=self.name, version=__version__)
                client = Client(transport, client_info=info, mode="legacy", cache=None)
                async with asyncio.timeout(_START_SECONDS) as starting, client:
                    await self._list_tools(client)
                    self.prompts = {p.name: p for p in (await client.list_prompts()).prompts}
                    self._templates = (await client.list_resource_templates()).resource_templates
                    self.instructions = client.instructions or ""
                    self.starts += 1
                    starting.reschedule(None)
                    ready.set_result(client)
                    await leave.wait()
            except Exception as error:
                if not ready.done():
                    log.seek(0)
                    said = log.read().strip().rpartition("\n")[2].removeprefix("writegate: ")
                    ready.set_exception(
                        ServerDied(f"The file server did not start: {said or _cause(error)}")
                    )

    def _launch_parameters(self) -> StdioServerParameters:
        command, *start = own_command()
        return StdioServerParameters(
            command=command,
            args=[*start, "serve", f"--hold={_HOLD_SECONDS}", *self._arguments()],
            # The SDK adds PATH, HOME and the like, but no API key.
            env={"WRITEGATE_HOME": self._home},
        )

    async def _list_tools(self, client: Client) -> Client:
        self.tools = {
            tool.name: ToolSchema(
                tool.name,
                tool.description or "",
                tool.input_schema,
                changes=not (tool.annotations and tool.annotations.read_only_hint),
            )
            for tool in (await client.list_tools()).tools
        }
        return client


def text_of(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(uri=uri, text=text)):
            return as_attachment(str(uri), text)
    return "[This is not text, and is left out. The person can attach an image with @PATH.]"


def as_attachment(name: str, text: str) -> str:
    return f'<file path="{name}">\n{text}\n</file>'


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or "it did not answer."
