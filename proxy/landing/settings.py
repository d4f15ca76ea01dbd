"""Read the git settings that decide how commits are made, and name the hooks that do not run."""

import os

from proxy.disk.git.command import query
from proxy.disk.git.config import GitConfig

# `git commit` would run these hooks.
_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")


class GitSettings(GitConfig):
    """The config of one work tree, as git resolves it with all its includes."""

    def __init__(self, top: str) -> None:
        super().__init__(top)
        self._top = top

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
