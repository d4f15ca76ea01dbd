"""Stream replies from any server with OpenAI's Chat Completions API, through the `openai` SDK."""

import base64
import json
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import openai
from openai.types.chat.chat_completion_chunk import Choice, ChoiceDelta, ChoiceDeltaToolCall

from console.chat.messages import Json, Message, Reply, Request, UserMessage
from console.chat.models.base import CUT_OFF, IncompleteReply, ServiceError, parse_call
from console.chat.models.reasoning import joined_blocks
from console.chat.models.waits import retry_after
from proxy.server.replies import sendable

# These finish reasons, from OpenAI and from other servers, mean that a reply is complete.
_COMPLETE_REASONS = {
    "stop",
    "tool_calls",
    "function_call",
    "complete",
    "end_turn",
    "eos",
    "eos_token",
    "stop_sequence",
    "tool_call",
    "tool_use",
}
_FLAWS = {
    "length": CUT_OFF,
    "model_length": CUT_OFF,
    "content_filter": "The server's content filter blocked the reply.",
}


class OpenAICompatible:
    def __init__(self, base_url: str, key: str) -> None:
        # The SDK insists on a key, which local servers ignore.
        self._client = openai.AsyncOpenAI(
            base_url=base_url, api_key=key or "none", max_retries=0, timeout=None
        )

    async def names(self) -> list[str]:
        with _service_errors():
            page = await self._client.models.list()
        return [model.id for model in page.data or () if "embed" not in model.id]

    async def close(self) -> None:
        await self._client.close()

    async def reply(self, name: str, request: Request, write: Callable[[str], None]) -> Reply:
        messages: list[Any] = [{"role": "system", "content": request.instructions}]
        messages += [wire for message in request.history for wire in _api_messages(message)]
        tools: list[Any] = [
            {
                "type": "function",
                "function": {"name": t.name, "description": t.description, "parameters": t.schema},
            }
            for t in request.tools
        ]
        draft, finish = _Draft(), None
        with _service_errors():
            async with await self._client.chat.completions.create(
                model=name, messages=messages, tools=tools, stream=True
            ) as stream:
                async for chunk in stream:
                    for choice in chunk.choices or ():
                        _raise_if_failed(choice)
                        finish = choice.finish_reason or finish
                        write(draft.add(choice.delta or ChoiceDelta()))
        if not finish:
            raise IncompleteReply
        return draft.reply(_flaw(finish))


def _raise_if_failed(choice: Choice) -> None:
    """Raise for an error inside a choice. The SDK raises only for an error beside the choices."""
    match getattr(choice, "error", None):
        case {"message": str(message)} | str(message) if message:
            raise ServiceError(None, message)
    if str(choice.finish_reason) == "error":
        raise ServiceError(None, "The reply ended in an error.")


def _flaw(ending: str) -> str:
    """Return why a reply with this finish reason is incomplete, or "" if it is complete."""
    if ending.lower() in _COMPLETE_REASONS:
        return ""
    return _FLAWS.get(ending.lower(), f"The server ended the reply early ({ending[:100]}).")


@dataclass
class _DraftCall:
    index: int | None
    id: str | None
    name: str = ""
    arguments: str = ""
    extra: Json = field(default_factory=dict)  # One example is a thought signature.


@dataclass
class _Draft:
    """A reply, as far as it has been streamed."""

    text: str = ""
    refusal: str = ""
    reasoning: str = ""
    reasoning_details: list[Json] = field(default_factory=list)
    calls: list[_DraftCall] = field(default_factory=list)

    def add(self, delta: ChoiceDelta) -> str:
        """Add a streamed piece to the reply, and return its new text."""
        self.text += delta.content or ""
        self.refusal += delta.refusal or ""
        self.reasoning += getattr(delta, "reasoning_content", None) or ""
        self.reasoning_details += getattr(delta, "reasoning_details", None) or []
        for piece in delta.tool_calls or ():
            call = self._call_of(piece)
            call.extra |= piece.model_extra or {}
            if function := piece.function:
                call.name = function.name or call.name
                arguments: object = function.arguments or ""
                call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)
        return delta.content or ""

    def _call_of(self, piece: ChoiceDeltaToolCall) -> _DraftCall:
        # Some servers give every call the same index, or none. Then a new id starts a new call,
        # and where there are no ids either, a name does.
        only_named = piece.index is None and not piece.id and piece.function and piece.function.name
        for call in [] if only_named else self.calls[::-1]:
            if call.index == piece.index and (piece.id or call.id) == call.id:
                return call
        self.calls.append(_DraftCall(piece.index, piece.id))
        return self.calls[-1]

    def reply(self, flaw: str) -> Reply:
        calls = tuple(
            parse_call(call.id or secrets.token_hex(5), sendable(call.name), call.arguments)
            for call in self.calls
        )
        native: Json = {"role": "assistant", "content": sendable(self.text)}
        if calls:
            # Servers parse the arguments in the history, so malformed ones go back as {}.
            native["tool_calls"] = [
                draft.extra
                | {
                    "id": call.id,
                    "type": "function",
                    "function": {
                        "name": call.tool,
                        "arguments": json.dumps(call.arguments, ensure_ascii=False),
                    },
                }
                for draft, call in zip(self.calls, calls, strict=True)
            ]
            if self.reasoning:
                native["reasoning_content"] = sendable(self.reasoning)
        if self.reasoning_details:
            native["reasoning_details"] = joined_blocks(self.reasoning_details)
        refusal = self.refusal and f"The model refused: {self.refusal}"
        return Reply(sendable(self.text), calls, refusal or flaw, native)


def _api_messages(message: Message) -> list[Json]:
    if isinstance(message, UserMessage):
        urls = [
            f"data:{i.mime_type};base64,{base64.b64encode(i.data).decode()}" for i in message.images
        ]
        images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        content = [{"type": "text", "text": message.text}, *images] if images else message.text
        return [{"role": "user", "content": content}]
    if isinstance(message, Reply):
        return [message.native or {"role": "assistant", "content": message.text}]
    return [
        {
            "role": "tool",
            "tool_call_id": r.call.id,
            "content": f"Error: {r.text}" if r.failed else r.text,
        }
        for r in message.results
    ]


@contextmanager
def _service_errors() -> Iterator[None]:
    try:
        yield
    except openai.APIConnectionError:
        raise
    except openai.APIStatusError as error:
        wait = retry_after(error.response.headers)
        raise ServiceError(error.status_code, _message(error), wait) from None
    except openai.APIError as error:
        raise ServiceError(None, _message(error)) from None


def _message(error: openai.APIError) -> str:
    match error.body:
        case {"message": str(message)} | {"detail": str(message)} | str(message):
            return message
    return error.message
