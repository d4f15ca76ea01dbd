"""Replace credentials, or all the values of a secret file, with a mask."""

import re

from proxy.change.secrets.text import find_credentials

MASK = "********"

_NAME_AND_SIGN = re.compile(
    r"""[ \t]*+(?:\#[ \t]*+)?(?:export[ \t]++)?["']?[A-Za-z_][\w.-]{0,79}+["']?[ \t]*+"""
    r"(?:=(?!=|\s*$)|:(?=[ \t\"]))[ \t]*+"
)
_HOLDS_NOTHING = re.compile(r"[\s{}\[\],]*+|-----(?:BEGIN|END) [A-Z0-9 ]++-----\s*+|[A-Z_]++=\s*+")


def mask_credentials(text: str, mask: str = MASK, *, settings: bool = False) -> str:
    """Return the text with `mask` in place of each credential that `find_credentials` finds."""
    parts, position = [], 0
    for start, end in find_credentials(text, settings=settings):
        parts += [text[position:start], mask]
        position = end
    return "".join([*parts, text[position:]])


def mask_values(line: str) -> str:
    """Return a line of a secret file with only its name left, as in `API_KEY=********`.

    A line that assigns nothing, such as part of a key or a comment, is masked whole.
    """
    if _HOLDS_NOTHING.fullmatch(line):
        return line
    ending = line[len(line.rstrip("\r\n")) :]
    name = _NAME_AND_SIGN.match(line)
    return f"{name[0] if name else ''}{MASK}{ending}"


def mask_all_values(text: str) -> str:
    """Return some lines of a secret file with only their names left."""
    return "\n".join(map(mask_values, text.split("\n")))
