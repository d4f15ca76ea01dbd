"""Git's linked worktrees, which hold a project's files a second time."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from proxy.disk.files import DISK
from proxy.errors import Refusal
from proxy.paths import ancestors, relative, within
from proxy.units import KB

_POINTER = re.compile(r"gitdir: (.*)[/\\]worktrees[/\\][^/\\]+?[/\\]?\s*")


def names_from(root: str, path: str) -> Iterator[str]:
    """A path from its root, and then as the same file is named outside each worktree on the way."""
    yield relative(path, root)
    for top in ancestors(path):
        if len(top) <= len(root):
            break
        if repository := repository_of(top):
            yield (rest := relative(path, top))
            checkout = os.path.dirname(repository)  # which need not be the root
            if within(top, checkout) and within(same := os.path.join(checkout, rest), root):
                yield relative(same, root)


def repository_of(folder: str) -> str | None:
    """The git folder that this one is a linked worktree of. A submodule is none."""
    if not os.access(marker := f"{folder}{os.sep}.git", os.F_OK):
        return None
    with suppress(OSError, ValueError, Refusal), DISK.open(marker) as file:
        if pointer := _POINTER.fullmatch(os.fsdecode(file.read(8 * KB))):
            return os.path.realpath(os.path.join(folder, pointer[1]))
    return None


def git_folder(repository: str) -> str:
    """Its `.git`, or the folder which that names in a worktree or a submodule."""
    marker = os.path.join(repository, ".git")
    pointer = _pointer(marker)
    return os.path.join(repository, pointer.removeprefix("gitdir: ")) if pointer else marker


def common_folder(repository: str) -> str:
    """The git folder that all its worktrees share."""
    own = git_folder(repository)
    return os.path.join(own, _pointer(os.path.join(own, "commondir")))


def _pointer(path: str) -> str:
    with suppress(OSError, ValueError, Refusal), DISK.open(path) as file:
        return os.fsdecode(file.read(8 * KB)).partition("\0")[0].rstrip("\r\n")
    return ""
