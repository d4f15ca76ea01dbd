"""Replace control and invisible characters in untrusted text, so that it is safe to display.

All text from agents and files passes through this module on its way to a terminal.
"""

import re
import unicodedata

# Only characters outside printable ASCII can need a replacement.
_NOT_PRINTABLE_ASCII = re.compile(r"[^ -~]")
_BLANK_LETTERS = "\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\uffa0"


def symbol(char: str) -> str | None:
    """Return a visible replacement for a control or invisible character, or None for any other."""
    code = ord(char)
    if code < 0x20 or code == 0x7F:
        return chr(0x2400 + min(code, 0x21))
    if 0xDC80 <= code <= 0xDCFF:  # This surrogate stands for a byte that did not decode.
        return f"‹x{code - 0xDC00:02X}›"
    is_variation_selector = (
        0xFE00 <= code <= 0xFE0F or 0xE0100 <= code <= 0xE01EF or 0x180B <= code <= 0x180F
    )
    if (
        is_variation_selector
        or char in _BLANK_LETTERS
        or (unicodedata.category(char)[0] in "CZ" and code != 32)
    ):
        return f"‹U+{code:04X}›"
    return None


def visible(text: str) -> str:
    """Return the text as one line, with symbols for control characters, including newlines."""
    return _NOT_PRINTABLE_ASCII.sub(lambda found: symbol(found[0]) or found[0], text)


def visible_lines(text: str) -> str:
    """Return the text escaped as by `visible`, but keep newlines and turn tabs into spaces."""
    return "\n".join(visible(line.expandtabs(4)) for line in text.split("\n"))
