"""A Jupyter notebook as lines to read: each cell's source, and one line for all else in it.

Two notebooks give the same lines only if they differ in no more than how their JSON is written.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

from proxy.change.text.diff import Diff, Side
from proxy.util.units import format_size

_LONGEST_VALUE, _LONGEST_EXCERPT = 200, 50
_LIKE_OUR_LINES = re.compile(r"(?m)^(?=\\*# [─▸])")
_SOURCE = re.compile(rb'\s*"source": \[')
_GOES_WITHOUT_SAYING = {"metadata": "{}", "outputs": "[]", "execution_count": "null"}

Json = dict[str, Any]


class Cells(NamedTuple):
    """How two versions of a notebook differ."""

    diff: Diff
    name: str  # of a file in the notebook's language
    restyled: bool  # whether the JSON may also be written in another way


def cells_of(exact: Diff) -> Cells | None:
    """None unless each side is a notebook or is empty."""
    sides = exact.old.data, exact.new.data
    try:
        old, new = (_parsed(data) if data else None for data in sides)
        texts = ["".join(_lines(book or {})).encode(errors="surrogatepass") for book in (old, new)]
        restyled = bool(old and new) and (
            _styles(sides[0], old).isdisjoint(_styles(sides[1], new)) or _reshaped(old, new)
        )
    except (ValueError, RecursionError):
        return None
    return Cells(Diff(texts[0], texts[1]), f"cells{_extension(new or old or {})}", restyled)


def origins(cells: Side, exact: Side) -> list[int | None]:
    """For each line of source, the file's line that holds it, where it has one to itself."""
    found: list[int | None] = [None] * cells.length
    heads = [n for n, line in enumerate(cells.lines) if line.startswith("# ── ".encode())]
    openings = [n for n, line in enumerate(exact.lines) if _SOURCE.match(line)]
    for head, opening in zip(heads, openings, strict=False):
        with suppress(ValueError, IndexError, RecursionError):
            for n in count(1):
                held = json.loads(exact.lines[opening + n].rstrip(b",\r\n"))
                shown = cells.lines[head + n].decode().removesuffix("\n")
                if not isinstance(held, str) or _escaped(held.removesuffix("\n")) != shown:
                    break
                found[head + n] = opening + n
    return found


def _parsed(data: bytes) -> Json:
    match book := json.loads(data, object_pairs_hook=_without_twins):
        case {"cells": list(cells)} if all(map(_is_cell, cells)):
            return dict(book)
    raise ValueError("not a notebook")


def _without_twins(pairs: list[tuple[str, Any]]) -> Json:
    """Programs disagree on which of two equal keys counts, so one could hide the other."""
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key stands twice")
    return found


def _is_cell(cell: object) -> bool:
    match cell:
        case {"cell_type": "code" | "markdown" | "raw", "source": str() | list() as source}:
            return isinstance(source, str) or all(isinstance(line, str) for line in source)
    return False


def _lines(book: Json) -> Iterator[str]:
    for key, value in book.items():
        if key == "cells":
            yield from (line for cell in value for line in _cell(cell))
            yield "# ── end of the cells\n"
        elif key == "metadata" and isinstance(value, dict) and value:
            yield from (_fact(f"metadata {_name(name)}", inner) for name, inner in value.items())
        else:
            yield _fact(_name(key), value)


def _cell(cell: Json) -> Iterator[str]:
    rest = dict(cell)
    kind, source = rest.pop("cell_type"), "".join(rest.pop("source"))
    name = f" {_name(rest.pop('id'))}" if isinstance(rest.get("id"), str) else ""
    yield f"# ── {kind} cell{name}\n"
    yield _escaped(source) + "\n"
    for key, value in rest.items():
        if key == "outputs" and isinstance(value, list):
            yield from map(_output, value)
        elif _GOES_WITHOUT_SAYING.get(key) != _dumped(value):
            yield _fact(_name(key), value)


def _escaped(source: str) -> str:
    return _LIKE_OUR_LINES.sub(r"\\", source)


def _output(output: object) -> str:
    kinds, text = ["unknown"], ""
    match output:
        case {"data": dict(data)}:
            kinds, text = [*data], data.get("text/plain", "")
        case {"name": str(name), "text": text}:
            kinds = [name]
        case {"ename": str(name), "evalue": text}:
            kinds = [name]
    text = text[0] if isinstance(text, list) and text else text
    excerpt = (
        f" {_dumped(text.strip()[:_LONGEST_EXCERPT])}" if isinstance(text, str) and text else ""
    )
    return f"# ▸ output ({', '.join(map(_name, kinds))}):{excerpt} {_summary(_dumped(output))}\n"


def _fact(name: str, value: object) -> str:
    dumped = _dumped(value)
    return f"# ▸ {name}: {dumped if len(dumped) <= _LONGEST_VALUE else _summary(dumped)}\n"


def _summary(dumped: str) -> str:
    data = dumped.encode(errors="surrogatepass")
    return f"‹{format_size(len(data))}, {hashlib.sha256(data).hexdigest()[:16]}›"


def _name(key: str) -> str:
    return key if re.fullmatch(r"[\w./+-]+", key) else _dumped(key)


def _dumped(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _extension(book: Json) -> str:
    match book:
        case {"metadata": {"language_info": {"file_extension": str(extension)}}}:
            return extension[:10]
    return ".py"


def _styles(data: bytes, book: Json | None) -> set[object]:
    """The ways of writing JSON that give these very bytes."""
    body = data.rstrip()
    opening = re.match(rb"\{(\r?\n)([ \t]*)", body)
    ending, indent = (opening[1], opening[2].decode()) if opening else (b"\n", None)
    return {
        (ending, indent, escaped, data[len(body) :])
        for escaped in (False, True)
        if json.dumps(book, indent=indent, ensure_ascii=escaped)
        .encode(errors="surrogatepass")
        .replace(b"\n", ending)
        == body
    }


def _reshaped(old: Json | None, new: Json | None) -> bool:
    """Whether a cell may have other keys that say nothing, or its source cut up differently."""
    before, after = ([*map(_shape, (book or {})["cells"])] for book in (old, new))
    shapes = {*before, *after}
    return before != after and len(shapes) > len({kind for kind, *_ in shapes})


def _shape(cell: Json) -> tuple[object, ...]:
    source = cell["source"]
    by_line = source == re.findall(r"[^\n]*\n|[^\n]+", "".join(source))
    cuts = by_line or (isinstance(source, list) and tuple(map(len, source)))
    return cell["cell_type"], cuts, *cell
