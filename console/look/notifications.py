"""Build the escape sequences that make a terminal show a desktop notification, even over SSH."""

import base64
import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress

_TITLE = "Writegate"
_END = "\x1b\\"
# These variables identify the terminal, either by their value or by being set.
_NAME_VARIABLES = ("TERM", "TERM_PROGRAM", "LC_TERMINAL")
_MARKER_VARIABLES = {"KITTY_WINDOW_ID": "kitty", "KONSOLE_VERSION": "konsole", "VTE_VERSION": "vte"}
_DIALECTS = {
    "iterm": "osc9",
    "kitty": "osc99",
    **dict.fromkeys(("ghostty", "wezterm", "foot", "rxvt", "konsole", "vte"), "osc777"),
}
# A semicolon ends a field, and desktops read markup in a notification's body.
_LOOKALIKES = str.maketrans(";<>&", "；‹›＆")


def sequence(text: str, dialect: str, environment: Mapping[str, str] = os.environ) -> str:
    """Return the sequence that shows `text`, which must be printable and start with a word.

    This function may run tmux, so call it on a thread.
    """
    text = text.translate(_LOOKALIKES)
    match _dialect(environment) if dialect == "auto" else dialect:
        case "osc99":
            bare = f"\x1b]99;e=1;{base64.b64encode(f'{_TITLE}. {text}'.encode()).decode()}{_END}"
        case "osc777":
            bare = f"\x1b]777;notify;{_TITLE};{text}{_END}"
        case _:
            bare = f"\x1b]9;{_TITLE}. {text}{_END}"
    # GNU Screen ends a passthrough at the first string terminator, so BEL is used inside it.
    if "STY" in environment and "TMUX" not in environment:
        return f"\x1bP{bare.removesuffix(_END)}\a{_END}"
    # Over SSH, TERM is the only sign of a tmux on the user's machine.
    if "TMUX" in environment or environment.get("TERM", "").startswith(("tmux", "screen")):
        return "\x1bPtmux;" + bare.replace("\x1b", "\x1b\x1b") + _END
    return bare


def _dialect(environment: Mapping[str, str]) -> str:
    # The first known name wins, because a terminal inherits variables from its parent terminal.
    names = [
        _tmux_client_terminal(environment) if "TMUX" in environment else "",
        *(environment.get(variable, "") for variable in _NAME_VARIABLES),
        *(name for variable, name in _MARKER_VARIABLES.items() if variable in environment),
    ]
    found = (_DIALECTS[known] for name in names for known in _DIALECTS if known in name.lower())
    return next(found, "osc9")


def _tmux_client_terminal(environment: Mapping[str, str]) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.check_output(
            ["tmux", "display-message", "-p", "#{client_termtype} #{client_termname}"],
            env=environment,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=2,
        ).decode(errors="replace")
    return ""
