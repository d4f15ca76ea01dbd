"""Mask the private keys in output that arrives a line at a time."""

import re

from proxy.change.secrets.masking import MASK
from proxy.change.secrets.text import KEY_START

_START = re.compile(KEY_START)
_ENCODED = re.compile(r"[A-Za-z0-9+/=]{16,}")
_LAST_WORD = re.compile(r"(?<![A-Za-z0-9+/=])[A-Za-z0-9+/=]+(?=[^A-Za-z0-9+/=]*\Z)")
_MOST_OTHER_LINES = 8  # A key has a few headers. After more lines of other text, it was cut off.


class KeyMask:
    """The mask for one stream. It remembers that a key has begun.

    A key's lines may have a prefix, such as a line number or the time in a log.
    """

    def __init__(self) -> None:
        self._lines_left = 0
        self._after_encoded = False

    def __call__(self, lines: str) -> str:
        if not self._lines_left and "-----BEGIN" not in lines:
            return lines
        return "\n".join(map(self._mask, lines.split("\n")))

    def _mask(self, line: str) -> str:
        if starts := [*_START.finditer(line)]:
            has_ended = "-----END" in line[starts[-1].end() :]
            self._lines_left, self._after_encoded = 0 if has_ended else _MOST_OTHER_LINES, False
            return line
        if not self._lines_left:
            return line
        body, end, rest = line.partition("-----END")
        masked, found = _ENCODED.subn(MASK, body)
        if not (found or end) and self._after_encoded:  # The last line of a key may be short.
            masked = _LAST_WORD.sub(MASK, body)
        self._after_encoded = bool(found)
        self._lines_left = 0 if end else _MOST_OTHER_LINES if found else self._lines_left - 1
        return masked + end + rest
