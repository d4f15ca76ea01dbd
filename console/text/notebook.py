"""Render a Jupyter notebook as readable text, so that two versions can be compared by cell.

Each cell's source is shown whole, and every other value takes one line. Two notebooks give the same
text only if they differ in nothing but the formatting of their JSON.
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
_LOOKS_LIKE_MARKER = re.compile(r"(?m)^(?=\\*# [─▸])")
_SOURCE = re.compile(rb'\s*"source": \[')
_DEFAULT_VALUES = {"metadata": "{}", "outputs": "[]", "execution_count": "null"}

Json = dict[str, Any]


class NotebookDiff(NamedTuple):
    """The difference between two versions of a notebook, cell by cell."""

    diff: Diff
    name: str  # This made-up file name has the extension of the notebook's language.
    restyled: bool  # This is True if the formatting of the JSON may have changed too.


def diff_by_cells(exact: Diff) -> NotebookDiff | None:
    """Return the diff by cells, or None unless each side is a notebook or is empty."""
    sides = exact.old.data, exact.new.data
    try:
        old, new = (_parse_notebook(data) if data else None for data in sides)
        texts = [
            "".join(_render_notebook(notebook or {})).encode(errors="surrogatepass")
            for notebook in (old, new)
        ]
        restyled = bool(old and new) and (
            _json_styles(sides[0], old).isdisjoint(_json_styles(sides[1], new))
            or _cell_layout_differs(old, new)
        )
    except (ValueError, RecursionError):
        return None
    return NotebookDiff(Diff(texts[0], texts[1]), f"cells{_extension(new or old or {})}", restyled)


def source_line_map(cells: Side, exact: Side) -> list[int | None]:
    """Return, for each rendered line, the index of the notebook file's line that holds it.

    The index is None unless the line is cell source that has a line of the file to itself.
    """
    found: list[int | None] = [None] * cells.length
    headings = [n for n, line in enumerate(cells.lines) if line.startswith("# ── ".encode())]
    source_starts = [n for n, line in enumerate(exact.lines) if _SOURCE.match(line)]
    for heading, source_start in zip(headings, source_starts, strict=False):
        with suppress(ValueError, IndexError, RecursionError):
            for n in count(1):
                in_file = json.loads(exact.lines[source_start + n].rstrip(b",\r\n"))
                shown = cells.lines[heading + n].decode().removesuffix("\n")
                if (
                    not isinstance(in_file, str)
                    or _escape_markers(in_file.removesuffix("\n")) != shown
                ):
                    break
                found[heading + n] = source_start + n
    return found


def _parse_notebook(data: bytes) -> Json:
    match notebook := json.loads(data, object_pairs_hook=_reject_duplicate_keys):
        case {"cells": list(cells)} if all(map(_is_cell, cells)):
            return dict(notebook)
    raise ValueError("not a notebook")


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> Json:
    """Return the pairs as a dict, and raise ValueError if a key appears twice.

    Programs disagree on which of two equal keys counts, so one value could hide the other.
    """
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key stands twice")
    return found


def _is_cell(cell: object) -> bool:
    match cell:
        case {"cell_type": "code" | "markdown" | "raw", "source": str() | list() as source}:
            return isinstance(source, str) or all(isinstance(line, str) for line in source)
    return False


def _render_notebook(notebook: Json) -> Iterator[str]:
    for key, value in notebook.items():
        if key == "cells":
            yield from (line for cell in value for line in _render_cell(cell))
            yield "# ── end of the cells\n"
        elif key == "metadata" and isinstance(value, dict) and value:
            yield from (
                _render_value(f"metadata {_quote_key(name)}", inner)
                for name, inner in value.items()
            )
        else:
            yield _render_value(_quote_key(key), value)


def _render_cell(cell: Json) -> Iterator[str]:
    rest = dict(cell)
    kind, source = rest.pop("cell_type"), "".join(rest.pop("source"))
    name = f" {_quote_key(rest.pop('id'))}" if isinstance(rest.get("id"), str) else ""
    yield f"# ── {kind} cell{name}\n"
    yield _escape_markers(source) + "\n"
    for key, value in rest.items():
        if key == "outputs" and isinstance(value, list):
            yield from map(_render_output, value)
        elif _DEFAULT_VALUES.get(key) != _to_json(value):
            yield _render_value(_quote_key(key), value)


def _escape_markers(source: str) -> str:
    """Put a backslash before each source line that looks like one of this module's own lines."""
    return _LOOKS_LIKE_MARKER.sub(r"\\", source)


def _render_output(output: object) -> str:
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
        f" {_to_json(text.strip()[:_LONGEST_EXCERPT])}" if isinstance(text, str) and text else ""
    )
    names = ", ".join(map(_quote_key, kinds))
    return f"# ▸ output ({names}):{excerpt} {_size_and_hash(_to_json(output))}\n"


def _render_value(name: str, value: object) -> str:
    dumped = _to_json(value)
    return f"# ▸ {name}: {dumped if len(dumped) <= _LONGEST_VALUE else _size_and_hash(dumped)}\n"


def _size_and_hash(dumped: str) -> str:
    """Return the size and a short hash of a JSON value, to show in place of the value."""
    data = dumped.encode(errors="surrogatepass")
    return f"‹{format_size(len(data))}, {hashlib.sha256(data).hexdigest()[:16]}›"


def _quote_key(key: str) -> str:
    return key if re.fullmatch(r"[\w./+-]+", key) else _to_json(key)


def _to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _extension(notebook: Json) -> str:
    match notebook:
        case {"metadata": {"language_info": {"file_extension": str(extension)}}}:
            return extension[:10]
    return ".py"


def _json_styles(data: bytes, notebook: Json | None) -> set[object]:
    """Return the JSON formatting styles that reproduce `data` exactly from the parsed notebook."""
    body = data.rstrip()
    opening = re.match(rb"\{(\r?\n)([ \t]*)", body)
    ending, indent = (opening[1], opening[2].decode()) if opening else (b"\n", None)
    return {
        (ending, indent, escaped, data[len(body) :])
        for escaped in (False, True)
        if json.dumps(notebook, indent=indent, ensure_ascii=escaped)
        .encode(errors="surrogatepass")
        .replace(b"\n", ending)
        == body
    }


def _cell_layout_differs(old: Json | None, new: Json | None) -> bool:
    """Return True if the cells' JSON may differ in a way that the rendered text hides.

    A cell may have gained or lost keys with default values, or its source may be split differently.
    """
    before, after = ([*map(_cell_layout, (notebook or {})["cells"])] for notebook in (old, new))
    shapes = {*before, *after}
    return before != after and len(shapes) > len({kind for kind, *_ in shapes})


def _cell_layout(cell: Json) -> tuple[object, ...]:
    """Return the cell's type, the way its source is split into strings, and its keys."""
    source = cell["source"]
    by_line = source == re.findall(r"[^\n]*\n|[^\n]+", "".join(source))
    cuts = by_line or (isinstance(source, list) and tuple(map(len, source)))
    return cell["cell_type"], cuts, *cell
