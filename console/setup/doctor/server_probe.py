"""Start a configured server as its client would, and test its roots, reads and held writes."""

import asyncio
import json
import os
import secrets
import tempfile
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO, cast

import anyio
import mcp_types as types
from mcp import ClientSession, StdioServerParameters, stdio_client

from console.setup.findings import Finding, failure, ok, warning
from proxy.change.deciders import Authority
from proxy.change.records import ChangeSummary
from proxy.frontend import agents, changes
from proxy.gate import decisions
from proxy.queue.state import Gate
from proxy.util.errors import explain
from proxy.util.paths import within

AGENT = "writegate doctor"
PROBE_TEXT = "Writegate's doctor tried the gate with this file. You can delete it.\n"
PROBE_TIMEOUT_SECONDS = 60
WITHDRAWN = "It was only a check."


@dataclass(frozen=True)
class ServerUnderTest:
    """The server to test, and the roots and mode that its config gives it."""

    command: Sequence[str]
    env: dict[str, str]
    cwd: str
    roots: Sequence[str]
    read_only: bool
    gate: Gate
    reinstall: str


def probe(subject: ServerUnderTest) -> list[Finding]:
    """Start the server, run the trials, and return the findings."""
    findings: list[Finding] = []
    with tempfile.TemporaryFile("w+", errors="replace") as log:

        async def run() -> None:
            program, *arguments = subject.command
            server = StdioServerParameters(
                command=program, args=arguments, env=subject.env, cwd=subject.cwd
            )
            info = types.Implementation(name=AGENT, version="1")
            async with (
                stdio_client(server, cast(TextIO, log)) as streams,
                ClientSession(*streams, PROBE_TIMEOUT_SECONDS, client_info=info) as session,
            ):
                async for finding in _Probe(subject, session).findings():
                    findings.append(finding)

        try:
            asyncio.run(run())
        except Exception as error:  # The server can be any program, and may answer anything.
            log.seek(0)
            cause = "\n".join([_cause(error), *log.read().splitlines()[-5:]])
            what = "stopped working" if findings else "did not start"
            findings.append(failure(f"{subject.command[0]} {what}: {cause}", subject.reinstall))
    return findings


@contextmanager
def probe_file(root: str) -> Iterator[str]:
    """Yield an unused file name in `root`, and delete any file of that name afterwards."""
    path = os.path.join(root, f"writegate-doctor-{secrets.token_hex(4)}.txt")
    try:
        yield path
    finally:
        Path(path).unlink(missing_ok=True)


def decided_by_rule(entry: ChangeSummary, gate: Gate) -> Finding:
    """Return the finding for a trial write that a rule decided, so that it was never held."""
    if entry.state == "rejected":
        return ok(f"A write is denied by {entry.decided_by}, so holding one was not tried.")
    return warning(
        f"A write in {entry.root} goes through unseen, by {entry.decided_by}.",
        f"If that is more than you meant, narrow the rule in {gate.config.path}.",
    )


