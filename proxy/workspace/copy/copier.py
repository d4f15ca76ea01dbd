"""Make a workspace hold the project as it would be with some changes applied."""

import os
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from proxy.change.nodes import File
from proxy.change.plans import Rename, Step
from proxy.change.trees import Dir, Leaf, TreeEntry, joined
from proxy.disk.files import read
from proxy.disk.git.repository import Repository
from proxy.disk.nofollow import walk_entries
from proxy.disk.scan.project_tree import Coverage
from proxy.queue.state import Gate
from proxy.system.cloning import write_new
from proxy.util.paths import relative, within
from proxy.workspace.contents import Contents
from proxy.workspace.copy.plan import CopyPlanner, CopySource
from proxy.workspace.copy.write import CopyWriter
from proxy.workspace.git.create import create_private, mark_skip_worktree, reattach_private
from proxy.workspace.git.labels import RepositoryLabel, identity_of
from proxy.workspace.git.stale_locks import remove_stale_locks
from proxy.workspace.manifest import Manifest, file_row, folder_row
from proxy.workspace.workspace import Progress, Workspace


class Copier:
    """Copies a whole tree into a workspace, or adds single paths to one that a task has used."""

    def __init__(
        self,
        gate: Gate,
        workspace: Workspace,
        coverage: Coverage,
        steps: Sequence[Step],
        *,
        sandboxed: bool,
        progress: Progress,
    ) -> None:
        self._workspace, self._coverage, self._sandboxed = workspace, coverage, sandboxed
        self._moved = [step for step in reversed(steps) if isinstance(step, Rename)]
        self._contents, self._progress = Contents(workspace.folder, gate.blobs), progress
        self._largest_copy = gate.config.current().max_copy_size

    def keep_written(self, written: dict[str, File]) -> None:
        """Keep the content that the changes write, which the project does not have."""
        for digest, file in written.items():
            self._contents.keep(digest, read(file))

    def copy_tree(
        self, goal: Dir, earlier: Manifest, kept: Collection[str], origins: dict[str, CopySource]
    ) -> None:
        """Make the workspace hold `goal`, and set its `tree` and its manifest.

        `earlier` says what it holds now, and the `kept` paths in it stay. A path that the scan left
        out is copied from its place in `origins`, or else from the project.
        """
        workspace, manifest = self._workspace, Manifest(self._coverage.filter_key)
        planner = self._planner(earlier, manifest, origins, kept)
        planner.add_tree(goal)
        self._carry_out(planner)
        workspace.tree = replace(workspace.project, top=_with_stamps("", goal, manifest))

    def add_paths(self, entries: dict[str, TreeEntry]) -> None:
        """Copy paths that the workspace lacks from the project."""
        planner = self._planner(Manifest(), self._workspace.manifest, {}, ())
        for path, entry in entries.items():
            planner.add_path(path, entry)
        self._carry_out(planner)

    def reattach(self, git_dir: str) -> None:
        """Unlock a private `.git` that a command has used, and let it borrow the real objects."""
        workspace = self._workspace
        remove_stale_locks(workspace.files, os.path.dirname(workspace.absolute(git_dir)))
        if real := self._repository_of(git_dir):
            draft = os.path.join(workspace.drafts, "git")
            with suppress(PermissionError):
                workspace.borrowed_objects |= reattach_private(
                    real, workspace.files, workspace.absolute(git_dir), draft, self._sandboxed
                )

    def mount(self, paths: Iterable[str]) -> None:
        """Prepare for each path an empty file or folder, on which a sandbox mounts the real one."""
        for path in paths:
            real = self._workspace.absolute(path)
            with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                if self._sandboxed and not self._make_mount_point(path, real):
                    continue
                self._workspace.ignored.append(real)

    def _planner(
        self,
        earlier: Manifest,
        manifest: Manifest,
        origins: dict[str, CopySource],
        kept: Collection[str],
    ) -> CopyPlanner:
        def origin_of(path: str) -> CopySource:
            return origins.get(path) or CopySource(self._workspace.root, self._before_moves(path))

        top = self._workspace.path
        return CopyPlanner(
            top, self._coverage, earlier, manifest, origin_of, self._largest_copy, kept
        )

    def _carry_out(self, planner: CopyPlanner) -> None:
        workspace, plan = self._workspace, planner.plan
        workspace.manifest = manifest = planner.manifest
        writer = CopyWriter(
            workspace.root, workspace.path, plan, manifest, self._contents.read, self._progress
        )
        writer.check_room(workspace.drafts)
        writer.write()
        workspace.absent += map(workspace.absolute, plan.absent)
        for git_dir, origin in plan.repositories.items():
            if origin.manifest:
                self.reattach(git_dir)
            else:
                self._create_repository(git_dir)
        # A folder that a change moves has no real folder to mount at its new path.
        self.mount(p for p in plan.too_large if os.path.lexists(workspace.absolute(p)))
        writer.set_modes()
        manifest.save(workspace.folder)
        _wait_for_clock_tick(workspace.drafts)

    def _before_moves(self, path: str) -> str:
        """Return where `path` is in the real project, before the steps' moves."""
        real = self._workspace.absolute(path)
        for move in self._moved:
            if within(real, move.path):
                real = move.source + real[len(move.path) :]
        return relative(real, self._workspace.root)

    def _repository_of(self, git_dir: str) -> Repository | None:
        if git_dir == ".git":  # The project may be a subfolder of its repository.
            return Repository.around(self._workspace.root)
        return Repository.at(os.path.dirname(self._workspace.absolute(self._before_moves(git_dir))))

    def _create_repository(self, git_dir: str) -> None:
        """Create a private `.git`, which borrows the objects of the real repository."""
        workspace = self._workspace
        real, place = workspace.absolute(git_dir), workspace.place_of(git_dir)
        folder = os.path.dirname(workspace.absolute(self._before_moves(git_dir)))
        try:
            if repository := self._repository_of(git_dir):
                mounts = create_private(repository, folder, place, self._sandboxed)
                workspace.borrowed_objects |= mounts
                RepositoryLabel(identity_of(repository.own), os.path.dirname(real)).put_in(place)
                absent = [path for path in workspace.absent if within(path, folder)]
                mark_skip_worktree(folder, os.path.join(place, "index"), absent)
        except (FileNotFoundError, PermissionError):
            workspace.absent.append(real)

    def _make_mount_point(self, path: str, real: str) -> bool:
        """Return False if a command has put something of its own at the path."""
        workspace, is_folder = self._workspace, os.path.isdir(real)
        files, (parent, _, name) = workspace.files, path.rpartition("/")
        if files.stat(real):
            if not workspace.manifest.matches(workspace.path, path):
                return False
        elif is_folder:
            files.make_folder(real)
        else:
            write_new(draft := os.path.join(workspace.drafts, "mount"), b"", 0o644)
            files.move_in(draft, real)
        status = files.stat(real)
        assert status
        row = folder_row(status.st_mode) if is_folder else file_row(0, status)
        workspace.manifest.add(parent, {name: row})
        if is_folder and not self._is_judged_whole(path):
            for inner, entry in walk_entries(path, real, self._is_judged_whole):
                if self._is_hidden(inner):
                    workspace.hidden.append(entry.path)
        return True

    def _is_judged_whole(self, folder: str) -> bool:
        return self._coverage.hides_nothing_in(folder) or self._is_hidden(folder)

    def _is_hidden(self, path: str) -> bool:
        return bool(self._coverage.hidden and self._coverage.hidden(path, False))


def _with_stamps(path: str, folder: Dir, manifest: Manifest) -> Dir:
    """Return a folder of the goal as a scan would find it in the workspace."""
    rows, entries = manifest.rows(path), dict[str, TreeEntry]()
    for name, entry in folder.entries.items():
        if isinstance(entry, Dir):
            entries[name] = _with_stamps(joined(path, name), entry, manifest)
        elif entry.is_file:
            entries[name] = Leaf(entry.mode, entry.size, entry.content, rows[name][1])
        else:
            entries[name] = entry
    return Dir(folder.mode, entries, folder.content)


def _wait_for_clock_tick(folder: str) -> None:
    """Wait for the disk's clock to tick, so that any later write changes a file's times."""
    os.utime(folder)
    copied = os.stat(folder).st_mtime_ns
    while os.stat(folder).st_mtime_ns == copied:
        time.sleep(0.001)
        os.utime(folder)
