"""A file's bytes as a content block.

A name can lie, and a model's API refuses the whole conversation over one picture that is not what
its block says, or of a kind that it does not take.
"""

import base64
import pathlib

from proxy.server.arguments import Json

_PICTURES = {f"image/{kind}" for kind in ("png", "jpeg", "gif", "webp")}
_SOUNDS = {f"audio/{kind}" for kind in ("wav", "ogg", "flac", "mpeg")}
_USUAL_NAMES = {"image/apng": "image/png", "audio/x-wav": "audio/wav", "audio/x-flac": "audio/flac"}


def block(path: str, data: bytes) -> Json:
    mime, encoded = _type_of(data), base64.b64encode(data).decode()
    if mime in _PICTURES | _SOUNDS:
        return {"type": mime.partition("/")[0], "data": encoded, "mimeType": mime}
    resource = {"uri": pathlib.Path(path).as_uri(), "mimeType": mime, "blob": encoded}
    return {"type": "resource", "resource": resource}


def _type_of(data: bytes) -> str:
    import filetype

    mime: str = filetype.guess_mime(data) or ""
    # A text may well start with "GIF" or "ID3", but no picture and no sound lacks a NUL byte.
    if not mime or (b"\0" not in data and not mime.startswith("application/")):
        return "application/octet-stream"
    return _USUAL_NAMES.get(mime, mime)
