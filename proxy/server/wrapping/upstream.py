"""Send requests to the wrapped server, and fail them if it exits or prints invalid output."""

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
_QUOTED_BYTES = 200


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
        self.problem = ""  # This says why the server can no longer be used.
        self.ended = asyncio.Event()
        self._command = command
        self._process = ServerProcess(self._read, self.give_up)
        self._decoder = Decoder(line_limit, _parse_leniently)
        self._has_sent_message = False
        self._invalid_line = ""  # This is the last invalid line since the last valid message.

    async def start(self) -> None:
        try:
            await self._process.start(self._command)
        except Refusal as refusal:
            self.give_up(str(refusal))

    async def stop(self) -> None:
        await self._process.stop()
        self.give_up("was stopped, because the client has gone.")

    def give_up(self, what_it_did: str) -> None:
        """Mark the server as unusable, and fail every open request with the reason."""
        if not self.problem:
            if self._invalid_line:
                what_it_did += f" It printed this, which is not JSON-RPC: {self._invalid_line}"
            self.problem = self._describe_problem(what_it_did)
            self._fail(list(self._replies.values()), self.problem)
            self.ended.set()

    async def request(self, method: str, params: Json) -> Json:
        if self.problem:
            raise Refusal(self.problem)
        return await super().request(method, params)

    def _write(self, message: Json) -> None:
        self._process.write(encode(message) + b"\n")
        if self._invalid_line and not self._has_sent_message:
            self._loop.call_soon(self._set_reply_deadline)

    def _read(self, chunk: bytes) -> None:
        for message in self._decoder.feed(chunk):
            if isinstance(message, BadLine):
                self._invalid_line = ascii(
                    message.start[:_QUOTED_BYTES].decode(errors="replace").rstrip()
                )
                warning = self._describe_problem(
                    f"printed a line that is not JSON-RPC: {self._invalid_line}"
                )
                logging.getLogger("writegate").warning("%s", warning)
                self._set_reply_deadline()
            else:
                self._has_sent_message, self._invalid_line = True, ""
                self.receive(message)

    def _set_reply_deadline(self) -> None:
        """Fail the open requests unless they are answered within `JUNK_SECONDS`.

        An invalid line may be a stray log line, or it may be the only reply that will come.
        """
        if self._replies:
            problem = self._describe_problem(
                f"gave no reply, but this, which is not JSON-RPC: {self._invalid_line}"
            )
            self._loop.call_later(JUNK_SECONDS, self._fail, list(self._replies.values()), problem)

    def _fail(self, replies: list[asyncio.Future[Json]], problem: str) -> None:
        for reply in replies:
            if not reply.done():
                reply.set_exception(Refusal(problem))

    def _describe_problem(self, what_it_did: str) -> str:
        return f"The wrapped server ({os.path.basename(self._command[0])}) {what_it_did}"


def _parse_leniently(line: bytes) -> Json:
    """Parse a line, and repair half characters.

    A server that cuts its text short may leave one, and its usual clients accept that.
    """
    try:
        return parse(line)
    except BadLine:
        with suppress(ValueError, RecursionError):
            data = json.loads(line.decode(errors="replace"))
            return parse(sendable(json.dumps(data, ensure_ascii=False)).encode())
        raise
