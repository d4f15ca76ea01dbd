"""Write the user's saves, rejections and edits from the project into a running workspace."""

import os
import stat
from contextlib import suppress
from functools import partial

from proxy.change.nodes import File
from proxy.change.trees import Dir, Leaf, TreeEntry, joined, same
from proxy.disk.files import Files, read
from proxy.disk.nofollow import NoFollowDir
from proxy.system import file_operations, open_files
from proxy.system.cloning import write_new
from proxy.util.errors import EXPECTED, Refusal
from proxy.workspace.contents import Contents, digest_of
from proxy.workspace.databases import WorkspaceDatabases
from proxy.workspace.workspace import Workspace

# This maps each path that was written into the workspace to its old and its new leaf.
SyncedEdits = dict[str, tuple[Leaf | None, Leaf | None]]


class FromProject:
    """Updates the workspace, but only where it still matches the sync state.

    Any other content is the command's newer work, which is queued first and comes back merged.
    """

    def __init__(self, workspace: Workspace, bases: Contents, brought: SyncedEdits) -> None:
        self._workspace, self._bases, self._files = workspace, bases, workspace.files
        self._draft = os.path.join(workspace.drafts, "arriving")
        self._drafts = NoFollowDir(workspace.drafts, workspace.drafts)
        self._sources: dict[str, File] = {}
        self._brought = brought
        self.touched: set[str] = set()
        self.is_behind = False  # This is True if a path needs a retry.

    def update_workspace(self, base: Dir, goal: Dir, written: dict[str, File]) -> Dir:
        """Update the workspace from `base` towards `goal`, and return the new base tree.

        `written` has the content that the task's set writes, by digest.
        """
        self._sources = written
        goal, self.is_behind = WorkspaceDatabases(self._files, self._bases).ready_for_workspace(
            base, goal, partial(file_matches, self._files)
        )
        now = self._update("", base, goal)
        assert isinstance(now, Dir)
        return now

    def _update(self, path: str, was: TreeEntry | None, goal: TreeEntry | None) -> TreeEntry | None:
        if same(was, goal) or (was and was.skip_reason) or (goal and goal.skip_reason):
            return was
        try:
            if isinstance(was, Dir) and isinstance(goal, Dir):
                return self._update_folder(path, was, goal)
            if isinstance(was, Dir):
                was = self._update_folder(path, was, Dir(was.mode, {}))
                self._files.remove_folder(self._mark_touched(path))
                was = None
            if not isinstance(goal, Dir):
                self._replace(path, was, goal)
                return goal
            if was:
                self._replace(path, was, None)
                was = None
            if _has_only_gaps(goal):
                return None
            self._files.make_folder(self._mark_touched(path), 0o700)
            return self._update_folder(path, was := Dir(stat.S_IFDIR | 0o700, {}), goal)
        except EXPECTED:
            self.is_behind = True
            return was

    def _update_folder(self, path: str, was: Dir, goal: Dir) -> Dir:
        names = sorted(was.entries.keys() | goal.entries.keys(), key=goal.entries.__contains__)
        found = {
            name: self._update(joined(path, name), was.entries.get(name), goal.entries.get(name))
            # Removals come first, because on some disks names that differ in case are the same
            # name.
            for name in names
        }
        entries, mode = {name: entry for name, entry in found.items() if entry}, was.mode
        with suppress(*EXPECTED):
            status = was.mode != goal.mode and self._files.stat(self._workspace.absolute(path))
            if status and stat.S_IMODE(status.st_mode ^ was.mode) & 0o777 == 0:
                self._files.set_folder_mode(self._mark_touched(path), stat.S_IMODE(goal.mode))
                mode = goal.mode
        return was if (mode, entries) == (was.mode, was.entries) else Dir(mode, entries)

    def _replace(self, path: str, was: Leaf | None, goal: Leaf | None) -> None:
        real = self._workspace.absolute(path)
        if was and not file_matches(self._files, real, was):
            raise Refusal(f"The command is changing {real}.")
        try:
            if goal:
                self._write_draft(path, goal)
            self._mark_touched(path)
            if was:
                self._swap_out(real, was, bool(goal))
            else:
                self._files.move_in(self._draft, real)
        finally:
            with suppress(FileNotFoundError):
                file_operations.unlink(self._draft)
        self._brought[path] = was, goal

    def _swap_out(self, real: str, was: Leaf, replacing: bool) -> None:
        """Remove or replace the file `real`, and put it back if the command has changed it.

        The file is checked after it has left the workspace, because only then can the command no
        longer open it.
        """
        if replacing and self._files.exchange(self._draft, real):
            if not file_matches(self._drafts, self._draft, was):
                self._files.exchange(self._draft, real)
                raise Refusal(f"The command is changing {real}.")
            return
        self._files.move_out(real, displaced := f"{self._draft}.old")
        if not file_matches(self._drafts, displaced, was):
            self._files.move_in(displaced, real)
            raise Refusal(f"The command is changing {real}.")
        file_operations.unlink(displaced)
        if replacing:
            self._files.move_in(self._draft, real)

    def _write_draft(self, path: str, leaf: Leaf) -> None:
        if stat.S_ISLNK(leaf.mode):
            file_operations.make_link(os.fsdecode(leaf.content), self._draft)
            return
        if (digest := leaf.content.hex()) not in self._bases and digest in self._sources:
            self._bases.keep(digest, read(self._sources[digest]))
        write_new(self._draft, self._bases.read(digest), leaf.mode)

    def _mark_touched(self, path: str) -> str:
        """Record that `path` is about to be written, and return its real path."""
        self.touched.add(path)
        return self._workspace.absolute(path)


def file_matches(files: Files, path: str, leaf: Leaf) -> bool:
    """Return True if the file matches `leaf` and no process has it open for writing."""
    if not (status := files.stat(path)):
        return False
    if stat.S_ISLNK(status.st_mode):
        return stat.S_ISLNK(leaf.mode) and os.fsencode(files.link_target(path)) == leaf.content
    if (status.st_mode, status.st_size) != (leaf.mode, leaf.size):
        return False
    try:
        with files.open(path) as file:
            busy = open_files.is_open_for_writing(file.fileno())
            return not busy and digest_of(file.read(leaf.size + 1)) == leaf.content.hex()
    except EXPECTED:
        return False


def _has_only_gaps(entry: TreeEntry) -> bool:
    """Return True if the entry holds only paths that the scan left out.

    An example is a folder that the command removed, and that stays in the project because of files
    that the workspace never had.
    """
    if isinstance(entry, Dir):
        return bool(entry.entries) and all(map(_has_only_gaps, entry.entries.values()))
    return bool(entry.skip_reason)
