"""Read the git settings that decide how commits are made, and name the hooks that do not run."""

import os

from proxy.disk.git.command import fields, query

# `git commit` would run these hooks.
_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")


class GitSettings:
    """The config of one work tree, as git resolves it with all its includes."""

    def __init__(self, top: str) -> None:
        self._top = top
        listed = map(os.fsdecode, fields(query(top, "config", "--list", "-z")))
        parts = (setting.partition("\n") for setting in listed)
        # A key with no value is true.
        self.pairs = [(key, value if has_value else "true") for key, has_value, value in parts]
        self.values = dict(self.pairs)

    def is_on(self, key: str, default: bool = False) -> bool:
        if key not in self.values:
            return default
        return self.values[key].lower() not in ("", "0", "false", "no", "off")

    def commit_hooks(self) -> list[str]:
        """Return the names of the hooks that `git commit` would have run."""
        folder = os.path.expanduser(self.values.get("core.hookspath", ""))
        folder = folder or os.fsdecode(query(self._top, "rev-parse", "--git-path", "hooks"))[:-1]
        events = {v for key, v in self.pairs if key.startswith("hook.") and key.endswith(".event")}
        return [
            name
            for name in _COMMIT_HOOKS
            if name in events or os.access(os.path.join(self._top, folder, name), os.X_OK)
        ]
