"""Edit one value in JSON text that may have comments and trailing commas, and keep the rest.

Comments are replaced with spaces, so that `json` can parse the text and every position stays the
same.
"""

import json
import re
from typing import Any, NamedTuple

from proxy.util.errors import Refusal
from proxy.util.jsonc import blank_comments, blank_trailing_commas
from proxy.util.jsonc import load as load  # `toml` offers the same functions as this module.

Keys = tuple[Any, ...]  # This is a path of object keys and list indexes, from the top level.

_TOKEN = re.compile(r"[^\s,:]")
_decode = json.JSONDecoder().raw_decode


class _Item(NamedTuple):
    """The positions in the text of one object member or list element."""

    key: str | int
    start: int
    value: int
    end: int
    comma: int | None  # This is the position of the comma after the item, if there is one.


def replace(text: str, keys: Keys, value: Any) -> str:
    """Return the text with the value at `keys` replaced."""
    source = _Source(text)
    item = source.item(keys)
    on_own_line = source.indent_before(item.start) is not None
    new = source.render(value, source.indent_of_line(item.start) if on_own_line else None)
    return text[: item.value] + new + text[item.end :]


def insert(text: str, keys: Keys, value: Any) -> str:
    """Return the text with a new last member of an object, or a new list element at that index."""
    source = _Source(text)
    if not source.plain.strip():
        gap = "" if not text or text.endswith("\n") else source.newline
        return insert(f"{text}{gap}{{}}{source.newline}", keys, value)
    opening = source.opening(keys[:-1])
    items, closing = source.items(opening)
    outer = source.indent_of_line(opening)
    indent = source.indent_before(items[-1].start) if items else outer + source.step
    name = f"{json.dumps(keys[-1], ensure_ascii=False)}: " if isinstance(keys[-1], str) else ""
    new = name + source.render(value, indent)
    gap = " " if indent is None else source.newline + indent
    if not name and keys[-1] < len(items):
        at = items[keys[-1]].start
        return f"{text[:at]}{new},{gap}{text[at:]}"
    at = len(text[:closing].rstrip())  # Insert after any comment that follows the previous item.
    if not items:
        rest = text[at:] if "\n" in text[at:closing] else source.newline + outer + text[closing:]
        return text[:at] + gap + new + rest
    last = items[-1]
    if indent is None:  # The items are all on one line.
        at = last.comma + 1 if last.comma else last.end
    if last.comma:
        return f"{text[:at]}{gap}{new},{text[at:]}"
    return f"{text[: last.end]},{text[last.end : at]}{gap}{new}{text[at:]}"


def remove(text: str, keys: Keys) -> str:
    """Return the text without the value at `keys`. Comments beside the value are kept."""
    source = _Source(text)
    item, opening = source.item(keys), source.opening(keys[:-1])
    items, _ = source.items(opening)
    comma = item.comma or (items[-2].comma if len(items) > 1 else None)
    start, end = len(text[: item.start].rstrip()), item.end
    if comma and comma >= end:
        text = text[:comma] + text[comma + 1 :]
    rest = text[end:].lstrip(" \t")
    if not rest.startswith(("\r", "\n")) and (item.comma or "\n" in text[start : item.start]):
        # The text that follows moves into the place of the removed item.
        start, end = item.start, len(text) - len(rest)
    text = text[:start] + text[end:]
    if comma and comma < start:
        text = text[:comma] + text[comma + 1 :]
    inside = text[opening + 1 :].lstrip()
    return text[: opening + 1] + inside if inside[0] in "}]" else text


def is_annotated(text: str, keys: Keys) -> bool:
    """Return True if the item at `keys` contains a comment."""
    item = _Source(text).item(keys)
    written = text[item.start : item.end]
    return blank_comments(written) != written


class _Source:
    """JSON text, with methods that locate its items and format new values in its style."""

    def __init__(self, text: str) -> None:
        self._text, self._without_comments = text, blank_comments(text)
        self.plain = blank_trailing_commas(self._without_comments)
        self.newline = "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"
        indented = re.search(r'\n([ \t]+)"', self.plain)
        self.step = indented[1] if indented else "  "

    def opening(self, keys: Keys) -> int:
        """Return the position of the opening bracket of the object or list at `keys`."""
        return self.item(keys).value if keys else self._next_token(0)

    def item(self, keys: Keys) -> _Item:
        items, _ = self.items(self.opening(keys[:-1]))
        first, *duplicates = (item for item in items if item.key == keys[-1])
        if duplicates:
            line = self._text.count("\n", 0, duplicates[0].start) + 1
            raise Refusal(f'"{first.key}" stands twice (again at line {line})')
        return first

    def items(self, opening: int) -> tuple[list[_Item], int]:
        """Return the items of the object or list at `opening`, and the position where it closes."""
        items: list[_Item] = []
        start = self._next_token(opening + 1)
        while self.plain[start] not in "}]":
            key, value = len(items), start
            if self.plain[opening] == "{":
                key, after = _decode(self.plain, start)
                value = self._next_token(after)
            _, end = _decode(self.plain, value)
            comma = self._without_comments.find(",", end, following := self._next_token(end))
            items.append(_Item(key, start, value, end, comma if comma > 0 else None))
            start = following
        return items, start

    def indent_before(self, position: int) -> str | None:
        """Return the line's indent if only whitespace precedes `position`, and otherwise None."""
        before = self.plain[self.plain.rfind("\n", 0, position) + 1 : position]
        return None if before.strip() else self.indent_of_line(position)

    def indent_of_line(self, position: int) -> str:
        line = self._text[self._text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def render(self, value: Any, indent: str | None) -> str:
        """Return the value as JSON. Only objects and lists of objects span several lines.

        If `indent` is None, every value is written on one line.
        """
        inner = f"{indent}{self.step}"
        if indent is not None and value and isinstance(value, dict):
            brackets = "{}"
            rows = [f"{self.render(k, None)}: {self.render(v, inner)}" for k, v in value.items()]
        elif indent is not None and value and isinstance(value, list) and type(value[0]) is dict:
            brackets, rows = "[]", [self.render(element, inner) for element in value]
        else:
            return json.dumps(value, ensure_ascii=False)
        body = ",".join(self.newline + inner + row for row in rows)
        return f"{brackets[0]}{body}{self.newline}{indent}{brackets[1]}"

    def _next_token(self, position: int) -> int:
        found = _TOKEN.search(self.plain, position)
        assert found
        return found.start()
