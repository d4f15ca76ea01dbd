"""Tell the files that a command took out of its sparse checkout from those that it deleted."""

import os
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from proxy.change.tree_builder import put_entries
from proxy.change.tree_diff import differences
from proxy.change.trees import Dir, TreeEntry, joined
from proxy.disk.git.command import fields, git
from proxy.disk.git.repository import Repository
from proxy.util.errors import EXPECTED
from proxy.util.paths import relative
from proxy.workspace.git.objects import quarantine
from proxy.workspace.git.refs import PrivateFiles
from proxy.workspace.workspace import Workspace

# `git sparse-checkout` has written one of these by the time that it removes a file.
_SIGNS = ("config.worktree", "info/sparse-checkout")
_SPARSE_INDEX_MARK = b"sdir"  # Such an index names a tree in place of a folder's files.


class SparseCheckout:
    """What a workspace's index says is tracked but not checked out."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._git_dir = os.path.join(workspace.root, ".git")
        self._private = PrivateFiles(workspace.files, self._git_dir)
        self._index_hash: int | None = None
        self._skipped: set[str] = set()

    def with_skipped_files(self, base: Dir, now: Dir, *, final: bool) -> Dir:
        """Return the tree `now`, with the files of `base` that are only not checked out."""
        if not any(map(self._has, _SIGNS)):
            return now
        gone = {d.path: d.was for d in differences(base, now, renames=False) if d.was and not d.now}
        if not gone:
            return now
        # Git removes the files before it marks them in the index.
        if not final and self._has("index.lock"):
            return put_entries(now, gone)
        index = self._private.read("index")
        if hash(index) != self._index_hash:
            self._index_hash, self._skipped = hash(index), self._skipped_in(index)
        return put_entries(now, {path: self._skipped_part(was, path) for path, was in gone.items()})

    def _has(self, name: str) -> bool:
        with suppress(*EXPECTED):
            return self._private.is_file(name)
        return False

    def _skipped_part(self, entry: TreeEntry, path: str) -> TreeEntry | None:
        if path in self._skipped:
            return entry
        if not isinstance(entry, Dir):
            return None
        parts = {n: self._skipped_part(e, joined(path, n)) for n, e in entry.entries.items()}
        kept = {name: part for name, part in parts.items() if part}
        gaps = {name: inner for name, inner in entry.entries.items() if inner.skip_reason}
        return Dir(entry.mode, gaps | kept) if kept else None

    def _skipped_in(self, index: bytes) -> set[str]:
        """Return the paths with the flag skip-worktree, or none if git cannot read the index."""
        workspace = self._workspace
        if not (index and (real := Repository.around(workspace.root))):
            return set()
        (draft := Path(workspace.drafts, "sparse-index")).write_bytes(index)
        with suppress(*EXPECTED), ExitStack() as held:
            held.callback(draft.unlink)
            run = partial(git, real.top)
            if _SPARSE_INDEX_MARK in index:
                objects = quarantine(real, workspace.files, self._git_dir, workspace.folder)
                run = partial(run, variables=held.enter_context(objects).variables)
            # In a sparse checkout, git would clear the flag of each file that the user has.
            arguments = "-c", "core.sparseCheckout=false", "ls-files", "-t", "-z"
            listed = map(os.fsdecode, fields(run(*arguments, index=str(draft))))
            prefix = f"S {joined(relative(workspace.root, real.top), '')}"
            return {line.removeprefix(prefix) for line in listed if line.startswith(prefix)}
        return set()
