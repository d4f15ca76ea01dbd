"""The commonest request, a read of one whole file, recognised straight from its bytes.

Such a read is so quick that tasks, futures and the SDK's models would double its time, so it has
a shortcut. What is not recognised here takes the ordinary route, which also explains any flaw.
"""

from typing import Any, Literal

from mcp_types import PROTOCOL_VERSION_META_KEY
from msgspec import DecodeError, Struct, field, json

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


_read = json.Decoder(FileRead).decode


def recognise(chunk: bytes) -> FileRead | None:
    """None unless the chunk is one whole line, from a client of the handshake era."""
    if chunk.find(b"\n") != len(chunk) - 1:
        return None
    try:
        read = _read(chunk)
    except _FLAWS:
        return None
    return None if PROTOCOL_VERSION_META_KEY in read.params.meta else read
