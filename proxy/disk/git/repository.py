"""Ask git where the user's repository is, what its HEAD is, and what operation is under way."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from proxy.disk.git import dirs
from proxy.disk.git.command import lines, query, query_or_nothing
from proxy.util.errors import EXPECTED
from proxy.util.paths import home, relative, within

OBJECT_ID = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"

# `git rev-parse` repeats an option that it does not know, which parts paths with line breaks.
_SEPARATOR = "--end-of-answer"
# Git has no command that names the operation. These are the signs that `git status` looks for.
_OPERATION_FILES = {
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "rebase-merge": "rebase",
    "MERGE_HEAD": "merge",
    "BISECT_LOG": "bisect",
}
_OPERATION_REFS = {"CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}


class Head(NamedTuple):
    branch: str  # This is the full ref name, or empty if HEAD is detached.
    commit: str  # This is empty before the first commit.


@dataclass(frozen=True)
class Repository:
    """One work tree of the user's, and the real paths of its repository."""

    top: str
    own: str  # This git dir holds the work tree's HEAD and index.
    common: str  # This one holds what all linked work trees share.
    objects: str
    object_format: str  # This is "sha1" or "sha256".

    @classmethod
    def at(cls, top: str) -> "Repository | None":
        """Return the repository whose top is this folder, or None if git finds none there."""
        if not dirs.is_top(top):
            return None
        questions = ["--git-dir", _SEPARATOR, "--git-common-dir", _SEPARATOR]
        questions += ["--git-path", "objects", _SEPARATOR, "--show-object-format"]
        try:
            answer = os.fsdecode(query(top, "rev-parse", *questions))
        except EXPECTED:
            return None
        *paths, object_format = answer.split(f"\n{_SEPARATOR}\n")
        own, common, objects = (os.path.realpath(os.path.join(top, path)) for path in paths)
        return cls(top, own, common, objects, object_format.strip())

    @classmethod
    def around(cls, folder: str) -> "Repository | None":
        """Return the repository that a resolved folder is the top of, or a part of.

        A folder with no tracked file is no part of a repository that ignores it, nor of one that
        holds the user's whole home, as for dot files.
        """
        if not (top := dirs.top_of(folder)):
            return None
        is_tracked = top == folder or query_or_nothing(top, "ls-files", "--", relative(folder, top))
        if not is_tracked and (within(os.path.realpath(home()), top) or _is_ignored(top, folder)):
            return None
        return cls.at(top)

    def head(self) -> Head:
        branch = query(self.top, "symbolic-ref", "--quiet", "HEAD", accept=(0, 1))
        commit = query(self.top, "rev-parse", "--quiet", "--verify", "HEAD", accept=(0, 1))
        return Head(os.fsdecode(branch).removesuffix("\n"), commit.decode().strip())

    def operation(self) -> str:
        """Return the git command that is under way, such as "rebase", or "" if there is none."""
        for name, operation in _OPERATION_FILES.items():
            if os.path.exists(os.path.join(self.own, name)):
                return operation
        present = self.existing(_OPERATION_REFS)
        for name, operation in _OPERATION_REFS.items():
            if name in present:
                return operation
        # A series of picks or reverts has only its list, once the user has committed one by hand.
        with suppress(OSError), open(os.path.join(self.own, "sequencer", "todo"), "rb") as steps:
            return "revert" if steps.readline().startswith(b"revert") else "cherry-pick"
        return ""

    def existing(self, names: Iterable[str]) -> set[str]:
        """Return those of these object ids or refs that name an object of the repository."""
        if not (asked := [*names]):
            return set()
        given = lines(asked)
        answers = query(self.top, "cat-file", "--batch-check=found", given=given).splitlines()
        return {name for name, answer in zip(asked, answers, strict=True) if answer == b"found"}

    def head_stamp(self) -> object:
        """Return a value that changes whenever HEAD may have moved. This starts no process."""
        return dirs.head_stamp(self.own, self.common)


def _is_ignored(top: str, folder: str) -> bool:
    with suppress(*EXPECTED):
        return bool(query(top, "check-ignore", "--", f"./{relative(folder, top)}/", accept=(0, 1)))
    return True
