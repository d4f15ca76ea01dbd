"""Decode a file's bytes to text and encode them back, keeping the encoding and byte order mark."""

import codecs
import re
from dataclasses import dataclass

import webencodings

from proxy.util.errors import Refusal

_BYTE_ORDER_MARKS = {
    "utf-8": codecs.BOM_UTF8,
    "utf-16le": codecs.BOM_UTF16_LE,
    "utf-16be": codecs.BOM_UTF16_BE,
}
BINARY_PROBE = 8000  # Like git, look for a NUL in this many leading bytes.


@dataclass(frozen=True)
class DecodedText:
    """A file's text, with the encoding and byte order mark needed to get the same bytes back."""

    text: str  # A byte that does not decode becomes a lone surrogate.
    encoding: str
    mark: bytes

    def encode(self, text: str) -> bytes:
        """Return `text` as bytes, with this file's encoding and byte order mark."""
        try:
            data: bytes = lookup(self.encoding).codec_info.encode(text, "surrogateescape")[0]
        except UnicodeEncodeError as error:
            raise Refusal(
                f"{error.object[error.start]!r} cannot be written in {self.encoding}."
            ) from None
        return self.mark + data


def lookup(label: str) -> webencodings.Encoding:
    """Return the encoding with this name, or refuse an unknown name."""
    # Python's spellings (latin-1, utf_8, utf-16-le) differ from the web's only in dashes.
    dashed = label.replace("_", "-")
    spellings = (label, dashed, "".join(dashed.rsplit("-", 1)))
    found = next(filter(None, map(webencodings.lookup, spellings)), None)
    if found is None or found.name == "replacement":
        raise Refusal(
            f"Unknown encoding {label!r}. Use a name such as utf-8, windows-1252 or shift_jis."
        )
    return found


def decode(data: bytes, encoding: str = "utf-8") -> DecodedText:
    """Decode by the byte order mark if there is one, and otherwise as `encoding`."""
    try:
        text, used = webencodings.decode(data, lookup(encoding), errors="surrogateescape")
    except UnicodeDecodeError as error:
        raise Refusal(f"The file is not valid {error.encoding}: {error.reason}.") from None
    mark = _BYTE_ORDER_MARKS.get(used.name, b"")
    return DecodedText(text, used.name, mark if data.startswith(mark) else b"")


def decode_exactly(data: bytes, encoding: str = "utf-8") -> DecodedText:
    """Decode text that will be written back. Refuse if encoding would not give the same bytes."""
    decoded = decode(data, encoding)
    if decoded.encode(decoded.text) != data:
        raise Refusal(f"Saving this file as {decoded.encoding} would alter bytes outside the edit.")
    return decoded


def check_editable(data: bytes) -> None:
    if _is_utf32(data):
        raise Refusal("The file is in UTF-32, which cannot be edited. Write the whole file.")


def _is_utf32(data: bytes) -> bool:
    # One of these marks starts like UTF-16's, so half a character could be taken for a whole one.
    return data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE))


def encode_replacement(old: bytes, text: str, label: str = "") -> tuple[bytes, str]:
    """Return the bytes and the encoding with which `text` replaces the file content `old`.

    A read does not show a byte order mark, so the old mark is kept unless `label` names an
    encoding.
    """
    marked = (
        name
        for name, mark in _BYTE_ORDER_MARKS.items()
        if old.startswith(mark) and not _is_utf32(old)
    )
    old_encoding = next(marked, None)
    plain_label = re.sub("[-_ ]", "", label.lower())
    if not label or (plain_label == "utf16" and has_utf16_mark(old)):
        name, has_mark = old_encoding or "utf-8", bool(old_encoding)
    elif plain_label in ("utf8sig", "utf8bom"):
        name, has_mark = "utf-8", True
    else:
        name = lookup(label).name
        has_mark = name.startswith("utf-16") and (
            name == old_encoding or not plain_label.endswith(("le", "be"))
        )
    if not has_mark:
        return DecodedText(text, name, b"").encode(text), name
    return DecodedText(text, name, _BYTE_ORDER_MARKS[name]).encode(
        text.removeprefix("\ufeff")
    ), name


def is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def has_utf16_mark(data: bytes) -> bool:
    """Return True if the data starts with a UTF-16 byte order mark."""
    return data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def is_binary(data: bytes) -> bool:
    return b"\0" in data[:BINARY_PROBE] and not has_utf16_mark(data)


def split_lines(text: str) -> list[str]:
    """Return the lines with their endings. Only LF ends a line, unlike in `str.splitlines`."""
    *lines, last = text.split("\n")
    return [line + "\n" for line in lines] + ([last] if last else [])
