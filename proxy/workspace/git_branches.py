"""Show the user's branches in the workspace's repository as they move, for a rebase or a merge."""

import os
from contextlib import suppress

from proxy.disk.files import DISK
from proxy.disk.git.checkout import branches_of
from proxy.disk.git.repository import Repository
from proxy.system import file_status
from proxy.util.errors import EXPECTED
from proxy.workspace.git.refs import PrivateFiles, read_head, read_refs
from proxy.workspace.workspace import Workspace

REMOTE = "project"


class BranchSync:
    """Moves each of the workspace's branches with the user's branch of the same name.

    A branch that the command has checked out or committed to stays where it is. The user's is then
    shown as `project/NAME`, like a branch of a remote.
    """

    def __init__(self, real: Repository, workspace: Workspace) -> None:
        self._real, self._files = real, workspace.files
        self._git = os.path.join(workspace.root, ".git")
        self._private = PrivateFiles(workspace.files, self._git)
        self._draft = os.path.join(workspace.drafts, "git")
        self._stamp: object = None
        self._shown: dict[str, str] = {}

    def follow(self) -> bool:
        """Bring the workspace's refs up to date. Return True if any was written."""
        own_head = read_head(self._files, self._git)
        if not any(own_head) or (stamp := (own_head, self._real_stamp())) == self._stamp:
            return False
        theirs, own = branches_of(self._real), read_refs(self._files, self._git)
        ours = own.branches
        differing = {name for name, commit in theirs.items() if ours.get(name) != commit}
        known = self._real.existing({ours[name] for name in differing if name in ours})
        checked_out = {own_head.branch, *self._branches_of_work_trees()}
        updates = {}
        for name, commit in theirs.items():
            local, remote = f"refs/heads/{name}", f"refs/remotes/{REMOTE}/{name}"
            is_held = local in checked_out or (name in ours and ours[name] not in known)
            if name in differing and not is_held and self._shown.get(name) != commit:
                updates[local] = commit
            is_needed = remote in own.refs or (name in differing and is_held)
            if is_needed and own.refs.get(remote) != commit:
                updates[remote] = commit
        for ref, commit in updates.items():
            with suppress(*EXPECTED):  # The command may have a branch `a` where `a/b` would go.
                self._files.overwrite(self._private.path(ref), f"{commit}\n".encode(), self._draft)
        self._stamp, self._shown = stamp, theirs
        return bool(updates)

    def _branches_of_work_trees(self) -> list[str]:
        heads = (
            self._private.read(f"worktrees/{n}/HEAD") for n in self._private.entries("worktrees")
        )
        return [os.fsdecode(head.strip().removeprefix(b"ref: ")) for head in heads]

    def _real_stamp(self) -> object:
        """Return a value that changes whenever one of the user's branches may have moved."""
        common = self._real.common
        paths = [folder for folder, _, _ in os.walk(os.path.join(common, "refs", "heads"))]
        paths += os.path.join(common, "packed-refs"), os.path.join(common, "reftable")
        return [status and file_status.change_time(status) for status in map(DISK.stat, paths)]
