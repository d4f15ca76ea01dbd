"""Keeping the copy's HEAD where the person's is, so that `git diff` there shows the task alone."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from proxy.disk.files import DISK
from proxy.disk.git.command import fields, git
from proxy.system import file_status
from proxy.util.errors import EXPECTED
from proxy.workspace.private_repository import (
    Head,
    Repository,
    head_of,
    overlook,
    own_refs,
    read_small,
)
from proxy.workspace.workspace import Workspace

_PARTED = (
    "Your HEAD and the command's have parted. Your files still reach its copy, where git shows "
    "them as changes that are not committed."
)


class HeadSync:
    """Moves the copy's HEAD and index after the person's, until the command moves HEAD itself."""

    def __init__(
        self,
        real: Repository,
        copy: Workspace,
        followed: Head | None,
        warn: Callable[[str], object],
        note: Callable[[Head, int], object],
    ) -> None:
        """`followed` is given for a `.git` that an earlier run has left. `note` hears each HEAD
        that is followed, and when that last wrote to the copy's `.git`."""
        self._real, self._files, self._absent, self._warn = real, copy.files, copy.absent, warn
        self._git = os.path.join(copy.root, ".git")
        self._draft = os.path.join(copy.drafts, "git")
        self._note, self._written = note, 0  # nanoseconds
        self._settle_on(followed or self._own_head())
        self._stamp: object = None
        self._parted = False

    def follow(self) -> None:
        if (stamp := self._look()) == self._stamp:
            return
        head = head_of(DISK, self._real)
        if head != self._followed and any(head):
            if any(self._files.stat(self._inner(lock)) for lock in ("index.lock", "HEAD.lock")):
                return  # the command's git is at work
            if self._own_head() == head:  # as when the person has taken its commits
                self._settle_on(head)
            elif not self._has_moved():
                self._move_to(head)
            elif not self._parted:
                self._parted = True
                self._warn(_PARTED)
        self._stamp = stamp

    def _look(self) -> object:
        own, common = self._real
        paths = f"{own}/HEAD", f"{common}/packed-refs", f"{common}/{self._followed.branch}"
        return [
            found and (found.st_ino, file_status.change_time(found))
            for found in map(DISK.stat, paths)
        ]

    def _own_head(self) -> Head:
        return head_of(self._files, Repository(self._git, self._git))

    def _has_moved(self) -> bool:
        if self._own_head() != self._followed:
            return True
        return any(name != "refs/stash" for name in own_refs(self._files, self._files.root))

    def _move_to(self, head: Head) -> None:
        written = {"index": self._index()}
        if head.branch and head.commit:
            written[head.branch] = f"{head.commit}\n".encode()
        written["HEAD"] = os.fsencode(
            f"ref: {head.branch}\n" if head.branch else f"{head.commit}\n"
        )
        for name, data in written.items():
            if data:
                self._files.overwrite(self._inner(name), data, self._draft)
        self._written = time.time_ns()
        self._settle_on(head)

    def _settle_on(self, head: Head) -> None:
        self._followed = head
        self._note(head, self._written)

    def _index(self) -> bytes:
        """The person's index, with what the command has staged on top."""
        root, draft = self._files.root, Path(self._draft)
        staged = self._staged()
        if not (theirs := read_small(DISK, os.path.join(self._real.own, "index"))):
            return b""
        draft.write_bytes(theirs)
        with suppress(*EXPECTED):
            arguments = "--no-split-index", "-z", "--index-info"
            git(root, "update-index", *arguments, given=staged, index=self._draft)
        overlook(root, self._draft, self._absent)
        return draft.read_bytes()

    def _staged(self) -> bytes:
        """What the copy's index adds to the old HEAD, where the new HEAD has not changed it."""
        root, old = self._files.root, self._followed.commit
        Path(self._draft).write_bytes(read_small(self._files, self._inner("index")))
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

    def _inner(self, name: str) -> str:
        return os.path.join(self._git, *name.split("/"))
