"""Find a git repository's top folder, git dir and common dir, without running git.

The *top* is the folder that holds `.git`. The *git dir* holds that work tree's HEAD and index. The
*common dir* holds the objects, the refs and the config, which all linked worktrees share.
"""

import os
import re
from contextlib import suppress

from proxy.disk.files import DISK
from proxy.system import case_folding
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors
from proxy.util.units import KB

# This matches the content of a `.git` file. Line breaks at its end are not part of the path.
GIT_FILE = re.compile(rb"\Agitdir: (?P<path>[^\0]*[^\r\n\0])")
_LONGEST_POINTER = 8 * KB


def is_top(folder: str) -> bool:
    """Return True if the folder holds a `.git`, which is a file in a worktree or a submodule.

    Git looks past an empty `.git` folder, such as Codex's sandbox leaves in `/tmp`, and so do we.
    """
    if not os.path.lexists(marker := f"{folder}{os.sep}.git"):
        return False
    with suppress(OSError), os.scandir(marker) as entries:
        return any(entries)
    return True


def top_of(path: str) -> str | None:
    """Return the top of the innermost repository at or above a resolved path, existing or not."""
    return next(filter(is_top, (path, *ancestors(path))), None)


def project_of(folder: str) -> str:
    """Return the top of the folder's repository, or else the folder itself."""
    real = case_folding.real(folder)
    return top_of(real) or real


def git_dir(top: str) -> str:
    """Return the `.git` folder, or the folder that a `.git` file names. It may not exist."""
    marker = os.path.join(top, ".git")
    return os.path.realpath(named_git_dir(top, _read_pointer(marker)) or marker)


def named_git_dir(top: str, content: bytes) -> str | None:
    """Return the folder that a `.git` file with this content names. Links are not resolved."""
    found = GIT_FILE.search(content)
    return os.path.join(top, os.fsdecode(found["path"])) if found else None


def common_dir(top: str) -> str:
    """Return the common dir, which is the same as the git dir except in a linked worktree."""
    own = git_dir(top)
    named = _read_pointer(os.path.join(own, "commondir"))
    return os.path.realpath(os.path.join(own, os.fsdecode(named)))


def worktree_owner(folder: str) -> str | None:
    """Return the common dir if the folder is the top of a linked worktree. A submodule gives None.

    Only the `.git` file is read, so the answer holds when the repository is gone or out of reach.
    """
    if not is_top(folder):
        return None
    holder = os.path.dirname(git_dir(folder))
    if os.path.basename(holder) == "worktrees" and os.path.isfile(os.path.join(folder, ".git")):
        return os.path.dirname(holder)
    return None


def head_stamp(own: str, common: str) -> object:
    """Return a value that changes whenever the HEAD of the git dir `own` may have moved."""
    head = os.fsdecode(_read_pointer(os.path.join(own, "HEAD")))
    branch = _read_pointer(os.path.join(common, head.removeprefix("ref: ").strip()))
    tables = [_read_pointer(os.path.join(f, "reftable", "tables.list")) for f in {own, common}]
    packed = None
    with suppress(OSError):
        status = os.stat(os.path.join(common, "packed-refs"))
        packed = status.st_ino, status.st_size, status.st_mtime_ns
    return own, head, branch, packed, *tables


def _read_pointer(path: str) -> bytes:
    """Return the text of a file that names another, or no bytes if the file cannot be read."""
    with suppress(OSError, ValueError, Refusal), DISK.open(os.path.realpath(path)) as file:
        return file.read(_LONGEST_POINTER).partition(b"\0")[0].rstrip(b"\r\n")
    return b""
