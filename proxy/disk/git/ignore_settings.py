"""The settings by which git ignores files. Git reads them, through every level and include."""

import os
from typing import NamedTuple

from proxy.disk.git.command import fields, query
from proxy.util.errors import EXPECTED
from proxy.util.paths import home

_EXCLUDES_FILE, _IGNORE_CASE = b"core.excludesfile", b"core.ignorecase"
_FALSE = (b"", b"0", b"false", b"no", b"off")


class IgnoreSettings(NamedTuple):
    excludes_file: str  # the person's own ignore file, or empty for none
    ignore_case: bool


def ignore_settings(top: str) -> IgnoreSettings:
    """If git cannot say, the person has no ignore file: to ignore too little loses nothing."""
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
    if value.startswith((b"~", b"%(", b":(")):  # only git knows what these stand for
        value = query(top, "config", "--type=path", "-z", "core.excludesFile").removesuffix(b"\0")
    return os.path.join(top, os.fsdecode(value)) if value else ""
