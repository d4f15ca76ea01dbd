"""Judge a value by its looks: whether it is random, or only stands for a value kept elsewhere."""

import re

_LEAST_RANDOM_LENGTH = 16
_TOKEN_CHARACTERS = re.compile(r"[A-Za-z0-9+/_.~=-]+")
_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+")
_LONGEST_AVERAGE_RUN = 3.2  # Words and numbers make longer runs than random characters do.
_HEXADECIMAL = re.compile(r"(?=.*[0-9])(?=.*[a-f])[0-9a-f-]{32,}", re.IGNORECASE)
_SWITCH = re.compile(r"|[01]|true|false|yes|no|on|off|none|null|nil|auto|always|never", re.I)
_REFERENCE = re.compile(
    r"\$[({]|\$[A-Za-z_]\w*$|\$\d$|\$env:|`|\{\{|\{\w*\}$|%\(|%\w+%$|%s$|<[^<>]*>$|op://"
)


def looks_random(value: str) -> bool:
    """Return True if a short value looks generated, and not like words, a number or a path."""
    if len(value) < _LEAST_RANDOM_LENGTH or not _TOKEN_CHARACTERS.fullmatch(value):
        return False
    if _HEXADECIMAL.fullmatch(value):
        return True
    runs = _RUN.findall(value)
    letters_and_digits = sum(map(len, runs))
    if letters_and_digits < _LEAST_RANDOM_LENGTH or not any(run.isalpha() for run in runs):
        return False
    separators = len(value.rstrip("=")) - letters_and_digits
    return separators * 6 < len(value) and letters_and_digits < _LONGEST_AVERAGE_RUN * len(runs)


def is_switch(value: str) -> bool:
    """Return True for an empty value, or one such as `true` that turns something on or off."""
    return bool(_SWITCH.fullmatch(value))


def is_reference(value: str) -> bool:
    """Return True for a value such as `${TOKEN}` or `$(pass show x)`, which holds no secret."""
    return bool(_REFERENCE.match(value))
