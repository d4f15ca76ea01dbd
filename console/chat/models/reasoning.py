"""Reassemble the streamed `reasoning_details` that OpenRouter needs back in later requests.

A signature covers the whole text of its block, so the service refuses a block that comes back in
pieces.
"""

from console.chat.messages import Json
from proxy.server.replies import sendable

# For each type of block, this field arrives in pieces. Other types arrive whole.
_STREAMED_FIELDS = {"reasoning.text": "text", "reasoning.summary": "summary"}


def joined_blocks(pieces: list[Json]) -> list[Json]:
    blocks: list[Json] = []
    for piece in pieces:
        field = _STREAMED_FIELDS.get(piece.get("type", ""))
        if field and blocks and _continues(blocks[-1], piece):
            text = (blocks[-1].get(field) or "") + (piece.get(field) or "")
            given = {name: value for name, value in piece.items() if value}
            blocks[-1] = blocks[-1] | given | {field: text}
        else:
            blocks.append(piece)
    return [{name: _sendable(value) for name, value in block.items()} for block in blocks]


def _continues(block: Json, piece: Json) -> bool:
    """Return True if the piece continues the block.

    A signature ends a block, even if the next block has the same index.
    """
    if block.get("signature"):
        return False
    return (block.get("type"), block.get("index")) == (piece.get("type"), piece.get("index"))


def _sendable(value: object) -> object:
    return sendable(value) if isinstance(value, str) else value
