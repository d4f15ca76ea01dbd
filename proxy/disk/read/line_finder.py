"""Find the lines of a text that match an agent's pattern, with a timeout for slow patterns."""

import math
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from proxy.change.text.encoding import has_utf16_mark
from proxy.disk import globs
from proxy.util.errors import Refusal
from proxy.util.units import KB

if TYPE_CHECKING:
    import regex

MAX_PATTERN = 2000
_MAX_EXPANDED_SIZE = 100_000
_WINDOW = 64 * KB  # Text is searched in windows, so that a large file alone causes no timeout.
_LITERAL_START = re.compile(r"(?>(?:\^|(?:\\[bdsw]|\.)[*+]?)*)([\w \"'=:/<>@-]+)(?![?*{])")


class LineFinder:
    """An agent's pattern, checked and compiled, that finds lines within a time limit."""

    def __init__(
        self,
        pattern: str,
        is_regex: bool,
        check_time: Callable[[], None],
        ignore_case: bool = False,
    ) -> None:
        import regex

        if not 0 < len(pattern) <= MAX_PATTERN:
            raise Refusal(f"The pattern must have from 1 to {MAX_PATTERN:,} characters.")
        if "\n" in pattern:
            raise Refusal("The pattern holds a line break, and the search is within single lines.")
        if is_regex and _expanded_size(pattern) > _MAX_EXPANDED_SIZE:
            raise Refusal("The pattern's counted repeats, such as {1000}, are too large.")
        flags = regex.M | (regex.I if ignore_case else 0)
        try:
            self._pattern = regex.compile(pattern if is_regex else regex.escape(pattern), flags)
        except Exception as error:
            # Clashing flags and deep nesting raise other errors than `regex.error`.
            raise Refusal(f"The pattern is not a valid regular expression: {error}") from None
        self._check_time = check_time
        self._ignore_case = ignore_case
        needed = _required_literals(pattern) if is_regex else [pattern]
        usable = needed if pattern.isascii() else [""]
        self._needed = [(part.lower() if ignore_case else part).encode() for part in usable]

    def rules_out(self, data: bytes) -> bool:
        """Return True if the raw bytes already show that the file has no match."""
        if self._ignore_case:
            # A non-ASCII character, such as the Kelvin sign, can match an ASCII letter.
            if not data.isascii():
                return False
            data = data.lower()
        return not (any(map(data.__contains__, self._needed)) or has_utf16_mark(data))

    def lines(self, text: str) -> Iterator[tuple[int, str, int]]:
        """Yield each matching line's number, its text, and the column where its match starts."""
        position, counted, number = 0, 0, 1
        while position < len(text):
            stop = _line_end(text, position + _WINDOW)
            if not (found := self._search(text, position, stop)):
                position = stop + 1
                continue
            start, end = text.rfind("\n", 0, found.start()) + 1, _line_end(text, found.start())
            if found.end() > end:  # A pattern such as `\s` or `[^x]` ran on into the next line.
                found = self._search(text, start, end)
            if found and start < len(text):
                number, counted = number + text.count("\n", counted, start), start
                yield number, text[start:end], found.start() - start
            position = end + 1

    def _search(self, text: str, start: int, stop: int) -> "regex.Match[str] | None":
        self._check_time()
        seconds = globs.MATCH_SECONDS
        try:
            return self._pattern.search(text, start, stop, concurrent=True, timeout=seconds)
        except (TimeoutError, MemoryError):
            raise Refusal(
                f"The pattern did not finish within {seconds:g} s on one file. Simplify it."
            ) from None


def _required_literals(pattern: str) -> list[str]:
    """Return literal texts of which every match contains one. An empty text means "unknown"."""
    if "(?" in pattern or ("|" in pattern and re.search(r"[(\[]|\\\|", pattern)):
        return [""]
    return [
        found[1] if (found := _LITERAL_START.match(branch)) else "" for branch in pattern.split("|")
    ]


def _line_end(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end == -1 else end


def _expanded_size(pattern: str) -> int:
    """Estimate the size of the pattern with its counted repeats expanded, as compiling does.

    Compiling has no timeout, and the repeats of groups may nest.
    """
    repeats = re.findall(r"(\)?)\{(\d+)", re.sub(r"\s", "", pattern))
    nesting = math.prod(max(int(times), 1) for group, times in repeats if group)
    return nesting * max(sum(int(times) for group, times in repeats if not group), 1)
