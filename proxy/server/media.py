"""Turn a file's bytes into an MCP content block: an image, a sound or a binary resource.

The type is taken from the bytes, because a file name can be wrong. A model's API refuses the whole
conversation if one picture is not of its declared type, or is of an unsupported type.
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
    # A text file can start with "GIF" or "ID3", but every picture and sound has a NUL byte.
    if not mime or (b"\0" not in data and not mime.startswith("application/")):
        return "application/octet-stream"
    return _USUAL_NAMES.get(mime, mime)
