"""Gemini CLI's records of its chats, for what it tells neither a server nor a hook.

They are no interface of its own, so all that is found here may only make us more careful.
"""

import glob
import json
import os
import re
from contextlib import suppress
from typing import Any

from proxy.util.paths import home

MCP_CLIENT = "gemini-cli-mcp-client"
_TAIL = 4 << 20


class Escape:
    """The person's Esc on one call. Gemini CLI cancels nothing then, and only stops listening."""

    def __init__(self, tool: str, arguments: dict[str, Any], record: str = "") -> None:
        """Without a `record`, it looks in all."""
        everyone = glob.escape(home(".gemini", "tmp", unless="GEMINI_CLI_HOME"))
        self._pattern = glob.escape(record) or os.path.join(everyone, "*", "chats", "*.jsonl")
        self._tool, self._arguments = tool, arguments
        self._read = self._sizes()
        # Each new line about a turn repeats its earlier calls.
        self._earlier: dict[str, set[str]] = {}

    def was_pressed(self) -> bool:
        for path, size in self._sizes().items():
            if size > (start := self._read.get(path, 0)):
                if path not in self._earlier:
                    self._earlier[path] = self._cancelled(_part(path, max(start - _TAIL, 0), start))
                lines = _part(path, start, size)
                self._read[path] = start + lines.rfind(b"\n") + 1
                if self._cancelled(lines) - self._earlier[path]:
                    return True
        return False

    def _cancelled(self, lines: bytes) -> set[str]:
        found = set()
        for line in (line for line in lines.split(b"\n") if b'"cancelled"' in line):
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                for call in json.loads(line)["toolCalls"]:
                    is_ours = call["name"].endswith(self._tool) and call["args"] == self._arguments
                    found |= {call["id"]} if is_ours and call["status"] == "cancelled" else set()
        return found

    def _sizes(self) -> dict[str, int]:
        sizes = {}
        for path in glob.glob(self._pattern):
            with suppress(OSError):
                sizes[path] = os.path.getsize(path)
        return sizes


def last_model(record: str) -> str:
    """Empty, if it cannot be told."""
    with suppress(OSError):
        size = os.path.getsize(record)
        models = re.findall(rb'[,{]"model":"([^"]*)"', _part(record, max(size - _TAIL, 0), size))
        return models[-1].decode(errors="replace") if models else ""
    return ""


def _part(path: str, start: int, end: int) -> bytes:
    with suppress(OSError), open(path, "rb") as file:
        file.seek(start)
        return file.read(end - start)
    return b""
