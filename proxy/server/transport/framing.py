"""Split a byte stream into JSON-RPC messages, one per line, and validate and encode them.

A message is a plain dict, because building the SDK's models would take most of a relay's time.
"""

import codecs
import re
from collections.abc import Callable, Iterator

import pydantic_core
from mcp_types import INVALID_REQUEST, PARSE_ERROR

from proxy.server.arguments import Json
from proxy.util.units import format_size

_KEPT_END_BYTES = 512
_ID = rb'"id"\s*:\s*(-?\d{1,18}|"[ !#-\[\]-~]{0,200}")(?=\s*[,}])'


class BadLine(Exception):
    """A line that is not a JSON-RPC message, with the error that answers it."""

    def __init__(self, code: int, message: str, line: bytes, *, has_id: bool = True) -> None:
        super().__init__(message)
        self.start = line[:_KEPT_END_BYTES]
        error = {"code": code, "message": message}
        self.reply = {"jsonrpc": "2.0", "id": _id_in(line) if has_id else None, "error": error}


def _id_in(line: bytes) -> int | str | None:
    """Find the request id in an unparsable line. Clients put it before or after the parameters."""
    found = re.search(_ID, line[:_KEPT_END_BYTES].partition(b'"params"')[0]) or re.search(
        _ID + rb"\s*}\s*$", line[-_KEPT_END_BYTES:]
    )
    if not found:
        return None
    return found[1][1:-1].decode() if b'"' in found[1] else int(found[1])


def parse(line: bytes) -> Json:
    """Parse one line, or raise `BadLine`. A message without a `method` is a response."""
    try:
        message = pydantic_core.from_json(line, allow_inf_nan=False, cache_strings="keys")
    except ValueError as error:
        deep = "recursion limit" in str(error)
        cause = "nests more than 200 deep" if deep else f"is not JSON in UTF-8 ({error})"
        problem = f"Parse error: the line {cause}. Nothing was done."
        raise BadLine(PARSE_ERROR, problem, line) from None
    if not isinstance(message, dict):
        problem = "Invalid request: each line must be one JSON object, and batches are not served."
        raise BadLine(INVALID_REQUEST, problem, line, has_id=False)
    if "method" not in message and ("result" in message or "error" in message):
        if not _is_response(message):
            # A response's id is one of ours. The client would mistake an error with that id for the
            # answer to a request of its own.
            problem = "Invalid request: it is not a well-formed response."
            raise BadLine(INVALID_REQUEST, problem, line, has_id=False)
    elif flaw := _request_problem(message):
        raise BadLine(INVALID_REQUEST, f"Invalid request: {flaw}.", line)
    return message


def _request_problem(message: Json) -> str:
    if message.get("jsonrpc") != "2.0":
        return '`jsonrpc` must be "2.0"'
    if type(message.get("id", 0)) not in (int, str):
        return "`id` must be a whole number or a string"
    if not isinstance(message.get("method"), str):
        return "`method` must be a string"
    if message.get("params") is not None and not isinstance(message["params"], dict):
        return "`params` must be an object"
    return ""


def _is_response(message: Json) -> bool:
    if message.get("jsonrpc") != "2.0":
        return False
    if isinstance(message.get("result"), dict):
        return type(message.get("id")) in (int, str)
    match message:
        case {"id": int() | str() | None as number, "error": {"code": int(), "message": str()}}:
            return not isinstance(number, bool)
    return False


def encode(message: Json) -> bytes:
    """Encode a message without the final newline, because adding one would copy a large reply."""
    return pydantic_core.to_json(message, inf_nan_mode="null")


class Decoder:
    """Turns chunks of a stream into messages.

    Of a line that is over the limit, only the two ends are kept, to find its id.
    """

    def __init__(self, limit: int, parse: Callable[[bytes], Json] = parse) -> None:
        self._limit, self._parse = limit, parse
        self.begun = bytearray()
        self._too_long = False

    def feed(self, chunk: bytes) -> Iterator[Json | BadLine]:
        """Yield the messages that this chunk completes.

        An empty chunk ends the stream, whose last line may lack its newline.
        """
        chunk, start = chunk or b"\n", 0
        while (end := chunk.find(b"\n", start)) >= 0:
            line, start = chunk[start:end], end + 1
            if self.begun:
                self._add(line)
                line, self.begun = bytes(self.begun), bytearray()
            if message := self._read(line):
                yield message
        if start < len(chunk):
            self._add(chunk[start:])

    def _add(self, part: bytes) -> None:
        self.begun += part
        if self._too_long or len(self.begun) > self._limit:
            self._too_long = True
            del self.begun[_KEPT_END_BYTES:-_KEPT_END_BYTES]

    def _read(self, line: bytes) -> Json | BadLine | None:
        if self._too_long:
            self._too_long = False
            problem = (
                f"The message is longer than {format_size(self._limit)}, the limit that follows "
                "from --max-file-size. Nothing was done."
            )
            return BadLine(INVALID_REQUEST, problem, line)
        line = line.removeprefix(codecs.BOM_UTF8)
        try:
            return self._parse(line) if line and not line.isspace() else None
        except BadLine as bad:
            return bad.with_traceback(None)
