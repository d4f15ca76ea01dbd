"""The commonest request, a read of one whole file, and its response, straight from their bytes.

Such a read is so quick that tasks, futures and the SDK's models would double its time, so it has
a shortcut. What is not recognised here takes the ordinary route, which also explains any flaw.
"""

from typing import Any, Literal

from mcp_types import PROTOCOL_VERSION_META_KEY
from msgspec import DecodeError, Raw, Struct, field, json

_FLAWS = (DecodeError, ValueError, RecursionError)  # the first is no ValueError in msgspec 0.19


class Arguments(Struct, forbid_unknown_fields=True):
    """Those of a whole-file read: a path, and nothing else."""

    path: str


class Params(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """Those of a call to a tool that reads a whole file."""

    name: Literal["read_file", "read_text_file", "read_media_file"]
    arguments: Arguments
    meta: dict[str, Any] = field(default={}, name="_meta")


class FileRead(Struct, forbid_unknown_fields=True):
    """A JSON-RPC request to read one whole file."""

    jsonrpc: Literal["2.0"]
    id: int | str
    method: Literal["tools/call"]
    params: Params


class Response(Struct, forbid_unknown_fields=True):
    """A successful JSON-RPC response, with its result left as bytes."""

    jsonrpc: Literal["2.0"]
    id: int | str
    result: Raw  # checked to be JSON, but never turned into objects


_read, _response = json.Decoder(FileRead).decode, json.Decoder(Response).decode


def recognise(chunk: bytes) -> FileRead | None:
    """None unless the chunk is one whole line, from a client of the handshake era."""
    if chunk.find(b"\n") != len(chunk) - 1:
        return None
    try:
        read = _read(chunk)
    except _FLAWS:
        return None
    return None if PROTOCOL_VERSION_META_KEY in read.params.meta else read


def renumbered(chunk: bytes, old: int, new: int | str) -> bytes | None:
    """None unless the chunk is one whole line, and that a result under the old id."""
    if chunk.find(b"\n") != len(chunk) - 1:
        return None
    try:
        response = _response(chunk.decode())  # `Raw` would let bytes pass that are not UTF-8
    except _FLAWS:
        return None
    if response.id != old or memoryview(response.result)[0] != ord("{"):
        return None
    response.id = new
    return json.encode(response) + b"\n"
