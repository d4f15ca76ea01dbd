"""Read a client's name and its MCP Roots, the directories that the client asks to work in."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import anyio
import mcp_types as types
from mcp.shared.exceptions import MCPError
from mcp_types.methods import INPUT_REQUIRED_METHODS
from pydantic import ValidationError

from proxy.disk.scope import path_of_uri, real_folder
from proxy.gate.session import Session
from proxy.server.arguments import Json
from proxy.util.errors import Refusal

UNNAMED = "agent"
NAME_LENGTH = 60
_ANSWER_SECONDS = 10


def client_name(params: Mapping[str, Any] | None) -> str | None:
    match params:
        case {"clientInfo": {"name": str(name)}}:
            return name[:NAME_LENGTH]
        case {"_meta": {types.CLIENT_INFO_META_KEY: {"name": str(name)}}}:
            return name[:NAME_LENGTH]
    return None


def usable_roots(folders: Iterable[str]) -> tuple[str, ...]:
    """Return the real paths of the folders, and skip with a warning each one that is unusable."""
    roots = {}
    for folder in folders:
        try:
            roots[real_folder(folder)] = True
        except Refusal as refusal:
            logging.getLogger("writegate").warning("%s It is skipped.", refusal)
    return tuple(roots)


class ClientRoots:
    """Tracks the client's MCP Roots, which are used only if the user named no directory."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._uses_client_roots = not session.agent.roots
        self.current = not self._uses_client_roots
        self._given: tuple[str, ...] = ()
        self._asking = asyncio.Lock()

    def changed(self) -> None:
        self.current = not self._uses_client_roots

    async def fetch(self, ask: Callable[[], Awaitable[object]]) -> None:
        """Get the roots from a client that made a handshake. `ask` sends it roots/list."""
        async with self._asking:
            if not self.current:
                with suppress(MCPError, ValidationError), anyio.move_on_after(_ANSWER_SECONDS):
                    self._apply_roots(await ask())
                self.current = True

    def exchange(self, method: str, params: Mapping[str, Any]) -> Json | None:
        """Get the roots from a client of the 2026 protocol, which has no handshake.

        Return a result that asks for the roots, or None if there is no need to ask. The client then
        repeats its call with the answer.
        """
        if self.current or method not in INPUT_REQUIRED_METHODS:
            return None
        match params:
            case {"inputResponses": {"roots": answer}}:
                self.current = True
                with suppress(ValidationError):
                    self._apply_roots(answer)
                return None
        requests = {"roots": {"method": "roots/list"}}
        return {"resultType": "input_required", "inputRequests": requests}

    def _apply_roots(self, answer: object) -> None:
        """Use the client's roots, but keep the additions and revocations that the user has made."""
        roots = types.ListRootsResult.model_validate(answer).roots
        given = usable_roots(path_of_uri(str(root.uri)) for root in roots)
        now = self._session.gate.agents.get(self._session.agent.id).roots
        kept = [root for root in now if root in given or root not in self._given]
        new = [root for root in given if root not in self._given and root not in kept]
        new = [] if self._given and self._session.settings.fixed_roots else new
        self._session.update(roots=(*kept, *new)[: self._session.settings.max_roots])
        self._given = given
