"""Provide the text replacement, encoding and line ending helpers that predict agents' edits."""

import re
from typing import TYPE_CHECKING, Any, NamedTuple

from proxy.util import units
from proxy.util.errors import Refusal

if TYPE_CHECKING:
    from proxy.change.text.replacement import Replacement

BOM = "\ufeff"
QUOTE_MORE = "Quote more of the text around it."


class SavedText(NamedTuple):
    """A file's text, with the encoding and the byte order mark that it is saved with."""

    text: str
    encoding: str = "utf-8"
    mark: str = ""

    @classmethod
    def of(cls, data: bytes | None, *also: str) -> "SavedText":
        """Decode a file. Refuse it unless it is UTF-8, or has the mark of an encoding in `also`."""
        try:
            encoding = cls.by_mark(data, *also).encoding
            text = (data or b"").decode(encoding)
        except UnicodeDecodeError:
            raise Refusal(
                "The file is not UTF-8, so this tool would fail, or damage it. "
                "Use Writegate's edit_file, which takes an `encoding`."
            ) from None
        mark = BOM if text.startswith(BOM) else ""
        return cls(text.removeprefix(BOM), encoding, mark)

    @classmethod
    def by_mark(cls, data: bytes | None, *also: str) -> "SavedText":
        """Detect only the encoding and the mark, for a write that replaces all of the text."""
        marked = (one for one in ("utf-8", *also) if (data or b"").startswith(BOM.encode(one)))
        return next((cls("", encoding, BOM) for encoding in marked), cls(""))

    def encode_like(self, text: str) -> bytes:
        """Encode other text in the same way as this file, without doubling the byte order mark."""
        return encoded(self.mark + text.removeprefix(self.mark), self.encoding)


def argument(arguments: Any, name: str) -> str:
    """Return a call's text argument, or refuse the call if it has none of that name."""
    if isinstance(arguments, dict) and isinstance(value := arguments.get(name), str):
        return value
    raise Refusal(f"The call has no {name}, or it is not text.")


def encoded(text: str, encoding: str = "utf-8") -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError:
        raise Refusal("The text holds half of a surrogate pair, which UTF-8 cannot.") from None


def apply_replacement(text: str, edit: "Replacement", *, exists: bool) -> str:
    """Return the text after the edit. An edit with no old text creates the file."""
    if not edit.old:
        if exists:
            raise Refusal("The old text is empty, but the file already exists.")
        return edit.new
    if not exists:
        raise Refusal("No such file. Give its absolute path.")
    if not (count := text.count(edit.old)):
        raise Refusal("The old text is not in the file. Read it again, and quote it exactly.")
    if not edit.everywhere and text.find(edit.old) != text.rfind(edit.old):
        raise miscounted(max(count, 2))
    return text.replace(edit.old, edit.new)


def miscounted(count: int) -> Refusal:
    """Return the error for old text that occurs the wrong number of times."""
    return Refusal(f"The old text stands in the file {units.count(count, 'time')}. {QUOTE_MORE}")


def deletes_up_to_line_break(text: str, edit: "Replacement", ending: str = "\n") -> bool:
    """Return True if the edit deletes up to a line break, which some agents then delete too."""
    return bool(edit.old) and not edit.new and edit.old[-1] != "\n" and edit.old + ending in text


def with_line_ending(text: str, ending: str) -> str:
    """Return the text with every line ending changed to `ending`."""
    return re.sub("\r?\n", ending, text)


def with_lf(text: str) -> str:
    """Return the text with LF line endings."""
    return with_line_ending(text, "\n")


def any_crlf(text: str) -> str:
    """Return CRLF if the text has even one, and otherwise LF."""
    return "\r\n" if "\r\n" in text else "\n"


def majority_line_ending(text: str) -> str:
    """Return the line ending that most lines have. A tie goes to LF."""
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def is_mixed(text: str) -> bool:
    return 0 < text.count("\r\n") < text.count("\n")
