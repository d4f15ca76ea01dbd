"""Finding a repository's folders, without running git.

The *top* is the folder that holds `.git`. The *git dir* holds that work tree's HEAD and index. The
*common dir* holds the objects, the refs and the config, which all linked worktrees share.
"""

import os
from contextlib import suppress

from proxy.disk.files import DISK
from proxy.system import case_folding
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors
from proxy.util.units import KB

_LONGEST_POINTER = 8 * KB


def is_top(folder: str) -> bool:
    """Whether the folder holds a `.git`, which is a file in a linked worktree or a submodule."""
    return os.path.lexists(f"{folder}{os.sep}.git")


def top_of(path: str) -> str | None:
    """The top of the innermost repository at or above a resolved path, which need not exist."""
    return next(filter(is_top, (path, *ancestors(path))), None)


def project_of(folder: str) -> str:
    """The top of the folder's repository, or else the folder itself."""
    real = case_folding.real(folder)
    return top_of(real) or real


def git_dir(top: str) -> str:
    """The `.git` folder, or the folder that a `.git` file names. It may be missing."""
    marker = os.path.join(top, ".git")
    pointer = _read_pointer(marker)
    if pointer.startswith("gitdir: "):
        return os.path.realpath(os.path.join(top, pointer.removeprefix("gitdir: ")))
    return os.path.realpath(marker)


def common_dir(top: str) -> str:
    """The same as the git dir, except in a linked worktree."""
    own = git_dir(top)
    return os.path.realpath(os.path.join(own, _read_pointer(os.path.join(own, "commondir"))))


def worktree_owner(folder: str) -> str | None:
    """The common dir, if the folder is the top of a linked worktree. A submodule is none.

    Only the `.git` file is read, so the answer holds when the repository is gone or out of reach.
    """
    if not is_top(folder):
        return None
    holder = os.path.dirname(git_dir(folder))
    if os.path.basename(holder) == "worktrees" and os.path.isfile(os.path.join(folder, ".git")):
        return os.path.dirname(holder)
    return None


def _read_pointer(path: str) -> str:
    """The text of a file that names a folder. It is empty if there is no such file."""
    with suppress(OSError, ValueError, Refusal), DISK.open(os.path.realpath(path)) as file:
        return os.fsdecode(file.read(_LONGEST_POINTER)).partition("\0")[0].rstrip("\r\n")
    return ""
