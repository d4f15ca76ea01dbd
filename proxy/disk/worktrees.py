"""Map a path inside a linked git worktree to the names that the same file has in the project."""

import os
from collections.abc import Iterator

from proxy.disk.git.dirs import worktree_owner
from proxy.util.paths import ancestors, relative, within


def names_from(root: str, path: str) -> Iterator[str]:
    """Yield the path relative to `root`, then the file's names outside each worktree above it."""
    yield relative(path, root)
    for top in ancestors(path):
        if len(top) <= len(root):
            break
        if repository := worktree_owner(top):
            yield (rest := relative(path, top))
            checkout = os.path.dirname(repository)  # The main checkout need not be the root.
            if within(top, checkout) and within(same := os.path.join(checkout, rest), root):
                yield relative(same, root)
