"""Build tool results, and keep them under the size at which clients drop the connection.

Throughout this module, `most` is --max-reply in characters, and 0 means no limit.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from typing import Self

import pydantic_core

from proxy.disk.read.file_contents import LONGEST_ESCAPE
from proxy.server.arguments import Json
from proxy.server.tools import Reply
from proxy.util.errors import Refusal
from proxy.util.units import KB, MB

WIRE_LIMIT = 10 * MB - 128 * KB  # The rest is for the envelope and unread messages.
TEXT_LIMIT = WIRE_LIMIT // 2  # `structuredContent` repeats the text.
_SURROGATE = re.compile("[\ud800-\udfff]")


class Fitting(str):
    """Text that is known to fit in a reply, which saves measuring it a second time."""


class TextWithNote(str):
    """Text that a program may parse, with a note that must be sent apart from the text."""

    note: str

    def __new__(cls, text: str, note: str) -> Self:
        noted = super().__new__(cls, text)
        noted.note = note
        return noted


def sendable(text: str) -> str:
    """Replace the surrogates that stand for undecodable bytes in file names and content."""
    try:
        text.isascii() or text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text)
    return text


def wire_size(text: str) -> int:
    """Return the size of the text in bytes when it is encoded as a JSON string."""
    return len(pydantic_core.to_json(sendable(text)))


def fits(text: str, limit: int = TEXT_LIMIT) -> bool:
    return len(text) * LONGEST_ESCAPE <= limit or wire_size(text) <= limit


def join_lines_that_fit(
    lines: Iterable[str], advice: str, limit: int = TEXT_LIMIT - KB, most: int = 0
) -> str:
    """Join as many lines as fit. If some are left out, a last line says so and gives `advice`."""
    kept, size, length = list[str](), 0, -1

    def cut_to(count: int) -> str:
        note = f"[Cut after {count:,} lines: the rest does not fit in a reply. {advice}]"
        return "\n".join([*kept[:count], note])

    for line in lines:
        size, length = size + wire_size(line), length + len(line) + 1
        if size > limit or 0 < most < length:
            return cut_to(fitting_count(len(kept), cut_to, most))
        kept.append(line)
    return "\n".join(kept)


def fitting_count(count: int, reply_with: Callable[[int], str], most: int) -> int:
    """Return how many of `count` items fit in a reply that `reply_with` builds."""
    if not most:
        return count
    return bisect_right(range(1, min(count, most) + 1), most, key=lambda n: len(reply_with(n)))


def whole_lines(text: str, room: int) -> str:
    """Return the lines that end within `room` characters, or else the start of the first line."""
    start = text[: max(room, 0)]
    return start[: start.rfind("\n") + 1] or start


def shortened(text: str, most: int = 0) -> str:
    """Cut the text to fit. Use this for a reply that must be sent, or that no call can narrow."""
    if not fits(text):
        most = min(most or TEXT_LIMIT, TEXT_LIMIT // 8)
    if not 0 < most < len(text):
        return text
    fence = found[0] + "\n" if (found := re.match("`{3,20}", text)) else ""
    ending = f"{fence}[The rest of this reply was cut.]"
    return whole_lines(text, most - len(ending) - 1).removesuffix("\n") + f"\n{ending}"


def success(reply: Reply, structured: bool) -> Json:
    if isinstance(reply, TextWithNote):
        return with_notice(success(str(reply), structured), reply.note)
    if isinstance(reply, str):
        reply = sendable(reply)
        if not (
            isinstance(reply, Fitting) or fits(reply, TEXT_LIMIT if structured else WIRE_LIMIT)
        ):
            raise Refusal("The reply would be over 10 MiB, which clients refuse. Ask for less.")
    result: Json = {
        "content": [{"type": "text", "text": reply}] if isinstance(reply, str) else reply
    }
    return result | {"structuredContent": {"content": reply}} if structured else result


def failure(message: str) -> Json:
    return {"content": [{"type": "text", "text": sendable(shortened(message))}], "isError": True}


def with_notice(result: Json, notice: str) -> Json:
    """Add the notice in a block of its own, so that it is never taken for part of a file."""
    block = {"type": "text", "text": sendable(notice)}
    result = result | {"content": [*result["content"], block]}
    if "structuredContent" in result:  # Some clients show the model nothing else.
        notices = filter(None, [result["structuredContent"].get("notice"), block["text"]])
        result["structuredContent"] = result["structuredContent"] | {"notice": "\n".join(notices)}
    return result
