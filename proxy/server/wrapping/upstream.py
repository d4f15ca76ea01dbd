"""The wrapped server. Whatever becomes of it, every request to it ends."""

import asyncio
import json
import logging
import os
from collections.abc import Sequence
from contextlib import suppress

from proxy.server.arguments import Json
from proxy.server.replies import sendable
from proxy.server.transport.framing import BadLine, Decoder, encode, parse
from proxy.server.wrapping.peer import OnNotification, OnRequest, Peer
from proxy.server.wrapping.process import ServerProcess
from proxy.util.errors import Refusal

JUNK_SECONDS = 5
_QUOTED = 200


class Upstream(Peer):
    """The wrapped server, as a peer whose process the proxy starts and ends."""

    def __init__(
        self,
        command: Sequence[str],
        line_limit: int,
        on_request: OnRequest,
        on_notification: OnNotification,
    ) -> None:
        super().__init__(self._write, on_request, on_notification)
        self.problem = ""  # why it can no longer be used
        self.ended = asyncio.Event()
        self._command = command
        self._process = ServerProcess(self._read, self.give_up)
        self._decoder = Decoder(line_limit, _parse_leniently)
        self._spoke = False
        self._junk = ""  # since its last message

    async def start(self) -> None:
        try:
            await self._process.start(self._command)
        except Refusal as refusal:
            self.give_up(str(refusal))

    async def stop(self) -> None:
        await self._process.stop()
        self.give_up("was stopped, because the client has gone.")

    def give_up(self, what_it_did: str) -> None:
        if not self.problem:
            junk = f" It printed this, which is not JSON-RPC: {self._junk}" * bool(self._junk)
            self.problem = self._about(what_it_did + junk)
            self._fail(list(self._replies.values()), self.problem)
            self.ended.set()

    async def request(self, method: str, params: Json) -> Json:
        if self.problem:
            raise Refusal(self.problem)
        return await super().request(method, params)

    def _write(self, message: Json) -> None:
        self._process.write(encode(message) + b"\n")
        if self._junk and not self._spoke:
            self._loop.call_soon(self._expect_soon)

    def _read(self, chunk: bytes) -> None:
        for message in self._decoder.feed(chunk):
            if isinstance(message, BadLine):
                self._junk = ascii(message.start[:_QUOTED].decode(errors="replace").rstrip())
                warning = self._about(f"printed a line that is not JSON-RPC: {self._junk}")
                logging.getLogger("writegate").warning("%s", warning)
                self._expect_soon()
            else:
                self._spoke, self._junk = True, ""
                self.receive(message)

    def _expect_soon(self) -> None:
        """Junk may be a stray log line, or all that will ever come of a reply."""
        if self._replies:
            problem = self._about(f"gave no reply, but this, which is not JSON-RPC: {self._junk}")
            self._loop.call_later(JUNK_SECONDS, self._fail, list(self._replies.values()), problem)

    def _fail(self, replies: list[asyncio.Future[Json]], problem: str) -> None:
        for reply in replies:
            if not reply.done():
                reply.set_exception(Refusal(problem))

    def _about(self, what_it_did: str) -> str:
        return f"The wrapped server ({os.path.basename(self._command[0])}) {what_it_did}"


def _parse_leniently(line: bytes) -> Json:
    """A server that cuts its text short may leave half a character, which its clients accept."""
    try:
        return parse(line)
    except BadLine:
        with suppress(ValueError, RecursionError):
            data = json.loads(line.decode(errors="replace"))
            return parse(sendable(json.dumps(data, ensure_ascii=False)).encode())
        raise
