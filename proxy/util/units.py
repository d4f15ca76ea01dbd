"""Parse and format sizes, times and counts in the forms that people write, such as 2GB or 3d."""

import re
from datetime import date, datetime, time, timedelta

KB, MB, GB, TB = 1024, 1024**2, 1024**3, 1024**4

# These are the largest values that a flag or a config key may have.
LARGEST_NUMBER = 1_000_000_000
LARGEST_SIZE = 1000 * TB
# This is in seconds. A client's timer overflows at about twice this value.
LONGEST_HOLD = 1_000_000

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
    """Return the timestamp for a span before now (`1h30m`, `3 days ago`), or for a time.

    A time is local unless the text gives a time zone.
    """
    words = text.strip().lower().removesuffix(" ago")
    midnight = datetime.combine(date.today(), time())
    try:
        if re.fullmatch(f"(?:{_SPAN})+", words):
            spans = (
                timedelta(**{str(m.lastgroup): float(m[1])}) for m in re.finditer(_SPAN, words)
            )
            return datetime.now().timestamp() - sum(span.total_seconds() for span in spans)
        if words in ("today", "yesterday"):
            day = midnight if words == "today" else midnight - timedelta(days=1)
            return day.timestamp()
        # A time of day means its most recent occurrence.
        if re.fullmatch(r"\d\d?:\d\d(:\d\d)?", words):
            clock = time.fromisoformat(words if words[2] == ":" else f"0{words}")
            moment = datetime.combine(midnight, clock)
            if moment > datetime.now():
                moment -= timedelta(days=1)
            return moment.timestamp()
        return datetime.fromisoformat(words.upper()).timestamp()
    except (ValueError, OverflowError, OSError):
        raise ValueError(
            f"{text!r} is neither a span such as 90m, 2h or 3d, nor a time such as 14:30, "
            "2026-12-01 or 2026-12-01T14:30."
        ) from None


def format_size(size: int, decimals: int | None = None) -> str:
    """Return a size such as "1.5 MB". By default, one decimal is shown unless it is zero."""
    power = min(max(size.bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    value = size / 1024**power
    number = f"{value:.{decimals}f}" if decimals and power else f"{value:.1f}".removesuffix(".0")
    return f"{number} {_UNITS[power]}"


def count(number: int, noun: str) -> str:
    """Return a number with its noun in the singular or the plural, such as "2 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
