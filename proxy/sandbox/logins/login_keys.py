"""What counts as a login in an agent's files. A key is dotted: `security.auth.selectedType`."""

import json
import re
from collections.abc import Iterable
from typing import Any

from proxy.util.errors import Refusal
from proxy.util.units import MB

LARGEST = 64 * MB

_HEADING = re.compile(rb"(?:\s*//.*\n)*")  # Copilot CLI opens its file with a comment


def picked(data: bytes, keys: Iterable[str]) -> dict[str, Any]:
    document, found = _loaded(data), {}
    for key in keys:
        value: Any = document
        for name in key.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        if value is not None:
            found[key] = value
    return found


def merged(data: bytes, values: dict[str, Any]) -> bytes:
    document = _loaded(data)
    for key, value in values.items():
        *way, last = key.split(".")
        table = document
        for name in way:
            if not isinstance(table := table.setdefault(name, {}), dict):
                raise Refusal(f"Its {name} is not an object.")
        table[last] = value
    text = json.dumps(document, indent=2, ensure_ascii=False).encode(errors="backslashreplace")
    return _heading(data) + text + b"\n"


def check_login(data: bytes) -> None:
    """A file that is half written must not replace a good one."""
    document = _parsed(data)
    for entry in document.values() if isinstance(document, dict) else ():
        if isinstance(entry, dict) and entry.get("type") == "wellknown":
            raise Refusal("It names a server from which OpenCode would load settings.")


def check_encrypted(data: bytes) -> None:
    if not re.fullmatch(rb"[0-9a-f]+:[0-9a-f]+:[0-9a-f]+\s*", data):
        raise Refusal("It is not a whole encrypted login.")


def _heading(data: bytes) -> bytes:
    return found[0] if (found := _HEADING.match(data)) else b""


def _loaded(data: bytes) -> dict[str, Any]:
    document = _parsed(data.removeprefix(_heading(data)).strip() or b"{}")
    if not isinstance(document, dict):
        raise Refusal("It is not a JSON object.")
    return document


def _parsed(data: bytes) -> object:
    try:
        return json.loads(data)
    except ValueError as error:
        raise Refusal(f"It is not plain JSON: {error}.") from None
