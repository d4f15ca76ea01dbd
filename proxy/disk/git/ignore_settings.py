"""Ask git for `core.excludesFile` and `core.ignoreCase`, the settings that affect ignoring."""

import os
from typing import NamedTuple

from proxy.disk.git.command import query
from proxy.disk.git.config import GitConfig
from proxy.util.errors import EXPECTED
from proxy.util.paths import home


class IgnoreSettings(NamedTuple):
    excludes_file: str  # This is the user's own ignore file. It is empty if there is none.
    ignore_case: bool


def ignore_settings(top: str) -> IgnoreSettings:
    """Return the settings as git reads them, through every config level and include.

    If git cannot answer, assume no ignore file, because ignoring too little loses nothing.
    """
    try:
        config = GitConfig(top)
        excludes_file = _excludes_file(top, config.values.get("core.excludesfile"))
        return IgnoreSettings(excludes_file, config.is_on("core.ignorecase"))
    except EXPECTED:
        return IgnoreSettings("", False)


def _excludes_file(top: str, value: str | None) -> str:
    if value is None:
        return os.path.join(os.environ.get("XDG_CONFIG_HOME") or home(".config"), "git", "ignore")
    if value.startswith(("~", "%(", ":(")):  # Only git can expand these prefixes.
        value = os.fsdecode(query(top, "config", "--type=path", "-z", "core.excludesFile")[:-1])
    return os.path.join(top, value) if value else ""
