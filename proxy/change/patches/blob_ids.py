"""Check whether a file's content has the git blob id that a patch's `index` line gives."""

import hashlib
from collections.abc import Callable

from proxy.change.patches.model import encoded
from proxy.change.text.encoding import decode
from proxy.util.errors import Refusal

Conversion = Callable[[bytes], bytes]


def is_id_of(blob_id: str, data: bytes) -> bool:
    """Return True if `data` has this blob id, which may be an abbreviated SHA-1 or SHA-256."""
    if not blob_id:
        return False
    for algorithm in ("sha1", "sha256"):
        digest = hashlib.new(algorithm, b"blob %d\0" % len(data), usedforsecurity=False)
        digest.update(data)
        if digest.hexdigest().startswith(blob_id):
            return True
    return False


def conversion_to(blob_id: str, data: bytes) -> Conversion | None:
    """Return the conversion that git applied to `data` to get this id, or None if none fits."""
    if not blob_id:
        return None
    conversions = (unconverted, _with_lf, _in_utf8, lambda data: _with_lf(_in_utf8(data)))
    return next((convert for convert in conversions if is_id_of(blob_id, convert(data))), None)


def unconverted(data: bytes) -> bytes:
    return data


def _with_lf(data: bytes) -> bytes:
    """Convert CRLF to LF, as git does for a text file under `core.autocrlf` or `eol=crlf`."""
    return data.replace(b"\r\n", b"\n")


def _in_utf8(data: bytes) -> bytes:
    """Convert text to UTF-8, as git does under `working-tree-encoding`."""
    try:
        return encoded(decode(data).text)
    except Refusal:
        return data
