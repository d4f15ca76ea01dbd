"""The same edits for TOML. `tomlkit` makes them, except on a table with a header of its own: it
would take the comments above the next header for part of that table."""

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

_HEADER_DEPTH = 2  # a server gets a header, and what it holds stays under that one


def load(text: str) -> Any:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        last_line = text.rstrip().count("\n") + 1
        raise Refusal(str(error).replace("at end of document", f"at line {last_line}")) from None


def replace(text: str, keys: Keys, value: Any) -> str:
    return _edited(text, keys, lambda parent: parent.__setitem__(keys[-1], _inline(value)))


def insert(text: str, keys: Keys, value: Any) -> str:
    if isinstance(keys[-1], int):
        return _edited(text, keys, lambda parent: parent.insert(keys[-1], _inline(value)))
    gets_header = isinstance(value, dict) and len(keys) <= _HEADER_DEPTH
    if not gets_header and (end := _end_of_table(text, keys[:-1])):
        line = tomlkit.dumps({keys[-1]: _inline(value)})
        return _ended_like(text, text[:end].removesuffix("\n") + f"\n{line}{text[end:]}")
    if not gets_header or isinstance(_at(_parse(text), keys[:-1]), InlineTable):
        return replace(text, keys, value)
    value = _inline(value, depth=len(keys))
    for key in reversed(keys):
        value = {key: value}
    gap = "" if not text.strip() else "\n" if text.endswith("\n") else "\n\n"
    return _ended_like(text, text + gap + tomlkit.dumps(value))


def remove(text: str, keys: Keys) -> str:
    kept: list[str] = []
    loose: list[str] = []
    inside = found = False
    for line in _statements(text):
        if header := _header(line):
            was_inside, inside = inside, header[: len(keys)] == keys
            found |= inside
            if inside and loose and not loose[-1].strip():
                loose.pop()
            kept += [] if inside and was_inside else loose
        elif _is_loose(line):
            loose.append(line)
            continue
        elif not inside:
            kept += loose
        kept += [] if inside else [line]
        loose = []
    if found:
        return _ended_like(text, "".join(kept + loose))
    return _edited(text, keys, lambda parent: parent.__delitem__(keys[-1]))


def is_annotated(text: str, keys: Keys) -> bool:
    """Only a table with a header of its own can have comments that would go with it."""
    return _end_of_table(text, keys) > 0


def _end_of_table(text: str, keys: Keys) -> int:
    """Where the last value under this header ends. 0 if there is no such header."""
    position = end = 0
    table: Keys | None = None
    for line in _statements(text):
        position, table = position + len(line), _header(line) or table
        end = position if table == keys and not _is_loose(line) else end
    return end


def _is_loose(line: str) -> bool:
    """A comment or a blank line, which may be about what follows."""
    return not line.strip() or line.lstrip().startswith("#")


def _statements(text: str) -> Iterator[str]:
    """Its lines, but a value that spans several is in one piece."""
    statement = ""
    for line in split_lines(text):
        statement += line
        with suppress(tomllib.TOMLDecodeError):
            tomllib.loads(statement)
            yield statement
            statement = ""


def _header(line: str) -> Keys:
    table = tomllib.loads(line) if line.lstrip().startswith("[") else {}
    keys = []
    while table and isinstance(table, dict):
        ((key, table),) = table.items()
        keys.append(key)
    return tuple(keys)


def _edited(text: str, keys: Keys, change: Callable[[Any], object]) -> str:
    document = _parse(text)
    change(_at(document, keys[:-1]))
    return _ended_like(text, document.as_string())


def _parse(text: str) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(text)
    except TOMLKitError as error:
        raise Refusal(str(error)) from None


def _at(value: Any, keys: Keys) -> Any:
    for key in keys:
        value = value[key]
    return value


def _inline(value: Any, depth: int = _HEADER_DEPTH + 1) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table() if depth > _HEADER_DEPTH else {}
    table.update({key: _inline(inner, depth + 1) for key, inner in value.items()})
    return table


def _ended_like(text: str, new: str) -> str:
    all_crlf = text.count("\r\n") == text.count("\n") > 0
    new = new if not text or text.endswith("\n") else re.sub(r"\r?\n\Z", "", new)
    return re.sub(r"\r?\n", "\r\n", new) if all_crlf else new
