"""Find the commits that a private repository has and the real one lacks."""

import os
from collections.abc import Iterable
from contextlib import suppress

from proxy.disk.git.repository import Repository
from proxy.disk.nofollow import NoFollowDir
from proxy.util.errors import EXPECTED
from proxy.workspace.git.refs import read_refs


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
    present = _existing_commits(files, work_tree, refs.values())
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
    present = _existing_commits(files, work_tree, last)
    lacking = [commit for commit in last if commit not in present]
    return refs | {"HEAD": lacking[0]} if lacking else refs


def _has_objects(files: NoFollowDir, private: str) -> bool:
    stored = files.files_under(os.path.join(private, "objects"))
    return any(os.path.basename(os.path.dirname(path)) != "info" for path in stored)


def _existing_commits(files: NoFollowDir, work_tree: str, commits: Iterable[str]) -> set[str]:
    """Return those of `commits` that the real repository has."""
    with suppress(*EXPECTED):
        # The project's root may be a subfolder of its repository.
        find = Repository.around if work_tree == files.root else Repository.at
        if real := find(work_tree):
            return real.existing(commits)
    return set()
