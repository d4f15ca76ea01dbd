"""Define the messages of a chat, in a form that does not depend on any model service."""

from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

# One attachment or result may have this many characters, which is about 100,000 tokens.
LONGEST_TEXT = 400_000


@dataclass(frozen=True)
class Image:
    mime_type: str
    data: bytes


@dataclass(frozen=True)
class UserMessage:
    """The user's message, with its attachments."""

    text: str
    images: tuple[Image, ...] = ()


@dataclass(frozen=True, eq=False)
class ModelCall:
    id: str | None
    tool: str
    arguments: Json = field(default_factory=dict)
    malformed: str = ""  # This is what the model sent, if that was not a JSON object.


@dataclass(frozen=True)
class Reply:
    text: str
    calls: tuple[ModelCall, ...] = ()
    flaw: str = ""  # This sentence tells the user why the reply is incomplete.
    native: Any = None  # This is the service's own form, with the signatures that it needs back.


@dataclass(frozen=True)
class CallResult:
    call: ModelCall
    text: str
    failed: bool = False


@dataclass(frozen=True)
class CallResults:
    """One result for each call in the preceding reply."""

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
