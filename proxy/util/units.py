"""Sizes, times and counts, as people write them."""

import re
from datetime import date, datetime, time, timedelta

KB, MB, GB, TB = 1024, 1024**2, 1024**3, 1024**4

# The limits of what a flag or a key of the config may say.
LARGEST_NUMBER = 1_000_000_000
LARGEST_SIZE = 1000 * TB
LONGEST_HOLD = 1_000_000  # seconds; a client's timer overflows at about twice as many

_UNITS = ("B", "KB", "MB", "GB", "TB")
_SPANS = {
    "seconds": "s|secs?|seconds?",
    "minutes": "m|mins?|minutes?",
    "hours": "h|hrs?|hours?",
    "days": "d|days?",
    "weeks": "w|weeks?",
}
_SPAN = r"(\d{{1,6}}(?:\.\d+)?)\s*(?:{})(?![a-z])\s*".format(
    "|".join(f"(?P<{unit}>{spellings})" for unit, spellings in _SPANS.items())
)


def parse_size(text: str) -> int:
    match = re.fullmatch(r"(\d{1,100}(?:\.\d+)?)\s*(?:([KMGT])I?)?B?", text.strip().upper())
    if not match:
        raise ValueError(f"{text!r} is not a size such as 4096, 500KB or 2GB")
    return int(float(match[1]) * 1024 ** _UNITS.index(f"{match[2] or ''}B"))


def parse_moment(text: str) -> float:
    """A span back from now (`1h30m`, `3 days ago`), or a time, which is local unless it says."""
    words = text.strip().lower().removesuffix(" ago")
    midnight = datetime.combine(date.today(), time())
    try:
        if re.fullmatch(f"(?:{_SPAN})+", words):
            spans = (
                timedelta(**{str(m.lastgroup): float(m[1])}) for m in re.finditer(_SPAN, words)
            )
            return datetime.now().timestamp() - sum(span.total_seconds() for span in spans)
        if words in ("today", "yesterday"):
            return (midnight - timedelta(days=words == "yesterday")).timestamp()
        if re.fullmatch(r"\d\d?:\d\d(:\d\d)?", words):  # the last time that the clock said so
            clock = time.fromisoformat(words if words[2] == ":" else f"0{words}")
            moment = datetime.combine(midnight, clock)
            return (moment - timedelta(days=moment > datetime.now())).timestamp()
        return datetime.fromisoformat(words.upper()).timestamp()
    except (ValueError, OverflowError, OSError):
        raise ValueError(
            f"{text!r} is neither a span such as 90m, 2h or 3d, nor a time such as 14:30, "
            "2026-12-01 or 2026-12-01T14:30."
        ) from None


def format_size(size: int, decimals: int | None = None) -> str:
    """With no `decimals`, one decimal is shown unless it is zero."""
    power = min(max(size.bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    value = size / 1024**power
    number = f"{value:.{decimals}f}" if decimals and power else f"{value:.1f}".removesuffix(".0")
    return f"{number} {_UNITS[power]}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
