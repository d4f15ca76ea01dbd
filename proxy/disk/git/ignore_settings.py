"""Ask git for `core.excludesFile` and `core.ignoreCase`, the settings that affect ignoring."""

import os
from typing import NamedTuple

from proxy.disk.git.command import fields, query
from proxy.util.errors import EXPECTED
from proxy.util.paths import home

_EXCLUDES_FILE, _IGNORE_CASE = b"core.excludesfile", b"core.ignorecase"
_FALSE = (b"", b"0", b"false", b"no", b"off")


class IgnoreSettings(NamedTuple):
    excludes_file: str  # This is the user's own ignore file. It is empty if there is none.
    ignore_case: bool


def ignore_settings(top: str) -> IgnoreSettings:
    """Return the settings as git reads them, through every config level and include.

    If git cannot answer, assume no ignore file, because ignoring too little loses nothing.
    """
    try:
        values: dict[bytes, bytes] = {}
        for setting in fields(query(top, "config", "--list", "-z")):
            name, has_value, value = setting.partition(b"\n")
            values[name] = value if has_value else b"true"
        ignore_case = values.get(_IGNORE_CASE, b"").lower() not in _FALSE
        return IgnoreSettings(_excludes_file(top, values.get(_EXCLUDES_FILE)), ignore_case)
    except EXPECTED:
        return IgnoreSettings("", False)


def _excludes_file(top: str, value: bytes | None) -> str:
    if value is None:
        return os.path.join(os.environ.get("XDG_CONFIG_HOME") or home(".config"), "git", "ignore")
    if value.startswith((b"~", b"%(", b":(")):  # Only git can expand these prefixes.
        value = query(top, "config", "--type=path", "-z", "core.excludesFile").removesuffix(b"\0")
    return os.path.join(top, os.fsdecode(value)) if value else ""
