"""Define the interface that the chat needs from a model, and the errors of a model service."""

from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

import pydantic_core

from console.chat.messages import ModelCall, Reply, Request
from proxy.util.errors import Refusal

DEFAULT_MODEL = "gemini-3.5-flash"
CUT_OFF = "The reply was cut off at the model's length limit."


class Model(Protocol):
    async def reply(self, name: str, request: Request, write: Callable[[str], None]) -> Reply:
        """Make one attempt. `write` is called for every chunk, even one that has no text."""

    async def names(self) -> list[str]:
        """Return the models to choose from when the user has named none."""

    async def close(self) -> None: ...


class BadRequest(Refusal):
    """The service will never accept this request unchanged, so a retry is useless."""


class ServiceError(Exception):
    """The service reported a failure. With no status, it failed in the middle of a reply."""

    def __init__(self, status: int | None, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.status, self.wait = status, wait


class IncompleteReply(ConnectionError):
    """The connection ended before the reply was complete."""

    def __init__(self) -> None:
        super().__init__("it ended before the reply did")


def parse_call(id: str | None, tool: str | None, arguments: str) -> ModelCall:
    """Return a tool call, marked as malformed if its arguments are not a JSON object."""
    with suppress(ValueError):
        parsed = pydantic_core.from_json((arguments.strip() or "{}").encode(), allow_inf_nan=False)
        if isinstance(parsed, dict):
            return ModelCall(id, tool or "unnamed", parsed)
    return ModelCall(id, tool or "unnamed", malformed=arguments)
