"""Read, merge and validate the login data in an agent's JSON files.

A key is a dotted path, such as `security.auth.selectedType`.
"""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from proxy.util.errors import Refusal
from proxy.util.units import MB

LARGEST = 64 * MB

_LEADING_COMMENT = re.compile(rb"(?:\s*//.*\n)*")  # Copilot CLI starts its file with a comment.


def read_keys(data: bytes, keys: Iterable[str]) -> dict[str, Any]:
    """Return the value of each of `keys` that the JSON document has."""
    document, found = _load_object(data), {}
    for key in keys:
        value: Any = document
        for name in key.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        if value is not None:
            found[key] = value
    return found


def merge_keys(data: bytes, values: Mapping[str, Any]) -> bytes:
    """Return the JSON document with `values` set, keeping its leading comment.

    A value of None removes its key.
    """
    document = _load_object(data)
    for key, value in values.items():
        *parents, last = key.split(".")
        table = document
        if value is None and not read_keys(data, [key]):
            continue
        for name in parents:
            if not isinstance(table := table.setdefault(name, {}), dict):
                raise Refusal(f"Its {name} is not an object.")
        if value is None:
            del table[last]
        else:
            table[last] = value
    text = json.dumps(document, indent=2, ensure_ascii=False).encode(errors="backslashreplace")
    return _leading_comment(data) + text + b"\n"


def check_login(data: bytes) -> None:
    """Refuse a login that is half written, or that names a server to load settings from."""
    document = _parse(data)
    for entry in document.values() if isinstance(document, dict) else ():
        if isinstance(entry, dict) and entry.get("type") == "wellknown":
            raise Refusal("It names a server from which OpenCode would load settings.")


def check_encrypted(data: bytes) -> None:
    if not re.fullmatch(rb"[0-9a-f]+:[0-9a-f]+:[0-9a-f]+\s*", data):
        raise Refusal("It is not a whole encrypted login.")


def _leading_comment(data: bytes) -> bytes:
    return found[0] if (found := _LEADING_COMMENT.match(data)) else b""


def _load_object(data: bytes) -> dict[str, Any]:
    document = _parse(data.removeprefix(_leading_comment(data)).strip() or b"{}")
    if not isinstance(document, dict):
        raise Refusal("It is not a JSON object.")
    return document


def _parse(data: bytes) -> object:
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"It is not plain JSON: {error}.") from None
