"""A conversation, in no model service's format."""

from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

LONGEST_TEXT = 400_000  # characters in one attachment or one result: about 100,000 tokens


@dataclass(frozen=True)
class Image:
    mime_type: str
    data: bytes


@dataclass(frozen=True)
class UserMessage:
    """What the person said, with what they attached."""

    text: str
    images: tuple[Image, ...] = ()


@dataclass(frozen=True, eq=False)
class ModelCall:
    id: str | None
    tool: str
    arguments: Json = field(default_factory=dict)
    malformed: str = ""  # what the model sent, if that was not a JSON object


@dataclass(frozen=True)
class Reply:
    text: str
    calls: tuple[ModelCall, ...] = ()
    flaw: str = ""  # why it is not whole, as a sentence for the person
    native: Any = None  # as its service sent it, with the signatures that it wants back


@dataclass(frozen=True)
class CallResult:
    call: ModelCall
    text: str
    failed: bool = False


@dataclass(frozen=True)
class CallResults:
    """One for each call of the reply before it."""

    results: tuple[CallResult, ...]


Message = UserMessage | Reply | CallResults


@dataclass(frozen=True)
class ToolSchema:
    name: str
    description: str
    schema: Json
    changes: bool


@dataclass(frozen=True)
class Request:
    instructions: str
    history: list[Message]
    tools: list[ToolSchema]
