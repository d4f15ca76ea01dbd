"""Parse JSON text that may have comments and trailing commas."""

import json
import re
from typing import Any

from proxy.util.errors import Refusal

# In the patterns below, group 1 matches text that must be kept, such as a string.
_STRING = r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING}|[{{\[]\s*,)|,(?=\s*[}}\]])")


def load(text: str) -> Any:
    """Parse the text. Text with only whitespace and comments is an empty object."""
    plain = blank_trailing_commas(blank_comments(text))
    try:
        return json.loads(plain) if plain.strip() else {}
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        raise Refusal(f"{cause} (at line {error.lineno}, column {error.colno})") from None
    except RecursionError:
        raise Refusal("It is nested too deeply") from None


def blank_comments(text: str) -> str:
    """Replace the comments with spaces, so that every position stays the same."""
    return _blank_out(text, _COMMENT)


def blank_trailing_commas(text: str) -> str:
    """Replace the trailing commas with spaces, in text that has no comments."""
    return _blank_out(text, _TRAILING_COMMA)


def _blank_out(text: str, pattern: re.Pattern[str]) -> str:
    """Replace the pattern's matches with spaces, except for newlines and matches of group 1."""
    return pattern.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)
