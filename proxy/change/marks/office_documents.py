"""Recognise Office documents, zip archives and PDFs, and refuse to write text into them."""

import re

from proxy.util.errors import Refusal

PDF = "a PDF"
_KINDS = {
    "a zip archive, as Word and Excel documents are": rb"PK(?:\x03\x04|\x05\x06)",
    "an Office document": rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    PDF: rb"(?:\xef\xbb\xbf)?\s{0,1000}%PDF-\d\.\d[ \t]*(?:[\r\n%]|\d+ \d+ obj)",
}
_START = re.compile(b"|".join(b"(%s)" % start for start in _KINDS.values()))


def document_kind(data: bytes) -> str | None:
    """Return a description of the document format that the first bytes show, or None."""
    found = _START.match(data)
    return found and list(_KINDS)[(found.lastindex or 1) - 1]


def refuse_if_document(data: bytes, name: str = "The file") -> None:
    if kind := document_kind(data):
        raise Refusal(
            f"{name} is {kind}. Text written into it would destroy it, so nothing was done. Use "
            "a program that knows the format, or write the text to a new file."
        )
