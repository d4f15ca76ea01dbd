"""A read of one whole file, passed on and answered in one turn of the event loop."""

import time
from functools import partial

from mcp_types import RequestId

from proxy.disk.files import stamp
from proxy.disk.scope import Scope
from proxy.gate.session import Session
from proxy.server.transport.file_reads import FileRead, renumbered
from proxy.server.transport.stdio import Stdio
from proxy.server.wrapping.dispatch import Gateway, tool_result
from proxy.server.wrapping.peer import Peer
from proxy.server.wrapping.upstream import Upstream

PATIENCE_SECONDS = 0.002  # nothing else is served meanwhile
BURST_SECONDS = 0.01  # for so long, a scope is good enough to send a read, but not to answer it


class Shortcut:
    def __init__(
        self, session: Session, stdio: Stdio, client: Peer, gateway: Gateway, server: Upstream
    ) -> None:
        self._session, self._stdio, self._client = session, stdio, client
        self._gateway, self._server = gateway, server
        self._scope: Scope | None = None
        self._burst_ends = 0.0

    def takes(self, read: FileRead) -> bool:
        """If not, the client has been told nothing, and the read is still to be served."""
        name, arguments = read.params.name, read.params.arguments
        if self._client.tasks or self._server.tasks:  # it must overtake nothing
            return False
        if not self._gateway.catalog.knows(name) or name in self._session.settings.hold_tool:
            return False
        in_burst = time.monotonic() < self._burst_ends
        scope = self._scope if in_burst else self._current_scope()
        if not (scope and (file := scope.plain_file(arguments.path))):
            return False
        path, status = file
        arguments.path = path
        if not (number := self._server.send_alone(read)):
            return False
        # The server is at work now, so what follows hardly delays the reply.
        now = self._current_scope() if in_burst else scope
        if now is not scope and not (now and now.plain_file(path)):
            self._server.expect(number).cancel()
            return False
        scope.seen[path] = stamp(status)
        output = self._server.output_within(PATIENCE_SECONDS)
        if line := renumbered(output, number, read.id):
            self._stdio.write_bytes(line)
        else:
            self._hand_over(read.id, number, output)
        return True

    def _current_scope(self) -> Scope | None:
        try:
            self._scope = self._gateway.roots.known_scope()
        except Exception:  # the ordinary route will meet it too, and tell the client
            self._scope = None
        self._burst_ends = time.monotonic() + BURST_SECONDS
        return self._scope

    def _hand_over(self, asker: RequestId, number: int, output: bytes) -> None:
        """The reply is late, long or odd, so from here on this is a request like any other."""
        reply = self._server.expect(number)
        if output:
            self._server.read(output)
        serving = self._client.serve(asker, partial(tool_result, reply))
        serving.add_done_callback(lambda _: reply.cancel())  # it may be cancelled before it starts
