"""Bytes to text and back, without loss."""

import codecs
import re
from dataclasses import dataclass

import webencodings

from proxy.errors import Refusal

_MARKS = {
    "utf-8": codecs.BOM_UTF8,
    "utf-16le": codecs.BOM_UTF16_LE,
    "utf-16be": codecs.BOM_UTF16_BE,
}
BINARY_PROBE = 8000  # as git does
_DOCUMENTS = {
    "a zip archive, as Word and Excel documents are": re.compile(rb"PK(\x03\x04|\x05\x06)"),
    "an Office document": re.compile(rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"),
    "a PDF": re.compile(rb"(\xef\xbb\xbf)?\s{0,1000}%PDF-\d"),
}


@dataclass(frozen=True)
class Decoded:
    """A file's text, with all that it takes to get the same bytes back."""

    text: str  # a byte that does not decode is a lone surrogate
    encoding: str
    mark: bytes

    def encode(self, text: str) -> bytes:
        """`text` the way this file was saved."""
        try:
            data: bytes = lookup(self.encoding).codec_info.encode(text, "surrogateescape")[0]
        except UnicodeEncodeError as error:
            raise Refusal(
                f"{error.object[error.start]!r} cannot be written in {self.encoding}."
            ) from None
        return self.mark + data


def lookup(label: str) -> webencodings.Encoding:
    # Python's spellings (latin-1, utf_8, utf-16-le) differ from the web's only in dashes.
    dashed = label.replace("_", "-")
    spellings = (label, dashed, "".join(dashed.rsplit("-", 1)))
    found = next(filter(None, map(webencodings.lookup, spellings)), None)
    if found is None or found.name == "replacement":
        raise Refusal(
            f"Unknown encoding {label!r}. Use a name such as utf-8, windows-1252 or shift_jis."
        )
    return found


def decode(data: bytes, encoding: str = "utf-8") -> Decoded:
    """By the byte order mark if there is one, else as `encoding`."""
    try:
        text, used = webencodings.decode(data, lookup(encoding), errors="surrogateescape")
    except UnicodeDecodeError as error:
        raise Refusal(f"The file is not valid {error.encoding}: {error.reason}.") from None
    mark = _MARKS.get(used.name, b"")
    return Decoded(text, used.name, mark if data.startswith(mark) else b"")


def decode_exactly(data: bytes, encoding: str = "utf-8") -> Decoded:
    """For text that will be written back."""
    decoded = decode(data, encoding)
    if decoded.encode(decoded.text) != data:
        raise Refusal(f"Saving this file as {decoded.encoding} would alter bytes outside the edit.")
    return decoded


def check_editable(data: bytes) -> None:
    # One of these marks starts like UTF-16's, and half a character would then pass for a whole.
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        raise Refusal("The file is in UTF-32, which cannot be edited. Write the whole file.")


def document_kind(data: bytes) -> str | None:
    """What the file is, if people think of it as text and it is stored as something else."""
    return next((kind for kind, start in _DOCUMENTS.items() if start.match(data)), None)


def is_wide(data: bytes) -> bool:
    return data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def is_binary(data: bytes) -> bool:
    return b"\0" in data[:BINARY_PROBE] and not is_wide(data)


def split_lines(text: str) -> list[str]:
    """Lines with their endings. Only LF ends one, unlike in `str.splitlines`."""
    *lines, last = text.split("\n")
    return [line + "\n" for line in lines] + ([last] if last else [])
