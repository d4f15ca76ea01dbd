"""Make the workspace's git HEAD follow the user's, so that `git diff` shows only the task."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from proxy.disk.files import DISK
from proxy.disk.git.command import fields, git, query
from proxy.disk.git.repository import Head, Repository
from proxy.disk.nofollow import NoFollowDir
from proxy.queue.task_branch import Away
from proxy.util.errors import EXPECTED
from proxy.workspace.git.create import mark_skip_worktree
from proxy.workspace.git.own_commits import own_refs
from proxy.workspace.git.refs import read_head, read_small
from proxy.workspace.git_branches import REMOTE, BranchSync
from proxy.workspace.workspace import Workspace

_DIVERGED = (
    "The workspace's HEAD no longer follows yours, because the command has committed or moved "
    f"HEAD. To take your commits, it can run `git rebase {REMOTE}/BRANCH`."
)


class _RealHead(NamedTuple):
    head: Head
    git_index: bytes


# This calls a function, and returns the result only if the user is on the task's branch.
OnBranch = Callable[[Callable[[], _RealHead]], _RealHead | Away]


def has_own_commits(files: NoFollowDir, followed: Head) -> bool:
    """Return True if the workspace has left the user's commit that it last followed."""
    commit = read_head(files, os.path.join(files.root, ".git")).commit
    return bool(commit and commit != followed.commit) or _has_own_refs(files)


def _has_own_refs(files: NoFollowDir) -> bool:
    return any(name != "refs/stash" for name in own_refs(files, files.root))


class HeadSync:
    """Moves the workspace's HEAD and index to follow the user's, until the command moves HEAD."""

    def __init__(
        self,
        real: Repository,
        workspace: Workspace,
        followed: Head | None,
        warn: Callable[[str], object],
        note: Callable[[Head, int], object],
    ) -> None:
        """Start from `followed` if an earlier run left the `.git`, or else from its HEAD.

        `note` is called with each HEAD that is followed, and with the time when this object last
        wrote to the workspace's `.git`.
        """
        self._real, self._files, self._absent, self._warn = (
            real,
            workspace.files,
            workspace.absent,
            warn,
        )
        self._git = os.path.join(workspace.root, ".git")
        self._draft = os.path.join(workspace.drafts, "git")
        self._on_followed, self._written_at = note, 0  # The time is in nanoseconds.
        self._followed = followed or self._own_head()
        self._record_followed(self._followed)
        self._stamp: object = None
        self._has_warned = False
        self._branches = BranchSync(real, workspace)

    def follow(self, on_branch: OnBranch) -> bool:
        """Follow the user's branches, and their HEAD while they are on the task's branch.

        Return True if another HEAD is followed than before.
        """
        before = self._followed
        if (stamp := self._real.head_stamp()) != self._stamp:
            real = on_branch(self._read_real_head)
            if not isinstance(real, Away) and self._follow_head(real):
                self._stamp = stamp
        if self._branches.follow():
            self._written_at = time.time_ns()
            self._record_followed(self._followed)
        return self._followed != before

    def has_own_commits(self) -> bool:
        """Return True if the workspace is a branch, which the user's work stays out of."""
        return has_own_commits(self._files, self._followed)

    def _read_real_head(self) -> _RealHead:
        head = self._real.head()
        index = os.path.join(self._real.own, "index")
        return _RealHead(head, b"" if head == self._followed else read_small(DISK, index))

    def _follow_head(self, real: _RealHead) -> bool:
        """Move the workspace's HEAD, or warn once if that is not safe. False asks for a retry."""
        if real.head == self._followed or not any(real.head):
            return True
        if any(self._files.stat(self._git_path(lock)) for lock in ("index.lock", "HEAD.lock")):
            return False  # The command is running git.
        if (own := self._own_head()) == real.head:  # The user may have taken the command's commits.
            self._record_followed(real.head)
        elif self._is_behind(own, real.head) and not _has_own_refs(self._files):
            self._followed = own
            return self._move_to(real)
        elif not self._has_warned:
            self._has_warned = True
            self._warn(_DIVERGED)
        return True

    def _is_behind(self, own: Head, real: Head) -> bool:
        """Return True if HEAD is as it was followed, or the user has built on its new commits."""

        def leads_to(older: str, newer: str) -> bool:
            return not query(self._real.top, "rev-list", "-1", older, f"^{newer}", "--")

        if own == self._followed:
            return True
        if own.branch == real.branch and self._real.existing([own.commit]):
            with suppress(*EXPECTED):
                followed = self._followed.commit or own.commit
                return leads_to(followed, own.commit) and leads_to(own.commit, real.commit)
        return False

    def _own_head(self) -> Head:
        return read_head(self._files, self._git)

    def _move_to(self, real: _RealHead) -> bool:
        """Move the index and HEAD, and return False if the command's git got in the way."""
        if real.git_index and not self._replace_index(real.git_index):
            return False
        head, written = real.head, {}
        if head.branch and head.commit:
            written[head.branch] = head.commit
        written["HEAD"] = f"ref: {head.branch}" if head.branch else head.commit
        for name, line in written.items():
            self._files.overwrite(self._git_path(name), os.fsencode(f"{line}\n"), self._draft)
        self._written_at = time.time_ns()
        self._record_followed(head)
        return True

    def _replace_index(self, theirs: bytes) -> bool:
        """Replace the index under git's own lock, unless the command has changed it meanwhile.

        Even `git status` writes the index, and would otherwise put the old one back.
        """
        index, lock = self._git_path("index"), self._git_path("index.lock")
        own = read_small(self._files, index)
        self._draft_merged_index(theirs, own)
        try:
            self._files.move_in(self._draft, lock)
        except FileExistsError:
            return False
        is_replaced = False
        try:
            if read_small(self._files, index) == own and self._own_head() == self._followed:
                self._files.rename(lock, index)
                is_replaced = True
        finally:
            if not is_replaced:
                self._files.remove_file(lock)
        return is_replaced

    def _record_followed(self, head: Head) -> None:
        self._followed = head
        self._on_followed(head, self._written_at)

    def _draft_merged_index(self, theirs: bytes, own: bytes) -> None:
        """Write the user's index to the draft, with the command's staged changes on top."""
        root, staged = self._real.top, self._staged_entries(own)
        Path(self._draft).write_bytes(theirs)
        with suppress(*EXPECTED):
            arguments = "--no-split-index", "-z", "--index-info"
            git(root, "update-index", *arguments, given=staged, index=self._draft)
        mark_skip_worktree(self._files.root, self._draft, self._absent)

    def _staged_entries(self, own: bytes) -> bytes:
        """Return the command's staged entries, except for paths that the new HEAD changes."""
        root, old = self._real.top, self._followed.commit
        Path(self._draft).write_bytes(own)
        try:
            compared = "--cached", "--no-renames", "--no-abbrev", "-z", old
            found = fields(git(root, "diff-index", *compared, index=self._draft))
        except EXPECTED:
            return b""
        changed = set(fields(git(root, "diff-tree", "-r", "-z", "--name-only", old, "HEAD")))
        entries = ((line.split(), name) for line, name in zip(found[::2], found[1::2], strict=True))
        return b"".join(
            b"%s %s\t%s\0" % (mode, content, name)
            for (_, mode, _, content, _), name in entries
            if name not in changed
        )

    def _git_path(self, name: str) -> str:
        return os.path.join(self._git, *name.split("/"))
