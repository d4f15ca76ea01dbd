"""Ask git for the settings that it reads in a work tree, at every level and through includes."""

import os
from typing import NamedTuple

from proxy.disk.git.command import fields, query

_FALSE = ("", "0", "false", "no", "off")


class GitSetting(NamedTuple):
    key: str  # The section and the name are in lower case, as git lists them.
    value: str | None  # None is a key with no `=`, which git takes as true.


class GitConfig:
    """The settings of one work tree."""

    def __init__(self, top: str) -> None:
        options = "--list", "-z", "--show-scope", "--show-origin"
        listed = [*map(os.fsdecode, fields(query(top, "config", *options)))]
        # Each setting has its scope, such as "global", and the file that it comes from.
        self.entries = [
            (scope, origin, _parse(text))
            for scope, origin, text in zip(listed[::3], listed[1::3], listed[2::3], strict=True)
        ]
        self.pairs = [(key, "true" if v is None else v) for _, _, (key, v) in self.entries]
        self.values = dict(self.pairs)  # This has the last value of each key, which applies.

    def is_on(self, key: str, default: bool = False) -> bool:
        if key not in self.values:
            return default
        return self.values[key].lower() not in _FALSE


def _parse(text: str) -> GitSetting:
    key, has_value, value = text.partition("\n")
    return GitSetting(key, value if has_value else None)
