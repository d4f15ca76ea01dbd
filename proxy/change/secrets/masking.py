"""Replace credentials, or all the values of a secret file, with a mask."""

import re
from collections.abc import Container

from proxy.change.secrets.text import codec_of, find_credentials, holds_credential

MASK = "********"

# Every run imports this module, so the patterns that few runs need are compiled when they are used.
_NAME_AND_SIGN = (
    r"""[ \t]*+(?:\#[ \t]*+)?(?:export[ \t]++)?["']?[A-Za-z_][\w.-]{0,79}+["']?[ \t]*+"""
    r"(?:=(?!=|\s*$)|:(?=[ \t\"]))[ \t]*+"
)
_HOLDS_NOTHING = r"[\s{}\[\],]*+|-----(?:BEGIN|END) [A-Z0-9 ]++-----\s*+|[A-Z_]++=\s*+"
# These are the forms of Maven, NuGet, Bundler, conda and curl, which assign to no telling name.
_TOOL_HINTS = "<pass", 'Password"', "BUNDLE_", "/t/", "-u ", "user ", "user="
_TOOL_CREDENTIAL = (
    r"(<(?:password|passphrase)>)(?!\$\{)[^<]++|(key=\"(?:ClearText)?Password\" +value=\")[^\"]++"
    r"|(\bBUNDLE_\w++: +\"?)[^\s\":/]++:(?!/)[^\s\"]++|/t/[\w-]{20,}+(?=/)"
    r"|(?m:^((?:-u|(?:--)?(?:proxy-)?user)[ \t=]++\"?[^\s\":]{1,80}+:))[^\s\"$]++"
)
_EXPORT = re.compile(r"(?m)^[ \t]*+(?:export|setenv|set +-\w*x\w*) .*")
_EMPTIED_LOGIN = re.compile(r"://(?:[^\s/:@]*+:\0|\0(?::[^\s/@]*+)?)@")


def without_credentials(data: bytes, *, settings: bool, allowed: Container[str] = ()) -> bytes:
    """Return a file's content with each credential left out, unless `allowed` has it.

    A line that exports a variable counts as a setting in any file. Binary content is not changed.
    """
    codec = codec_of(data)
    text = original = data.decode(codec, "replace")
    if "\0" in text:
        return data
    text = _remove_credentials(text, settings, allowed)
    if settings and any(hint in text for hint in _TOOL_HINTS):
        text = re.sub(_TOOL_CREDENTIAL, r"\1\2\3\4", text)
    elif not settings and holds_credential("\n".join(_EXPORT.findall(text)), settings=True):
        text = _EXPORT.sub(lambda line: _remove_credentials(line[0], True, allowed), text)
    return data if text == original else text.encode(codec)


def _remove_credentials(text: str, settings: bool, allowed: Container[str]) -> str:
    """Leave the credentials out. A URL loses its whole login, lest half of it be sent."""
    parts, position = [], 0
    for start, end in find_credentials(text, settings=settings):
        if text[start:end] not in allowed:
            parts += [text[position:start], "\0"]
            position = end
    if not parts:
        return text
    return _EMPTIED_LOGIN.sub("://", "".join([*parts, text[position:]])).replace("\0", "")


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
    if re.fullmatch(_HOLDS_NOTHING, line):
        return line
    ending = line[len(line.rstrip("\r\n")) :]
    name = re.match(_NAME_AND_SIGN, line)
    return f"{name[0] if name else ''}{MASK}{ending}"


def mask_all_values(text: str) -> str:
    """Return some lines of a secret file with only their names left."""
    return "\n".join(map(mask_values, text.split("\n")))
