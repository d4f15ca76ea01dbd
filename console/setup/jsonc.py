"""Changing one value of a JSON text, comments and trailing commas allowed, and nothing else.

Comments are blanked out, so that `json` parses the rest and its positions are those of the text.
"""

import json
import re
from typing import Any, NamedTuple

from proxy.util.errors import Refusal

Keys = tuple[Any, ...]  # names and indexes, from the top

# In these, what the group matches is passed over.
_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING}|[{{\[]\s*,)|,(?=\s*[}}\]])")
_TOKEN = re.compile(r"[^\s,:]")
_decode = json.JSONDecoder().raw_decode


class _Item(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int
    comma: int | None  # the one that follows it


def load(text: str) -> Any:
    plain = _blanked(_blanked(text, _COMMENT), _TRAILING_COMMA)
    try:
        return json.loads(plain) if plain.strip() else {}
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        raise Refusal(f"{cause} (at line {error.lineno}, column {error.colno})") from None
    except RecursionError:
        raise Refusal("It is nested too deeply") from None


def replace(text: str, keys: Keys, value: Any) -> str:
    source = _Source(text)
    item = source.item(keys)
    spread = source.indent_before(item.start) is not None
    new = source.render(value, source.indent_of_line(item.start) if spread else None)
    return text[: item.value] + new + text[item.end :]


def insert(text: str, keys: Keys, value: Any) -> str:
    """A new last member of an object, or an element before the one now at that index."""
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
    at = len(text[:closing].rstrip())  # after any comment on what comes before
    if not items:
        rest = text[at:] if "\n" in text[at:closing] else source.newline + outer + text[closing:]
        return text[:at] + gap + new + rest
    last = items[-1]
    if indent is None:  # all on one line
        at = last.comma + 1 if last.comma else last.end
    if last.comma:
        return f"{text[:at]}{gap}{new},{text[at:]}"
    return f"{text[: last.end]},{text[last.end : at]}{gap}{new}{text[at:]}"


def remove(text: str, keys: Keys) -> str:
    """Comments beside the value stay."""
    source = _Source(text)
    item, opening = source.item(keys), source.opening(keys[:-1])
    items, _ = source.items(opening)
    comma = item.comma or (items[-2].comma if len(items) > 1 else None)
    start, end = len(text[: item.start].rstrip()), item.end
    if comma and comma >= end:
        text = text[:comma] + text[comma + 1 :]
    rest = text[end:].lstrip(" \t")
    if not rest.startswith(("\r", "\n")) and (item.comma or "\n" in text[start : item.start]):
        start, end = item.start, len(text) - len(rest)  # what follows takes its place
    text = text[:start] + text[end:]
    if comma and comma < start:
        text = text[:comma] + text[comma + 1 :]
    inside = text[opening + 1 :].lstrip()
    return text[: opening + 1] + inside if inside[0] in "}]" else text


def is_annotated(text: str, keys: Keys) -> bool:
    item = _Source(text).item(keys)
    written = text[item.start : item.end]
    return _blanked(written, _COMMENT) != written


def _blanked(text: str, pattern: re.Pattern[str]) -> str:
    return pattern.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)


class _Source:
    def __init__(self, text: str) -> None:
        self._text, self._bare = text, _blanked(text, _COMMENT)
        self.plain = _blanked(self._bare, _TRAILING_COMMA)
        self.newline = "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"
        indented = re.search(r'\n([ \t]+)"', self.plain)
        self.step = indented[1] if indented else "  "

    def opening(self, keys: Keys) -> int:
        return self.item(keys).value if keys else self._next(0)

    def item(self, keys: Keys) -> _Item:
        items, _ = self.items(self.opening(keys[:-1]))
        first, *again = (item for item in items if item.key == keys[-1])
        if again:
            line = self._text.count("\n", 0, again[0].start) + 1
            raise Refusal(f'"{first.key}" stands twice (again at line {line})')
        return first

    def items(self, opening: int) -> tuple[list[_Item], int]:
        """What an object or an array holds, and where it closes."""
        items: list[_Item] = []
        start = self._next(opening + 1)
        while self.plain[start] not in "}]":
            key, value = len(items), start
            if self.plain[opening] == "{":
                key, after = _decode(self.plain, start)
                value = self._next(after)
            _, end = _decode(self.plain, value)
            comma = self._bare.find(",", end, following := self._next(end))
            items.append(_Item(key, start, value, end, comma if comma > 0 else None))
            start = following
        return items, start

    def indent_before(self, position: int) -> str | None:
        """None unless the position begins its line."""
        before = self.plain[self.plain.rfind("\n", 0, position) + 1 : position]
        return None if before.strip() else self.indent_of_line(position)

    def indent_of_line(self, position: int) -> str:
        line = self._text[self._text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def render(self, value: Any, indent: str | None) -> str:
        """On one line if there is no `indent`. So is a list of words."""
        inner = f"{indent}{self.step}"
        if indent is not None and value and isinstance(value, dict):
            ends = "{}"
            rows = [f"{self.render(k, None)}: {self.render(v, inner)}" for k, v in value.items()]
        elif indent is not None and value and isinstance(value, list) and type(value[0]) is dict:
            ends, rows = "[]", [self.render(element, inner) for element in value]
        else:
            return json.dumps(value, ensure_ascii=False)
        body = ",".join(self.newline + inner + row for row in rows)
        return f"{ends[0]}{body}{self.newline}{indent}{ends[1]}"

    def _next(self, position: int) -> int:
        found = _TOKEN.search(self.plain, position)
        assert found
        return found.start()
