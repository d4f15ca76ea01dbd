"""The copy's private `.git`: the real one's state, with its objects only borrowed."""

import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from proxy.disk.files import Files
from proxy.disk.git.command import fields, git
from proxy.disk.git.dirs import common_dir, git_dir
from proxy.disk.nofollow import NoFollowDir
from proxy.util.errors import EXPECTED
from proxy.util.paths import relative
from proxy.util.units import MB

# Content, and other work trees' repositories: each of those under the root gets one of its own.
_NEVER_COPIED = ("objects", "lfs", "annex", "modules", "worktrees", "commondir", "gitdir", "locked")
_SHARED = ("config", "refs", "packed-refs", "logs", "hooks", "info", "shallow", "rr-cache")
_WORK_TREE = re.compile(rb"(?im)^[ \t]*worktree[ \t]*=.*$")
# The copied files have other inodes. Compared by those, all of them would look changed.
_SETTINGS = b"\n[core]\n\tbare = false\n\tcheckStat = minimal\n\ttrustctime = false\n"
_OBJECT = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"
_LOG = os.path.join("logs", "HEAD")
_MADE = re.compile(rf"(?m)^\w+ ({_OBJECT}) [^\t\n]*\t(?:commit|rebase|cherry-pick|merge|revert|am)")
_LARGEST_READ = 256 * MB
_LABEL = "writegate-origin"


class Repository(NamedTuple):
    """A real repository's folders. They differ for a linked work tree."""

    own: str
    common: str

    @classmethod
    def at(cls, work_tree: str) -> "Repository | None":
        own, common = git_dir(work_tree), common_dir(work_tree)
        return cls(own, common) if os.path.isdir(os.path.join(common, "objects")) else None

    @property
    def objects(self) -> str:
        return os.path.realpath(os.path.join(self.common, "objects"))

    def copy_to(self, target: str, borrowed: str) -> None:
        """`borrowed` is where the command will find the real objects."""
        for folder in ("objects/info", "objects/pack", "refs"):
            os.makedirs(os.path.join(target, folder))
        if self.common != self.own:
            _copy(self.common, target, lambda name: name in _SHARED)
            Path(target, "logs", "HEAD").unlink(missing_ok=True)
        _copy(self.own, target, lambda name: name not in _NEVER_COPIED)
        Path(target, "objects", "info", "alternates").write_bytes(os.fsencode(borrowed) + b"\n")
        for config in (Path(target, "config"), Path(target, "config.worktree")):
            if config.exists():
                config.write_bytes(_WORK_TREE.sub(b"", config.read_bytes()) + _SETTINGS)


class RepositoryLabel(NamedTuple):
    """Which real repository a private `.git` stands for. The command can write anything here."""

    identity: str = ""
    work_tree: str = ""  # Where it was when the copy was made.

    def put_in(self, private: str) -> None:
        Path(private, _LABEL).write_bytes(os.fsencode(f"{self.identity} {self.work_tree}"))


def label_of(files: Files, private: str) -> RepositoryLabel:
    text = os.fsdecode(read_small(files, os.path.join(private, _LABEL)))
    identity, _, work_tree = text.partition(" ")
    return RepositoryLabel(identity, work_tree)


def identity_of(folder: str) -> str:
    """It stays the same when the folder is moved, and is empty if there is no such folder."""
    with suppress(OSError):
        return str(os.stat(folder).st_ino)
    return ""


class Head(NamedTuple):
    branch: str  # in full, or empty where HEAD is detached
    commit: str  # empty before the first one


def head_of(files: Files, repository: Repository) -> Head:
    text = read_small(files, os.path.join(repository.own, "HEAD")).decode(errors="replace").strip()
    if not (found := re.fullmatch(r"ref: (refs/[^\0\\]+)", text)) or ".." in text:
        return Head("", text if re.fullmatch(_OBJECT, text) else "")
    loose = _loose(files, os.path.join(repository.common, found[1]))
    return Head(found[1], loose or _packed(files, repository.common).get(found[1], ""))


