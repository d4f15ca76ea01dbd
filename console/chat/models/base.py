"""What the chat needs of a model, and the errors that a model service can give."""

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
        """One attempt. `write` gets the text of each chunk, even of a chunk that has none."""

    async def names(self) -> list[str]:
        """The models to choose from, if the person named none."""

    async def close(self) -> None: ...


class BadRequest(Refusal):
    """The service will never take this request as it stands."""


class ServiceError(Exception):
    """The service said that it failed. With no status, it did so in the middle of a reply."""

    def __init__(self, status: int | None, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.status, self.wait = status, wait


class IncompleteReply(ConnectionError):
    def __init__(self) -> None:
        super().__init__("it ended before the reply did")


def parse_call(id: str | None, tool: str | None, arguments: str) -> ModelCall:
    with suppress(ValueError):
        parsed = pydantic_core.from_json((arguments.strip() or "{}").encode(), allow_inf_nan=False)
        if isinstance(parsed, dict):
            return ModelCall(id, tool or "unnamed", parsed)
    return ModelCall(id, tool or "unnamed", malformed=arguments)
