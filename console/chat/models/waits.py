"""Parse how long a model service asks its clients to wait before a retry."""

import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds to wait by the Retry-After header, which holds seconds or a date."""
    value = headers.get("retry-after", "")
    try:
        return max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return seconds(value)


def seconds(text: str) -> float | None:
    return float(text) if len(text) < 30 and text.replace(".", "", 1).isdecimal() else None
