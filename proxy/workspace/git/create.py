"""Create a workspace's private `.git`, which borrows the real repository's objects."""

import os
import re
import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from proxy.disk.git import dirs
from proxy.disk.git.command import fields, git
from proxy.disk.git.config import GitSetting
from proxy.disk.git.repository import Repository
from proxy.disk.nofollow import NoFollowDir
from proxy.util.errors import EXPECTED
from proxy.util.paths import relative
from proxy.workspace.git import reftable
from proxy.workspace.git.borrowed import borrow
from proxy.workspace.git.refs import private_git_dir, read_small
from proxy.workspace.git.settings import RealSettings, config_text, remove_logins_from_reflogs

_STORED_CONTENT = ("objects", "lfs", "annex")
# Each work tree under the root gets a private `.git` of its own.
_OTHER_WORK_TREES = ("modules", "worktrees", "commondir", "gitdir", "locked")
_WRITTEN_ANEW = ("config", "config.worktree", "reftable")
_NEVER_COPIED = (*_STORED_CONTENT, *_OTHER_WORK_TREES, *_WRITTEN_ANEW)
_SHARED = ("refs", "packed-refs", "logs", "hooks", "info", "shallow", "rr-cache")
# The common dir has these for the main work tree alone.
_NOT_SHARED = ("logs/HEAD", "info/sparse-checkout")


def create_private(real: Repository, folder: str, target: str, sandboxed: bool) -> dict[str, str]:
    """Create a private `.git` at `target`, and return the folders that a sandbox must show for it.

    `folder` is the real folder whose copy holds the `.git`. It is the top, or a folder below it.
    """
    settings = RealSettings(real)
    has_reftable = settings.values.get("extensions.refstorage", "").startswith("reftable")
    left_out = (*_NEVER_COPIED, "refs") if has_reftable else _NEVER_COPIED
    for name in ("objects/info", "objects/pack", "refs"):
        os.makedirs(os.path.join(target, name))
    if real.common != real.own:
        _copy_folder(real.common, target, lambda name: name in _SHARED and name not in left_out)
        for name in _NOT_SHARED:
            Path(target, name).unlink(missing_ok=True)
    _copy_folder(real.own, target, lambda name: name not in left_out)
    if has_reftable:
        reftable.write_as_files(real, target)
    remove_logins_from_reflogs(target)
    config = settings.for_private_repository()
    if folder != real.top:
        config += _confine_to_subfolder(relative(folder, real.top), target)
    Path(target, "config").write_bytes(config_text(config))
    borrowed = borrow(real, settings, sandboxed)
    Path(target, "objects", "info", "alternates").write_bytes(borrowed.alternates)
    return borrowed.mounts


def reattach_private(
    real: Repository, files: NoFollowDir, git_dir: str, draft: str, sandboxed: bool
) -> dict[str, str]:
    """Let an earlier run's private `.git` find the real objects. Return what a sandbox must show.

    A repository that the command made borrows nothing, and is left as it is.
    """
    git_dir = private_git_dir(files, os.path.dirname(git_dir))
    alternates = os.path.join(git_dir, "objects", "info", "alternates")
    if not (old := read_small(files, alternates)):
        return {}
    borrowed = borrow(real, RealSettings(real), sandboxed)
    if old != borrowed.alternates:
        files.overwrite(alternates, borrowed.alternates, draft)
    return borrowed.mounts


def mark_skip_worktree(folder: str, index: str, absent: Collection[str]) -> None:
    """Set skip-worktree on the files that the workspace lacks, so that `commit -a` keeps them.

    Those are the paths in `absent`, and everything outside `folder`.
    """
    top = dirs.top_of(folder) or folder
    if not ((absent or top != folder) and os.path.exists(index)):
        return
    lacking = tuple(os.fsencode(f"{relative(path, top)}/") for path in absent)
    inside = os.fsencode(f"{relative(folder, top)}/") if top != folder else b""
    with suppress(*EXPECTED):
        entries = fields(git(top, "ls-files", "-z", "--stage", index=index))
        # Git cannot mark a path that is in conflict.
        merged = [entry.partition(b"\t")[2] for entry in entries if re.match(rb"\w+ \w+ 0", entry)]
        marked = [n for n in merged if (n + b"/").startswith(lacking) or not n.startswith(inside)]
        arguments = "update-index", "--no-split-index", "--skip-worktree", "-z", "--stdin"
        given = b"".join(name + b"\0" for name in marked)
        git(top, "-c", "index.sparse=false", *arguments, given=given, index=index)


def _confine_to_subfolder(subfolder: str, target: str) -> list[GitSetting]:
    """Make the repository a sparse checkout of one subfolder, which also holds its `.git`.

    Commits then have the whole repository's paths, and git writes nothing outside the subfolder.
    """
    pattern = os.fsencode("/{}/".format(re.sub(r"[\\*?\[]", r"\\\g<0>", subfolder)))
    (patterns := Path(target, "info", "sparse-checkout")).parent.mkdir(exist_ok=True)
    theirs = patterns.read_bytes().splitlines() if patterns.exists() else []
    within_it = [line for line in theirs if line.removeprefix(b"!").startswith(pattern)]
    patterns.write_bytes(b"".join(line + b"\n" for line in within_it or [pattern]))
    # A sandbox shows the real files around the subfolder, and git must not list those as new.
    names = [re.sub(r"[\\*?\[ ]", r"\\\g<0>", name) for name in subfolder.split("/")]
    with open(os.path.join(target, "info", "exclude"), "ab") as excluded:
        for depth, name in enumerate(names):
            above = "".join(f"/{outer}" for outer in names[:depth])
            excluded.write(os.fsencode(f"\n{above}/*\n!{above}/{name}\n"))
    return [
        GitSetting("core.worktree", "/".join([".."] * (len(names) + 1))),
        GitSetting("core.sparsecheckout", "true"),
        GitSetting("core.sparsecheckoutcone", "false"),
        GitSetting("index.sparse", "false"),
        GitSetting("sparse.expectfilesoutsideofpatterns", "true"),
    ]


def _copy_folder(source: str, target: str, wanted: Callable[[str], bool] = lambda _: True) -> None:
    """Copy a folder of a repository.

    Links are replaced by copies of their targets, or git would write through the links. Only a hook
    stays a link, because a hook may depend on being one.
    """
    os.makedirs(target, exist_ok=True)
    has_hooks = os.path.basename(source) == "hooks"
    needless = (".lock", ".sample") if has_hooks else (".lock",)
    with os.scandir(source) as listing:
        entries = [entry for entry in listing if wanted(entry.name)]
    for entry in entries:
        copied = os.path.join(target, entry.name)
        with suppress(FileNotFoundError, PermissionError):  # The user may be running git.
            if has_hooks and entry.is_symlink():
                shutil.copy2(entry.path, copied, follow_symlinks=False)
            elif entry.is_dir():
                _copy_folder(entry.path, copied)
            elif entry.is_file() and not entry.name.endswith(needless):
                shutil.copy2(entry.path, copied)
