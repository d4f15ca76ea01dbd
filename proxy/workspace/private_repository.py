"""Create and read the workspace's private `.git`, which borrows the real repository's objects."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from proxy.disk.files import Files
from proxy.disk.git.command import fields, git
from proxy.disk.git.repository import Repository
from proxy.disk.nofollow import NoFollowDir
from proxy.util.errors import EXPECTED
from proxy.util.paths import relative, within
from proxy.workspace.git.refs import read_refs, read_small

# Stored content is not copied, nor are other work trees' repositories. Each work tree under the
# root gets a private `.git` of its own.
_NEVER_COPIED = ("objects", "lfs", "annex", "modules", "worktrees", "commondir", "gitdir", "locked")
_SHARED = ("config", "refs", "packed-refs", "logs", "hooks", "info", "shallow", "rr-cache")
_WORK_TREE = re.compile(rb"(?im)^[ \t]*worktree[ \t]*=.*$")
# The copied files have other inodes. Compared by those, all of them would look changed.
_SETTINGS = b"\n[core]\n\tbare = false\n\tcheckStat = minimal\n\ttrustctime = false\n"
_LABEL = "writegate-origin"


def copy_repository(real: Repository, target: str, borrowed: str) -> None:
    """Create a private `.git` at `target`, which finds the real objects at `borrowed`."""
    for folder in ("objects/info", "objects/pack", "refs"):
        os.makedirs(os.path.join(target, folder))
    if real.common != real.own:
        _copy_folder(real.common, target, lambda name: name in _SHARED)
        Path(target, "logs", "HEAD").unlink(missing_ok=True)
    _copy_folder(real.own, target, lambda name: name not in _NEVER_COPIED)
    Path(target, "objects", "info", "alternates").write_bytes(os.fsencode(borrowed) + b"\n")
    for config in (Path(target, "config"), Path(target, "config.worktree")):
        if config.exists():
            config.write_bytes(_WORK_TREE.sub(b"", config.read_bytes()) + _SETTINGS)


class RepositoryLabel(NamedTuple):
    """Names the real repository that a private `.git` stands for. The command can forge a label."""

    identity: str = ""
    work_tree: str = ""  # This is where the work tree was when the workspace was made.

    def put_in(self, private: str) -> None:
        Path(private, _LABEL).write_bytes(os.fsencode(f"{self.identity} {self.work_tree}"))


def is_unchanged_after_move(files: NoFollowDir, private: str, scratch: str) -> bool:
    """Return whether a private `.git` has moved, and still equals its real repository.

    A move by copying gives every file a new time, so only the content can tell.
    """
    origin = label_of(files, private).work_tree
    if not within(origin, files.root) or origin == os.path.dirname(private):
        return False
    with suppress(*EXPECTED), TemporaryDirectory(dir=scratch) as fresh:
        if repository := Repository.at(origin):
            copy_repository(repository, fresh, "")
            return _checksums(files, private) == _checksums(NoFollowDir(fresh, fresh), fresh)
    return False


def _checksums(files: NoFollowDir, private: str) -> dict[str, bytes]:
    """Leave out the files that differ between two private copies of one repository."""
    paths = {relative(path, private): path for path in files.files_under(private)}
    return {
        name: hashlib.sha256(read_small(files, path)).digest()
        for name, path in paths.items()
        if name not in ("index", _LABEL, "objects/info/alternates")
    }


def label_of(files: Files, private: str) -> RepositoryLabel:
    text = os.fsdecode(read_small(files, os.path.join(private, _LABEL)))
    identity, _, work_tree = text.partition(" ")
    return RepositoryLabel(identity, work_tree)


def identity_of(folder: str) -> str:
    """Return an id that survives a move of the folder, or "" if there is no such folder."""
    with suppress(OSError):
        return str(os.stat(folder).st_ino)
    return ""


def own_refs(files: NoFollowDir, work_tree: str) -> dict[str, str]:
    """Return the private branches, stash and HEAD whose commits the real repository lacks."""
    private = os.path.join(work_tree, ".git")
    if not _has_objects(files, private):
        return {}
    found = read_refs(files, private)
    refs = {
        name: commit
        for name, commit in (found.refs | {"HEAD": found.head.commit}).items()
        if commit and (name in ("HEAD", "refs/stash") or name.startswith("refs/heads/"))
    }
    present = _existing_commits(work_tree, refs.values())
    return {name: commit for name, commit in refs.items() if commit not in present}


def own_work(files: NoFollowDir, work_tree: str) -> dict[str, str]:
    """Return `own_refs`, and a commit of the command's that no branch holds.

    Such a commit was made on a detached HEAD or in a linked work tree. If there is no other new ref
    apart from the stash, the last such commit is returned as HEAD.
    """
    refs, private = own_refs(files, work_tree), os.path.join(work_tree, ".git")
    if refs.keys() - {"refs/stash"} or not _has_objects(files, private):
        return refs
    last = read_refs(files, private).last_made
    present = _existing_commits(work_tree, last)
    lacking = [commit for commit in last if commit not in present]
    return refs | {"HEAD": lacking[0]} if lacking else refs


def mark_skip_worktree(work_tree: str, index: str, absent: Collection[str]) -> None:
    """Set skip-worktree on the files that the workspace lacks, so that `commit -a` keeps them."""
    names = [os.fsencode(relative(path, work_tree)) for path in absent]
    if not (names and os.path.exists(index)):
        return
    with suppress(*EXPECTED):
        folders = tuple(name + b"/" for name in names)
        tracked = fields(git(work_tree, "ls-files", "-z", index=index))
        given = b"".join(name + b"\0" for name in tracked if (name + b"/").startswith(folders))
        arguments = "--no-split-index", "--skip-worktree", "-z", "--stdin"
        git(work_tree, "update-index", *arguments, given=given, index=index)


def _has_objects(files: NoFollowDir, private: str) -> bool:
    stored = files.files_under(os.path.join(private, "objects"))
    return any(os.path.basename(os.path.dirname(path)) != "info" for path in stored)


def _existing_commits(work_tree: str, commits: Iterable[str]) -> set[str]:
    """Return those of `commits` that the real repository has."""
    with suppress(*EXPECTED):
        if real := Repository.at(work_tree):
            return real.existing(commits)
    return set()


def _copy_folder(source: str, target: str, wanted: Callable[[str], bool] = lambda _: True) -> None:
    """Copy a folder of a repository.

    Links are replaced by copies of their targets, or git would write through the links. Only a hook
    stays a link, because a hook may depend on being one.
    """
    os.makedirs(target, exist_ok=True)
    for name in filter(wanted, os.listdir(source)):
        path, copied = os.path.join(source, name), os.path.join(target, name)
        with suppress(FileNotFoundError, PermissionError):  # The user may be running git.
            if os.path.islink(path) and os.path.basename(source) == "hooks":
                shutil.copy2(path, copied, follow_symlinks=False)
            elif os.path.isdir(path):
                _copy_folder(path, copied)
            elif os.path.isfile(path) and not name.endswith(".lock"):
                shutil.copy2(path, copied)
