"""Replace credentials, or all the values of a secret file, with a mask."""

import re
from collections.abc import Container

from proxy.change.secrets.text import find_credentials

MASK = "********"

_NAME_AND_SIGN = re.compile(
    r"""[ \t]*+(?:\#[ \t]*+)?(?:export[ \t]++)?["']?[A-Za-z_][\w.-]{0,79}+["']?[ \t]*+"""
    r"(?:=(?!=|\s*$)|:(?=[ \t\"]))[ \t]*+"
)
_HOLDS_NOTHING = re.compile(r"[\s{}\[\],]*+|-----(?:BEGIN|END) [A-Z0-9 ]++-----\s*+|[A-Z_]++=\s*+")
# These are the forms of Maven, NuGet, Bundler and conda, which assign to no telling name.
_TOOL_CREDENTIAL = re.compile(
    r"(<(?:password|passphrase)>)(?!\$\{)[^<]++|(key=\"(?:ClearText)?Password\" +value=\")[^\"]++"
    r"|(\bBUNDLE_\w++: +\"?)[^\s\":/]++:(?!/)[^\s\"]++|/t/[\w-]{20,}+(?=/)"
)
_EMPTIED_LOGIN = re.compile(r"://(?:[^\s/:@]*+:\0|\0(?::[^\s/@]*+)?)@")


def without_credentials(data: bytes, *, settings: bool, allowed: Container[str] = ()) -> bytes:
    """Return a file's content with each credential left out, unless `allowed` has it.

    A URL loses its whole login, so that a program does not send one with an empty password.
    """
    text = data.decode("latin-1")
    parts, position = [], 0
    for start, end in find_credentials(text, settings=settings):
        if text[start:end] not in allowed:
            parts += [text[position:start], "\0"]
            position = end
    if parts:
        text = _EMPTIED_LOGIN.sub("://", "".join([*parts, text[position:]])).replace("\0", "")
    if settings:
        text = _TOOL_CREDENTIAL.sub(r"\1\2\3", text)
    return text.encode("latin-1")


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
