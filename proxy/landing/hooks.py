"""Name the hooks that `git commit` would run, and that a landing does not."""

import os

from proxy.disk.git.command import query
from proxy.disk.git.config import GitConfig

_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")


def commit_hooks(top: str, config: GitConfig) -> list[str]:
    """Return the commit hooks that a work tree has, as files or in its config."""
    folder = os.path.expanduser(config.values.get("core.hookspath", ""))
    folder = folder or os.fsdecode(query(top, "rev-parse", "--git-path", "hooks"))[:-1]
    events = {v for key, v in config.pairs if key.startswith("hook.") and key.endswith(".event")}
    return [
        name
        for name in _COMMIT_HOOKS
        if name in events or os.access(os.path.join(top, folder, name), os.X_OK)
    ]
