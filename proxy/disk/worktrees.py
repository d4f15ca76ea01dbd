"""Git's linked worktrees, which hold a project's files a second time."""

import os
from collections.abc import Iterator

from proxy.disk.git.dirs import worktree_owner
from proxy.util.paths import ancestors, relative, within


def names_from(root: str, path: str) -> Iterator[str]:
    """A path from its root, and then as the same file is named outside each worktree on the way."""
    yield relative(path, root)
    for top in ancestors(path):
        if len(top) <= len(root):
            break
        if repository := worktree_owner(top):
            yield (rest := relative(path, top))
            checkout = os.path.dirname(repository)  # which need not be the root
            if within(top, checkout) and within(same := os.path.join(checkout, rest), root):
                yield relative(same, root)
