"""The agent's directories as the server's MCP Roots. The client's own would widen its reach."""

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
        self._told: tuple[str, ...] | None = None
        self._asked, self._telling = asyncio.Event(), asyncio.Lock()

    def answer(self) -> Json:
        self._told = self._session.scope().roots
        self._asked.set()
        return {"roots": [{"uri": pathlib.Path(root).as_uri()} for root in self._told]}

    async def scope(self) -> Scope:
        """As of now, once the server has learnt of a root that was added or revoked."""
        scope = self._session.scope()
        if self._told in (None, scope.roots) and not self._telling.locked():
            return scope
        async with self._telling:
            if self._told != (roots := self._session.scope().roots):
                self._told = roots
                self._asked.clear()
                self._server.notify("notifications/roots/list_changed", {})
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._asked.wait(), _ASKING_SECONDS)
                    await asyncio.sleep(_SETTLING_SECONDS)  # MCP has no word for "adopted"
        return self._session.scope()
