"""Describe an agent's headless mode: its command lines, and what the events in its output mean."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from proxy.agents.client_config import Json
from proxy.agents.network import values_at

CONVERSATION = "{conversation}"  # In a command line, this stands for the conversation's id.
# The id goes on a command line, where it must not be taken for an option.
CONVERSATION_ID = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
# The first of these arguments that a tool's call has says most about the call.
_TELLING_ARGUMENTS = ("command", "file_path", "filePath", "pattern", "path", "url", "query")


class AgentEvent(NamedTuple):
    """One thing that a headless agent reports.

    | Kind           | Its text is                                                     |
    |----------------|-----------------------------------------------------------------|
    | `conversation` | The id under which the agent has saved its conversation.        |
    | `words`        | A whole message to the person.                                  |
    | `fragment`     | The next piece of such a message.                               |
    | `call`         | A tool's name, and its main argument.                           |
    | `result`       | What a tool returned.                                           |
    | `warning`      | A problem after which the agent goes on.                        |
    | `failure`      | The problem with which the agent ends, whatever its exit status |
    """

    kind: Literal["conversation", "words", "fragment", "call", "result", "warning", "failure"]
    text: str


class HeadlessMode(NamedTuple):
    """How an agent works with no person. Each command line starts with the agent's program.

    With `start` and `resume`, the agent asks for no permission, reads its prompt from standard
    input, and prints one JSON event to a line.
    """

    start: tuple[str, ...]
    resume: tuple[str, ...]
    reopen: tuple[str, ...]  # This opens the conversation in the agent's own screen.
    read: Callable[[Json], Iterable[AgentEvent]]
    variables: Mapping[str, str] = {}
    # In the agent's first folder, this matches where conversations are saved, if that is not the
    # folder's `conversations`.
    saved_in: str = ""


def with_conversation(command: Iterable[str], conversation: str) -> list[str]:
    return [word.replace(CONVERSATION, conversation) for word in command]


def text_at(value: object, *keys: str) -> str:
    """Return the texts under a path of keys, joined by line breaks. `*` stands for every item."""
    return "\n".join(found for found in values_at(value, *keys) if isinstance(found, str))


def tool_call(name: str, arguments: object) -> AgentEvent:
    """Return the event for a call, with its one argument that says most."""
    telling = (text_at(arguments, key) for key in _TELLING_ARGUMENTS)
    rest = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return AgentEvent("call", f"{name} {next(filter(None, telling), rest if arguments else '')}")


def read_message_stream(event: Json) -> Iterator[AgentEvent]:
    """Read an event of Claude Code's `stream-json` format, which Qwen Code prints too."""
    kind = event.get("type")
    if kind == "system" and event.get("subtype") == "init":
        yield AgentEvent("conversation", text_at(event, "session_id"))
    elif kind == "system" and event.get("subtype") == "api_retry":
        yield AgentEvent("warning", f"The model did not answer: {text_at(event, 'error')}")
    elif kind == "result" and event.get("is_error"):
        causes = (("result",), ("error", "message"), ("errors", "*"), ("subtype",))
        yield AgentEvent("failure", next(filter(None, (text_at(event, *c) for c in causes)), ""))
    for block in values_at(event, "message", "content", "*"):
        block_kind = text_at(block, "type")
        if block_kind == "text" and kind == "assistant":
            yield AgentEvent("words", text_at(block, "text"))
        elif block_kind == "tool_use":
            yield tool_call(text_at(block, "name"), next(values_at(block, "input"), None))
        elif block_kind == "tool_result":
            content = text_at(block, "content") or text_at(block, "content", "*", "text")
            yield AgentEvent("result", content)
