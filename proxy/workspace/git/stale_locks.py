"""Remove the lock files that a killed git has left in a workspace's `.git`."""

import os
from contextlib import suppress

from proxy.disk.nofollow import NoFollowDir
from proxy.util.paths import relative
from proxy.workspace.git.refs import private_git_dir

_REF_FOLDERS = ("refs", "reftable")


def remove_stale_locks(files: NoFollowDir, work_tree: str) -> None:
    """Remove the locks on the index, the settings and the refs. No command may be running.

    Git refuses to write while such a file exists, and never removes one that it did not make.
    """
    git_dir = private_git_dir(files, work_tree)
    # A `.git` file can name any folder, where a name such as `Cargo.lock` is the project's own.
    if ".git" not in relative(git_dir, files.root).split("/"):
        return
    with suppress(OSError):  # The command may have broken its `.git`, and git then says how.
        entries = files.entries(git_dir).items()
        paths = [os.path.join(git_dir, name) for name, kind in entries if kind == "file"]
        for folder in _REF_FOLDERS:
            paths += files.files_under(os.path.join(git_dir, folder))
        for path in paths:
            if path.endswith(".lock"):
                files.remove_file(path)
