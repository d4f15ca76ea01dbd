"""Give the wrapped server the agent's allowed directories as its MCP Roots.

The client's own roots are not passed on, because they could give the server wider access.
"""

import asyncio
import pathlib
from contextlib import suppress

from proxy.disk.scope import Scope
from proxy.gate.session import Session
from proxy.server.arguments import Json
from proxy.server.wrapping.peer import Peer

_ASKING_SECONDS, _SETTLING_SECONDS = 1, 0.1


class ServerRoots:
    """The roots that the wrapped server was last told of, kept equal to the agent's."""

    def __init__(self, session: Session, server: Peer) -> None:
        self._session, self._server = session, server
        self._sent_roots: tuple[str, ...] | None = None
        self._asked, self._notifying = asyncio.Event(), asyncio.Lock()

    def answer(self) -> Json:
        """Return the result for the server's roots/list request."""
        self._sent_roots = self._session.scope().roots
        self._asked.set()
        return {"roots": [{"uri": pathlib.Path(root).as_uri()} for root in self._sent_roots]}

    async def scope(self) -> Scope:
        """Return the current scope, after telling the server of any added or revoked root."""
        scope = self._session.scope()
        if self._sent_roots in (None, scope.roots) and not self._notifying.locked():
            return scope
        async with self._notifying:
            if self._sent_roots != (roots := self._session.scope().roots):
                self._sent_roots = roots
                self._asked.clear()
                self._server.notify("notifications/roots/list_changed", {})
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._asked.wait(), _ASKING_SECONDS)
                    # In MCP, a server does not confirm that it has applied new roots.
                    await asyncio.sleep(_SETTLING_SECONDS)
        return self._session.scope()