def own_refs(files: NoFollowDir, work_tree: str) -> dict[str, str]:
    """The branches, the stash and the HEAD of a private `.git` that the real one cannot match."""
    private = os.path.join(work_tree, ".git")
    if not _has_objects(files, private):
        return {}
    if files.stat(os.path.join(private, "reftable")):  # which only git itself can read
        return {"HEAD": ""}
    refs = _packed(files, private) | {"HEAD": head_of(files, Repository(private, private)).commit}
    for path in files.files_under(os.path.join(private, "refs")):
        refs[relative(path, private)] = _loose(files, path)
    refs = {
        name: commit
        for name, commit in refs.items()
        if commit and (name in ("HEAD", "refs/stash") or name.startswith("refs/heads/"))
    }
    present = _present(work_tree, refs.values())
    return {name: commit for name, commit in refs.items() if commit not in present}


def own_work(files: NoFollowDir, work_tree: str) -> dict[str, str]:
    """Its own refs. Where no branch holds a commit that it made, as when it made one on a detached
    HEAD or in a linked work tree, the last such commit stands for its HEAD."""
    refs, private = own_refs(files, work_tree), os.path.join(work_tree, ".git")
    if refs.keys() - {"refs/stash"} or not _has_objects(files, private):
        return refs
    linked = files.files_under(os.path.join(private, "worktrees"))
    logs = [os.path.join(private, _LOG), *(path for path in linked if path.endswith(_LOG))]
    made = [_MADE.findall(read_small(files, log).decode(errors="replace")) for log in logs]
    last = [commits[-1] for commits in made if commits]
    present = _present(work_tree, last)
    lacking = [commit for commit in last if commit not in present]
    return refs | {"HEAD": lacking[0]} if lacking else refs


def overlook(work_tree: str, index: str, absent: Collection[str]) -> None:
    """Have git pass over files that the copy lacks, or `commit -a` would delete them."""
    names = [os.fsencode(relative(path, work_tree)) for path in absent]
    if not (names and os.path.exists(index)):
        return
    with suppress(*EXPECTED):
        folders = tuple(name + b"/" for name in names)
        tracked = fields(git(work_tree, "ls-files", "-z", index=index))
        given = b"".join(name + b"\0" for name in tracked if (name + b"/").startswith(folders))
        arguments = "--no-split-index", "--skip-worktree", "-z", "--stdin"
        git(work_tree, "update-index", *arguments, given=given, index=index)


def read_small(files: Files, path: str) -> bytes:
    with suppress(*EXPECTED), files.open(path) as file:
        return file.read(min(os.fstat(file.fileno()).st_size, _LARGEST_READ))
    return b""


def _has_objects(files: NoFollowDir, private: str) -> bool:
    stored = files.files_under(os.path.join(private, "objects"))
    return any(os.path.basename(os.path.dirname(path)) != "info" for path in stored)


def _present(work_tree: str, commits: Iterable[str]) -> set[str]:
    with suppress(*EXPECTED):
        if Repository.at(work_tree):
            found = git(work_tree, "cat-file", "--batch-check", given="\n".join(commits).encode())
            return set(re.findall(rf"(?m)^({_OBJECT}) commit ", found.decode()))
    return set()


def _loose(files: Files, path: str) -> str:
    text = read_small(files, path).decode(errors="replace").strip()
    return text if re.fullmatch(_OBJECT, text) else ""


def _packed(files: Files, folder: str) -> dict[str, str]:
    text = read_small(files, os.path.join(folder, "packed-refs")).decode(errors="replace")
    return {name: commit for commit, name in re.findall(rf"(?m)^({_OBJECT}) (\S+)", text)}


def _copy(source: str, target: str, wanted: Callable[[str], bool] = lambda _: True) -> None:
    """Links are followed, or git would write through them. A hook may need to stay one."""
    os.makedirs(target, exist_ok=True)
    for name in filter(wanted, os.listdir(source)):
        path, copied = os.path.join(source, name), os.path.join(target, name)
        with suppress(FileNotFoundError, PermissionError):  # the person's git may be at work
            if os.path.islink(path) and os.path.basename(source) == "hooks":
                shutil.copy2(path, copied, follow_symlinks=False)
            elif os.path.isdir(path):
                _copy(path, copied)
            elif os.path.isfile(path) and not name.endswith(".lock"):
                shutil.copy2(path, copied)
