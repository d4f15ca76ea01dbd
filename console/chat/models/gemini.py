"""Stream replies from Gemini, through the `google-genai` SDK."""

import json
from collections.abc import Callable

from google import genai
from google.genai import errors, types

from console.chat.messages import CallResult, Message, Reply, Request, UserMessage
from console.chat.models.base import (
    CUT_OFF,
    DEFAULT_MODEL,
    BadRequest,
    IncompleteReply,
    ServiceError,
    parse_call,
)
from console.chat.models.waits import retry_after, seconds

_FLAWS = {
    "STOP": "",
    "MAX_TOKENS": CUT_OFF,
    "CONTINUATION": CUT_OFF,
    "MALFORMED_FUNCTION_CALL": "The model wrote a malformed tool call, which was not run.",
    "MALFORMED_RESPONSE": "The model wrote a malformed reply.",
    "UNEXPECTED_TOOL_CALL": "The model called an unknown tool.",
    "TOO_MANY_TOOL_CALLS": "The model made too many tool calls.",
}
# These finish reasons mean that one of the service's filters stopped the reply.
_BLOCKED = {
    "BLOCKLIST",
    "ESCALATION",
    "IMAGE_PROHIBITED_CONTENT",
    "IMAGE_RECITATION",
    "IMAGE_SAFETY",
    "LANGUAGE",
    "MODEL_ARMOR",
    "PROHIBITED_CONTENT",
    "PUP_LIMITED_DISABLED",
    "RECITATION",
    "SAFETY",
    "SPII",
}


class Gemini:
    def __init__(self, key: str) -> None:
        options = types.HttpOptions(api_version="v1beta")  # API v1 lacks the "-latest" models.
        self._client = genai.Client(api_key=key, vertexai=False, http_options=options)

    async def names(self) -> list[str]:
        return [DEFAULT_MODEL]

    async def close(self) -> None:
        await self._client.aio.aclose()

    async def reply(self, name: str, request: Request, write: Callable[[str], None]) -> Reply:
        parts: list[types.Part] = []
        finish = None
        try:
            async for chunk in await self._client.aio.models.generate_content_stream(
                model=name, contents=[*map(_content, request.history)], config=_config(request)
            ):
                if chunk.prompt_feedback and (reason := chunk.prompt_feedback.block_reason):
                    raise BadRequest(f"Gemini blocked the request ({reason.value}).")
                candidate = (chunk.candidates or [types.Candidate()])[0]
                new = (candidate.content and candidate.content.parts) or []
                parts += new
                finish = candidate.finish_reason or finish
                write(_text(new))
        except errors.APIError as error:
            raise ServiceError(
                error.code, error.message or str(error), _retry_delay(error)
            ) from None
        if not finish:
            raise IncompleteReply
        calls = tuple(
            parse_call(call.id, call.name, json.dumps(call.args or {}))
            for part in parts
            if (call := part.function_call)
        )
        # A stream may end on a part with nothing in it, which the service refuses to take back.
        kept = [part for part in parts if any(part.model_dump().values())]
        return Reply(
            _text(parts), calls, _flaw(finish.value), types.Content(role="model", parts=kept)
        )


def _flaw(ending: str) -> str:
    """Return why a reply with this finish reason is incomplete, or "" if it is complete."""
    if ending in _BLOCKED:
        return f"Gemini blocked the reply ({ending})."
    return _FLAWS.get(ending, f"Gemini ended the reply early ({ending}).")


def _config(request: Request) -> types.GenerateContentConfig:
    functions = [
        types.FunctionDeclaration(
            name=tool.name, description=tool.description, parameters_json_schema=tool.schema
        )
        for tool in request.tools
    ]
    return types.GenerateContentConfig(
        system_instruction=request.instructions,
        tools=[types.Tool(function_declarations=functions)],
        automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
    )


def _content(message: Message) -> types.Content:
    if isinstance(message, UserMessage):
        images = [types.Part.from_bytes(data=i.data, mime_type=i.mime_type) for i in message.images]
        return types.Content(role="user", parts=[types.Part(text=message.text), *images])
    if isinstance(message, Reply):
        return message.native or types.Content(role="model", parts=[types.Part(text=message.text)])
    return types.Content(role="user", parts=[*map(_response, message.results)])


def _response(result: CallResult) -> types.Part:
    call, response = result.call, {"error" if result.failed else "output": result.text}
    return types.Part(
        function_response=types.FunctionResponse(id=call.id, name=call.tool, response=response)
    )


def _text(parts: list[types.Part]) -> str:
    return "".join(part.text for part in parts if part.text and not part.thought)


def _retry_delay(error: errors.APIError) -> float | None:
    match error.details:
        case {"error": {"details": [*details]}}:
            for detail in details:
                match detail:
                    case {"retryDelay": str(delay)}:
                        return seconds(delay.removesuffix("s"))
    return retry_after(getattr(error.response, "headers", {}))
