"""The lines of a text that match an agent's pattern, which may be one that never ends."""

import math
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from proxy.change.text.encoding import is_wide
from proxy.disk import globs
from proxy.util.errors import Refusal
from proxy.util.units import KB

if TYPE_CHECKING:
    import regex

MAX_PATTERN = 2000
_MAX_UNROLLED = 100_000
_WINDOW = 64 * KB  # so that the time-out judges the pattern, and not the size of the file
_PLAIN_START = re.compile(r"(?:\^|(?:\\[bdsw]|\.)[*+]?)*+([\w \"'=:/<>@-]+)(?![?*{])")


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
        if is_regex and _unrolled(pattern) > _MAX_UNROLLED:
            raise Refusal("The pattern's counted repeats, such as {1000}, are too large.")
        flags = regex.M | (regex.I if ignore_case else 0)
        try:
            self._pattern = regex.compile(pattern if is_regex else regex.escape(pattern), flags)
        except Exception as error:  # clashing flags and deep nesting raise no `regex.error`
            raise Refusal(f"The pattern is not a valid regular expression: {error}") from None
        self._check_time = check_time
        self._ignore_case = ignore_case
        needed = _plain_parts(pattern) if is_regex else [pattern]
        usable = needed if pattern.isascii() else [""]
        self._needed = [(part.lower() if ignore_case else part).encode() for part in usable]

    def rules_out(self, data: bytes) -> bool:
        """Whether a file has no match, if that shows without decoding it."""
        if self._ignore_case:
            if not data.isascii():  # the Kelvin sign is a `k`
                return False
            data = data.lower()
        return not (any(map(data.__contains__, self._needed)) or is_wide(data))

    def lines(self, text: str) -> Iterator[tuple[int, str, int]]:
        """Each matching line's number, its text, and the column where its match starts."""
        position, counted, number = 0, 0, 1
        while position < len(text):
            stop = _line_end(text, position + _WINDOW)
            if not (found := self._search(text, position, stop)):
                position = stop + 1
                continue
            start, end = text.rfind("\n", 0, found.start()) + 1, _line_end(text, found.start())
            if found.end() > end:  # `\s` or `[^x]` ran on into the next line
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


def _plain_parts(pattern: str) -> list[str]:
    """Texts of which every match holds one. Where that is not plain to see, one is empty."""
    if "(?" in pattern or ("|" in pattern and re.search(r"[(\[]|\\\|", pattern)):
        return [""]
    return [found[1] if (found := _PLAIN_START.match(way)) else "" for way in pattern.split("|")]


def _line_end(text: str, position: int) -> int:
    return text.find("\n", position) % (len(text) + 1)


def _unrolled(pattern: str) -> int:
    """Compiling has no time-out, and it writes counted repeats out. Those of groups may nest."""
    repeats = re.findall(r"(\)?)\{(\d+)", re.sub(r"\s", "", pattern))
    nesting = math.prod(max(int(times), 1) for group, times in repeats if group)
    return nesting * max(sum(int(times) for group, times in repeats if not group), 1)
