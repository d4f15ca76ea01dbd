"""Recognise the most common request, a read of one whole file, directly from its bytes.

Such a read is so quick that tasks, futures and the SDK's models would double its time, so it has a
shortcut. A request that is not recognised here takes the ordinary route, which also reports any
error in the request.
"""

from typing import Any, Literal

from mcp_types import PROTOCOL_VERSION_META_KEY
from msgspec import DecodeError, Struct, field, json

# In msgspec 0.19, DecodeError is not a ValueError.
_DECODE_ERRORS = (DecodeError, ValueError, RecursionError)


class Arguments(Struct, forbid_unknown_fields=True):
    """The arguments of a whole-file read: a path, and nothing else."""

    path: str


class Params(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The parameters of a call to a tool that reads a whole file."""

    name: Literal["read_file", "read_text_file", "read_media_file"]
    arguments: Arguments
    meta: dict[str, Any] = field(default={}, name="_meta")


class FileRead(Struct, forbid_unknown_fields=True):
    """A JSON-RPC request to read one whole file."""

    jsonrpc: Literal["2.0"]
    id: int | str
    method: Literal["tools/call"]
    params: Params


_decode_request = json.Decoder(FileRead).decode


def recognise(chunk: bytes) -> FileRead | None:
    """Return the request if the chunk is exactly one line that asks for a whole file.

    Return None otherwise, and for any request in the 2026 protocol, which has no handshake.
    """
    if chunk.find(b"\n") != len(chunk) - 1:
        return None
    try:
        read = _decode_request(chunk)
    except _DECODE_ERRORS:
        return None
    return None if PROTOCOL_VERSION_META_KEY in read.params.meta else read
