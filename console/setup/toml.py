"""Edit one value in TOML text, and keep the other values, the comments and the layout.

The functions match those of `jsonc`. `tomlkit` makes the edits, except to a table with its own
header, because `tomlkit` treats the comments above the next header as part of that table.
"""

import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from console.setup.jsonc import Keys
from proxy.change.text.encoding import split_lines
from proxy.util.errors import Refusal

# A server's table gets its own header. Deeper tables are written inline under that header.
_HEADER_DEPTH = 2


def load(text: str) -> Any:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        last_line = text.rstrip().count("\n") + 1
        raise Refusal(str(error).replace("at end of document", f"at line {last_line}")) from None


def replace(text: str, keys: Keys, value: Any) -> str:
    return _edit_with_tomlkit(
        text, keys, lambda parent: parent.__setitem__(keys[-1], _inline(value))
    )


def insert(text: str, keys: Keys, value: Any) -> str:
    """Return the text with a new key, table or list element at `keys`."""
    if isinstance(keys[-1], int):
        return _edit_with_tomlkit(
            text, keys, lambda parent: parent.insert(keys[-1], _inline(value))
        )
    gets_header = isinstance(value, dict) and len(keys) <= _HEADER_DEPTH
    if not gets_header and (end := _end_of_table(text, keys[:-1])):
        line = tomlkit.dumps({keys[-1]: _inline(value)})
        return _match_line_endings(text, text[:end].removesuffix("\n") + f"\n{line}{text[end:]}")
    if not gets_header or isinstance(_value_at(_parse(text), keys[:-1]), InlineTable):
        return replace(text, keys, value)
    value = _inline(value, depth=len(keys))
    for key in reversed(keys):
        value = {key: value}
    gap = "" if not text.strip() else "\n" if text.endswith("\n") else "\n\n"
    return _match_line_endings(text, text + gap + tomlkit.dumps(value))


def remove(text: str, keys: Keys) -> str:
    """Return the text without the value at `keys`. Comments above the next header are kept."""
    kept: list[str] = []
    comments_and_blanks: list[str] = []
    inside = found = False
    for line in _statements(text):
        if header := _header(line):
            was_inside, inside = inside, header[: len(keys)] == keys
            found |= inside
            if inside and comments_and_blanks and not comments_and_blanks[-1].strip():
                comments_and_blanks.pop()
            if not (inside and was_inside):
                kept += comments_and_blanks
        elif _is_comment_or_blank(line):
            comments_and_blanks.append(line)
            continue
        elif not inside:
            kept += comments_and_blanks
        if not inside:
            kept.append(line)
        comments_and_blanks = []
    if found:
        return _match_line_endings(text, "".join(kept + comments_and_blanks))
    return _edit_with_tomlkit(text, keys, lambda parent: parent.__delitem__(keys[-1]))


def is_annotated(text: str, keys: Keys) -> bool:
    """Return True if the table has its own header. Only such a table can contain comments."""
    return _end_of_table(text, keys) > 0


def _end_of_table(text: str, keys: Keys) -> int:
    """Return the position where the last value under a header ends, or 0 without that header."""
    position = end = 0
    table: Keys | None = None
    for line in _statements(text):
        position, table = position + len(line), _header(line) or table
        end = position if table == keys and not _is_comment_or_blank(line) else end
    return end


def _is_comment_or_blank(line: str) -> bool:
    """Return True for a comment or a blank line, which may belong to the statement after it."""
    return not line.strip() or line.lstrip().startswith("#")


def _statements(text: str) -> Iterator[str]:
    """Yield the text's lines, but yield a value that spans several lines as one string."""
    statement = ""
    for line in split_lines(text):
        statement += line
        with suppress(tomllib.TOMLDecodeError):
            tomllib.loads(statement)
            yield statement
            statement = ""


def _header(line: str) -> Keys:
    """Return the keys of a table header, or an empty tuple for any other statement."""
    table = tomllib.loads(line) if line.lstrip().startswith("[") else {}
    keys = []
    while table and isinstance(table, dict):
        ((key, table),) = table.items()
        keys.append(key)
    return tuple(keys)


def _edit_with_tomlkit(text: str, keys: Keys, change: Callable[[Any], object]) -> str:
    document = _parse(text)
    change(_value_at(document, keys[:-1]))
    return _match_line_endings(text, document.as_string())


def _parse(text: str) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(text)
    except TOMLKitError as error:
        raise Refusal(str(error)) from None


def _value_at(value: Any, keys: Keys) -> Any:
    for key in keys:
        value = value[key]
    return value


def _inline(value: Any, depth: int = _HEADER_DEPTH + 1) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table() if depth > _HEADER_DEPTH else {}
    table.update({key: _inline(inner, depth + 1) for key, inner in value.items()})
    return table


def _match_line_endings(text: str, new: str) -> str:
    """Return `new` with the line endings of `text`, and no final newline if `text` has none."""
    all_crlf = text.count("\r\n") == text.count("\n") > 0
    new = new if not text or text.endswith("\n") else re.sub(r"\r?\n\Z", "", new)
    return re.sub(r"\r?\n", "\r\n", new) if all_crlf else new
