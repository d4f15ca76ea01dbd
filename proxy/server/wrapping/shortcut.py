"""A read of one whole file, passed on and answered in one turn of the event loop."""

from functools import partial

from mcp_types import RequestId

from proxy import system
from proxy.disk.files import stamp
from proxy.gate.session import Session
from proxy.server.transport.file_reads import FileRead, renumbered
from proxy.server.transport.stdio import Stdio
from proxy.server.wrapping.dispatch import Gateway, tool_result
from proxy.server.wrapping.peer import Peer
from proxy.server.wrapping.upstream import Upstream

PATIENCE_SECONDS = 0.002  # nothing else is served meanwhile
BURST_SECONDS = 0.0  # only for programs that import it: no read is sent on an earlier scope


class Shortcut:
    """The quick route of a wrapped read. It checks nothing itself, but asks the scope."""

    def __init__(
        self, session: Session, stdio: Stdio, client: Peer, gateway: Gateway, server: Upstream
    ) -> None:
        self._session, self._stdio, self._client = session, stdio, client
        self._gateway, self._server = gateway, server

    def takes(self, read: FileRead) -> bool:
        """If not, the client has been told nothing, and the read is still to be served."""
        name, arguments = read.params.name, read.params.arguments
        if system.WINDOWS:  # where a pipe cannot be waited on
            return False
        if self._client.tasks or self._server.tasks:  # it must overtake nothing
            return False
        if not self._gateway.catalog.knows(name) or name in self._session.settings.hold_tool:
            return False
        try:
            scope = self._gateway.roots.known_scope()
        except Exception:  # the ordinary route will meet it too, and tell the client
            return False
        if self._session.has_news or not (scope and (file := scope.plain_file(arguments.path))):
            return False
        self._session.called()
        path, status = file
        arguments.path = path
        if not (number := self._server.send_alone(read)):
            return False
        scope.seen[path] = stamp(status)
        output = self._server.output_within(PATIENCE_SECONDS)
        if line := renumbered(output, number, read.id):
            self._stdio.write_bytes(line)
        else:
            self._hand_over(read.id, number, output)
        return True

    def _hand_over(self, asker: RequestId, number: int, output: bytes) -> None:
        """The reply is late, long or odd, so from here on this is a request like any other."""
        reply = self._server.expect(number)
        if output:
            self._server.read(output)
        serving = self._client.serve(asker, partial(tool_result, reply))
        serving.add_done_callback(lambda _: reply.cancel())  # it may be cancelled before it starts
