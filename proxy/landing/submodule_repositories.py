"""Find or make the user's repository for a submodule, and keep a task's commits in it."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from proxy.disk.git.command import fields, git
from proxy.disk.git.entries import EXECUTABLE, FILE, SUBMODULE, id_in, mode_in
from proxy.disk.git.repository import Repository
from proxy.landing.blobs import GitBlobs
from proxy.landing.series import versions_by_name
from proxy.landing.source import Source
from proxy.landing.task_commits import AgentCommit
from proxy.landing.work import path_of
from proxy.util.errors import Refusal

_STAND_IN = "new-git-dir"
_SHA1_DIGITS = 40
_LEADS_ELSEWHERE = re.compile(r"(?i)(^|[/\\])(\.{0,2}|\.git)([/\\]|$)|:")


class Listed(NamedTuple):
    """One submodule as `.gitmodules` lists it."""

    key: str  # This is the submodule's name, which need not be its path.
    url: str


def listed_in(parent: Repository, blobs: GitBlobs, entries: Mapping[str, str]) -> dict[str, Listed]:
    """Return the submodules that `.gitmodules` among these entries lists, by their paths."""
    if mode_in(entry := entries.get(".gitmodules", "")) not in (FILE, EXECUTABLE):
        return {}
    arguments = "config", "--file", "-", "--no-includes", "--list", "-z"
    try:
        settings = fields(git(parent.top, *arguments, given=blobs.read(id_in(entry))))
    except Refusal as refusal:
        raise Refusal(f".gitmodules cannot be read. {refusal}") from None
    values = dict(os.fsdecode(setting).partition("\n")[::2] for setting in settings)
    return {
        path: Listed(found[1], values.get(f"submodule.{found[1]}.url", ""))
        for name, path in values.items()
        if (found := re.fullmatch(r"submodule\.(.+)\.path", name))
        if not (_LEADS_ELSEWHERE.search(found[1]) or _LEADS_ELSEWHERE.search(path))
    }


def git_dir_of(parents_git_dir: str, key: str) -> str:
    return os.path.join(parents_git_dir, "modules", *key.split("/"))


def stand_in(source: Source, listed: Listed, like: str) -> Repository:
    """Return an empty temporary work tree for a submodule that the user has not checked out.

    Its git dir is the one that an earlier checkout left, or else a new, temporary one whose ids are
    of the same kind as `like`.
    """
    # The source's own scratch folder is in the state folder, where git is never run.
    folder = os.path.realpath(source.held.enter_context(TemporaryDirectory(prefix="writegate-")))
    top, git_dir = os.path.join(folder, "tree"), git_dir_of(source.repository.own, listed.key)
    os.mkdir(top)
    if os.path.isdir(git_dir):
        Path(top, ".git").write_bytes(os.fsencode(f"gitdir: {git_dir}\n"))
        # The folder that this setting names is no longer a checkout, and may be gone.
        config = os.path.join(git_dir, "config")
        git(folder, "config", "--file", config, "--unset", "core.worktree", accept=(0, 5))
    else:
        _require_no_nesting(source.repository, listed.key)
        algorithm = "sha1" if len(like) == _SHA1_DIGITS else "sha256"
        separate = f"--separate-git-dir={os.path.join(folder, _STAND_IN)}"
        git(top, "init", "--quiet", f"--object-format={algorithm}", separate)
        git(top, "remote", "add", "--", "origin", listed.url)
        # Settings that depend on the git dir's place do not apply to a temporary one.
        for key in ("user.name", "user.email"):
            if value := git(source.repository.top, "config", "-z", key, accept=(0, 1))[:-1]:
                git(top, "config", key, os.fsdecode(value))
    if not (repository := Repository.at(top)):
        raise Refusal(f"{git_dir} is not a git repository. Remove it first.")
    return repository


def hold(repository: Repository, commit: str) -> None:
    """Give a pinned commit a ref. Without one, `git submodule update` would ask the remote."""
    git(repository.top, "update-ref", f"refs/writegate/pinned/{commit}", commit)


def keep_pinned(source: Source, commits: Sequence[AgentCommit]) -> None:
    """Copy what these commits pin, as it is, into the submodules that the user has checked out."""
    for name, versions in versions_by_name(commits).items():
        pinned = [id_in(new) for _, new in versions if mode_in(new) == SUBMODULE]
        if not (pinned and source.history and source.history.head_inside(name)):
            continue
        if repository := Repository.at(path_of(name, source.repository.top)):
            history = source.inside(name, repository).history
            assert history
            for commit in filter(history.objects.has_own, pinned):
                history.objects.keep(commit)
                hold(repository, commit)


def install(repository: Repository, parent: Repository, key: str, commit: str) -> None:
    """Put a temporary git dir where git keeps this submodule's. It appears there whole."""
    if os.path.basename(repository.own) != _STAND_IN:
        return
    git(repository.top, "update-ref", "--no-deref", "HEAD", commit)
    git(repository.top, "config", "--remove-section", "user", accept=(0, 128))
    target = git_dir_of(parent.own, key)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    with TemporaryDirectory(prefix="writegate-", dir=parent.own) as folder:
        os.rename(shutil.move(repository.own, folder), target)


def _require_no_nesting(parent: Repository, key: str) -> None:
    """Refuse a name such as `lib/hooks`, which would put files into the git dir of `lib`."""
    while key := key.rpartition("/")[0]:
        if os.path.exists(os.path.join(git_dir_of(parent.own, key), "HEAD")):
            raise Refusal(f"A submodule's name in .gitmodules lies inside that of {key}.")
