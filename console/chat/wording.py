"""Describe a turn's calls and results briefly, as escaped text for the screen and for --prompt."""

import math
import re
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from console.chat.messages import CallResult, ModelCall
from console.chat.model_client import ATTEMPTS
from console.text import describe
from console.text.escape import visible, visible_lines
from proxy.change.records import ChangeSummary
from proxy.util.paths import within
from proxy.util.units import count

# Prose is full of joiners, emoji selectors and special spaces. In a diff they are spelled out.
_TYPOGRAPHY = str.maketrans("\xa0\u2009\u202f\u3000", "    ", "\r\u200c\u200d\ufe0e\ufe0f")
_TERMINAL_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_PATHS = ("path", "paths", "source", "destination", "from", "to")
_LINE_LENGTH = 300


def prose(text: str) -> str:
    """Escape control characters for display, but drop or simplify harmless typography."""
    return visible_lines(text.translate(_TYPOGRAPHY))


def editable(text: str) -> str:
    """Escape only the characters that could control a terminal.

    The result is for the message box, whose text is sent as it stands.
    """
    return _TERMINAL_CONTROLS.sub(lambda found: visible(found[0]), text)


def end_of(text: str, cells: int) -> str:
    """Return as much of the text's end as fits, since the end of a path or model name says most."""
    if cell_len(text) <= max(cells, 1):
        return text
    return "…" + set_cell_size(text[::-1], max(cells - 1, 0))[::-1]


def subject(call: ModelCall, roots: Sequence[str]) -> str:
    """Return the paths and the pattern that say what a call is about."""
    arguments, paths = call.arguments, list[str]()
    for value in (arguments[name] for name in _PATHS if name in arguments):
        for path in map(str, value[:20] if isinstance(value, list) else [value]):
            root = next((root for root in roots if within(path, root)), "")
            paths.append(describe.short_path(path[:_LINE_LENGTH], root))
    where = (" → " if {"destination", "to"} & set(arguments) else ", ").join(paths)
    if "pattern" in arguments:
        pattern = f"“{visible(str(arguments['pattern'])[:_LINE_LENGTH])}”"
        return pattern if where in ("", ".") else f"{pattern} in {where}"
    return where


def outcome(result: CallResult) -> str:
    """Summarize a result by its first line, or by its line count if it is a long success."""
    first, _, rest = result.text.strip().partition("\n")
    if rest and not result.failed:
        return count(rest.count("\n") + 2, "line")
    return visible(first[:_LINE_LENGTH])


def describe_change_state(change: ChangeSummary) -> str:
    """Describe what became of a call's change."""
    if change.state == "pending":
        return f"#{change.id} to review" if change.staged else f"#{change.id} still waits"
    if change.state == "applied":
        return f"#{change.id} applied {describe.totals(change)}".rstrip()
    reason = change.reason if change.state != "withdrawn" else ""
    summary = f"#{change.id} {change.state}"
    return f"{summary}: {visible(reason)}" if reason else summary


def next_attempt(attempt: int, seconds: float) -> str:
    return f"Attempt {attempt} of {ATTEMPTS} in {math.ceil(seconds)} s"
