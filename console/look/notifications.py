"""The sequences that make a terminal show a desktop notification. SSH passes them like any text."""

import base64
import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress

_TITLE = "Writegate"
_END = "\x1b\\"
# Variables that say which terminal this is, by their value or by being set.
_NAMING = ("TERM", "TERM_PROGRAM", "LC_TERMINAL")
_SET_BY = {"KITTY_WINDOW_ID": "kitty", "KONSOLE_VERSION": "konsole", "VTE_VERSION": "vte"}
_DIALECTS = {
    "iterm": "osc9",
    "kitty": "osc99",
    **dict.fromkeys(("ghostty", "wezterm", "foot", "rxvt", "konsole", "vte"), "osc777"),
}
# A semicolon ends a field, and desktops read markup in a notification's body.
_LOOKALIKES = str.maketrans(";<>&", "；‹›＆")


def sequence(text: str, dialect: str, environment: Mapping[str, str] = os.environ) -> str:
    """`text` is printable, and starts with a word. It may ask tmux, so call it on a thread."""
    text = text.translate(_LOOKALIKES)
    match _dialect(environment) if dialect == "auto" else dialect:
        case "osc99":
            bare = f"\x1b]99;e=1;{base64.b64encode(f'{_TITLE}. {text}'.encode()).decode()}{_END}"
        case "osc777":
            bare = f"\x1b]777;notify;{_TITLE};{text}{_END}"
        case _:
            bare = f"\x1b]9;{_TITLE}. {text}{_END}"
    if "STY" in environment and "TMUX" not in environment:  # GNU Screen stops at the first ST
        return f"\x1bP{bare.removesuffix(_END)}\a{_END}"
    # Beyond SSH, TERM is the only sign of a tmux on the person's side.
    if "TMUX" in environment or environment.get("TERM", "").startswith(("tmux", "screen")):
        return "\x1bPtmux;" + bare.replace("\x1b", "\x1b\x1b") + _END
    return bare


def _dialect(environment: Mapping[str, str]) -> str:
    # The first that is known counts, since a terminal inherits what the one that started it set.
    names = [
        _attached_to_tmux(environment) if "TMUX" in environment else "",
        *(environment.get(variable, "") for variable in _NAMING),
        *(name for variable, name in _SET_BY.items() if variable in environment),
    ]
    found = (_DIALECTS[known] for name in names for known in _DIALECTS if known in name.lower())
    return next(found, "osc9")


def _attached_to_tmux(environment: Mapping[str, str]) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.check_output(
            ["tmux", "display-message", "-p", "#{client_termtype} #{client_termname}"],
            env=environment,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=2,
        ).decode(errors="replace")
    return ""
