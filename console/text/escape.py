"""The one way in which other people's text reaches a terminal: with nothing left to act on it."""

import re
import unicodedata

# Not printable ASCII, and so worth a look.
_SUSPECT = re.compile(r"[^ -~]")
_BLANK_LETTERS = "\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\uffa0"


def symbol(char: str) -> str | None:
    """What stands for a character that is invisible or could steer a terminal; else None."""
    code = ord(char)
    if code < 0x20 or code == 0x7F:
        return chr(0x2400 + min(code, 0x21))
    if 0xDC80 <= code <= 0xDCFF:  # a byte that did not decode
        return f"‹x{code - 0xDC00:02X}›"
    selector = 0xFE00 <= code <= 0xFE0F or 0xE0100 <= code <= 0xE01EF or 0x180B <= code <= 0x180F
    if selector or char in _BLANK_LETTERS or (unicodedata.category(char)[0] in "CZ" and code != 32):
        return f"‹U+{code:04X}›"
    return None


def visible(text: str) -> str:
    """One line: even a newline becomes a symbol."""
    return _SUSPECT.sub(lambda found: symbol(found[0]) or found[0], text)


def visible_lines(text: str) -> str:
    """Keeps newlines, and makes tabs spaces."""
    return "\n".join(visible(line.expandtabs(4)) for line in text.split("\n"))