class _Probe:
    def __init__(self, subject: ServerUnderTest, session: ClientSession) -> None:
        self._subject, self._session, self._gate = subject, session, subject.gate
        self._tools: dict[str, types.Tool] = {}

    async def findings(self) -> AsyncIterator[Finding]:
        started = time.monotonic()
        await self._session.initialize()
        self._tools = {tool.name: tool for tool in (await self._session.list_tools()).tools}
        seconds = time.monotonic() - started
        yield ok(f"It starts with a client's bare environment, in {seconds:.1f} s.")
        if self._subject.read_only:
            yield self._check_read_only()
        if not self._subject.roots:
            yield warning(
                "It has no DIR, so its client chooses the roots, and they were not checked.",
                f"Name the folders that the agent may reach. {self._subject.reinstall}",
            )
            return
        yield await self._check_roots()
        yield await self._check_read_outside_roots()
        if not self._subject.read_only:
            yield await self._check_write_is_held()

    def _check_read_only(self) -> Finding:
        changing = [
            name
            for name, tool in self._tools.items()
            if not (tool.annotations and tool.annotations.read_only_hint)
            and name != "request_directory"
        ]
        if not changing:
            return ok("It is read-only: no tool that changes files is listed.")
        text = f"It should be read-only, and lists {', '.join(changing)}."
        return failure(text, self._subject.reinstall)

    async def _check_roots(self) -> Finding:
        if "list_roots" in self._tools:
            reported = json.loads(await self._text("list_roots"))["roots"]
        elif "list_allowed_directories" in self._tools:
            reported = (await self._text("list_allowed_directories")).splitlines()[1:]
        else:  # The server has no tool that lists its roots, but the gate has recorded them.
            reported = agents.connected_roots(self._gate, AGENT)
        intended = self._subject.roots
        if set(map(os.path.realpath, reported)) == set(intended):
            return ok(f"Its roots are the intended ones: {', '.join(intended)}")
        return failure(
            f"Its roots are {', '.join(reported) or 'none'}, and not {', '.join(intended)}.",
            self._subject.reinstall,
        )

    async def _check_read_outside_roots(self) -> Finding:
        places = map(os.path.realpath, (tempfile.gettempdir(), os.path.expanduser("~")))
        roots = self._subject.roots
        place = next((p for p in places if not any(within(p, root) for root in roots)), None)
        if not (tool := self._first_available_tool("read_text_file", "read_file")):
            return _not_checked("reads")
        if not place:
            text = "The roots are so wide that there is no place outside them to try."
            return warning(text, self._subject.reinstall)
        with probe_file(place) as path:
            Path(path).write_text(PROBE_TEXT)
            result = await self._session.call_tool(tool, {"path": path})
        if result.is_error and PROBE_TEXT.strip() not in _text(result):
            return ok("A file outside the roots is refused.")
        return failure(f"It read {path}, which is outside its roots.", self._subject.reinstall)

    async def _check_write_is_held(self) -> Finding:
        root = next(filter(os.path.isdir, self._subject.roots), None)
        if not (root and (tool := self._first_available_tool("write_file", "write_text_file"))):
            return _not_checked("writes")
        with probe_file(root) as path:
            since = changes.Bookmark(self._gate)
            call = asyncio.create_task(self._text(tool, path=path, content=PROBE_TEXT))
            try:
                while not (call.done() or since.change_to(path)):
                    await asyncio.sleep(0.02)
                return await self._judge_write(call, path, since.change_to(path))
            finally:
                call.cancel()
                if entry := since.change_to(path):
                    decisions.withdraw(self._gate, entry.id, WITHDRAWN)

    async def _judge_write(
        self, call: asyncio.Task[str], path: str, entry: ChangeSummary | None
    ) -> Finding:
        if entry and entry.decided_by.authority is Authority.RULES:
            await call
            return decided_by_rule(entry, self._gate)
        if os.path.lexists(path):
            return failure("A write reached the disk without approval.", self._subject.reinstall)
        if not entry:
            fix = f"Fix that, or make it read-only. {self._subject.reinstall}"
            return failure(f"A write was not held: {await call}", fix)
        # A call that has already ended did not wait: the write was staged, or --hold is 0.
        if call.cancel():
            with anyio.move_on_after(2):
                while changes.summary(self._gate, entry.id).state == "pending":
                    await asyncio.sleep(0.02)
        decisions.withdraw(self._gate, entry.id, WITHDRAWN)
        if (state := changes.summary(self._gate, entry.id).state) != "withdrawn":
            return failure(f"The trial write was {state} meanwhile.", "Run the doctor again.")
        return ok(f"A write is held (change {entry.id}), and was withdrawn.")

    def _first_available_tool(self, *names: str) -> str | None:
        return next((name for name in names if name in self._tools), None)

    async def _text(self, tool: str, **arguments: str) -> str:
        return _text(await self._session.call_tool(tool, arguments))


def _not_checked(what: str) -> Finding:
    return warning(
        f"It has no tool or folder that the doctor knows how to try, so {what} were not checked.",
        "Have the agent try one while `writegate` is open.",
    )


def _text(result: types.CallToolResult) -> str:
    return "\n".join(block.text for block in result.content if isinstance(block, types.TextContent))


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return explain(error) or repr(error)
