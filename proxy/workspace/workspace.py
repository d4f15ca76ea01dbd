"""Create a workspace, the private copy of a project in which a command works."""

import os
import shutil
import stat
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from proxy import system
from proxy.change.databases import files_of
from proxy.change.plans import Rename, Step
from proxy.change.tree_steps import apply_steps
from proxy.change.trees import Dir, Leaf, SkipReason, Tree, TreeEntry, absolute, joined
from proxy.disk.files import DISK, read
from proxy.disk.git.repository import Repository
from proxy.disk.nofollow import NoFollowDir, stamp_of, walk_entries
from proxy.disk.scan.project_tree import Coverage, scan
from proxy.queue.coverage import coverage, without_secrets
from proxy.queue.state import Gate
from proxy.store.run_directory import HOME
from proxy.system import file_operations, file_status
from proxy.util.errors import Refusal
from proxy.util.paths import within
from proxy.util.units import GB, MB
from proxy.workspace.base_contents import BaseContents
from proxy.workspace.databases import copy_together, database_of
from proxy.workspace.git.create import create_private, mark_skip_worktree
from proxy.workspace.private_repository import (
    RepositoryLabel,
    identity_of,
)

# A progress callback gets the number of files that are done, and the total, or 0 if unknown.
Progress = Callable[[int, int], object]

_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


class _CopyLimit(NamedTuple):
    """The limits on an ignored folder that is copied into the workspace."""

    entries: int
    size: int


# Small ignored folders are copied even with overlays. A mount cannot be removed, so a mount on
# `__pycache__` would stop `rm -r pkg`.
_WITH_OVERLAYS, _WITHOUT_OVERLAYS = _CopyLimit(500, 16 * MB), _CopyLimit(10_000, 200 * MB)
_WITHOUT_MOUNTS = _CopyLimit(200_000, 4 * GB)


@dataclass
class Workspace:
    """A copy of a project in a run's folder. The paths in its lists are real paths."""

    root: str
    folder: str
    # These ignored paths are too large to copy, so they have no content in the workspace.
    ignored: list[str] = field(default_factory=list)
    # These paths are inside `ignored`, and must not be read.
    hidden: list[str] = field(default_factory=list)
    # These paths are left out, because they are denied, unreadable, pipes or sockets.
    absent: list[str] = field(default_factory=list)
    # This maps a path in the sandbox to the real folder of git objects that is shown there.
    borrowed_objects: dict[str, str] = field(default_factory=dict)
    # For `try` and the check, this is the workspace of the task whose changes are tried.
    tried: "Workspace | None" = None
    project: Tree = field(init=False, repr=False)  # This is the project as it was scanned.
    tree: Tree = field(init=False, repr=False)  # This is the workspace as it was made.

    @classmethod
    def make(
        cls,
        gate: Gate,
        root: str,
        folder: str,
        steps: Iterable[Step] = (),
        *,
        agents: Iterable[str],
        opened: Iterable[str] = (),
        sandboxed: bool = True,
        no_overlays: bool = False,
        progress: Progress | None = None,
    ) -> "Workspace":
        """Copy the project with `steps` applied, without what the rules hide from any of `agents`.

        `no_overlays` copies larger ignored folders, for a sandbox that has no overlays.
        """
        workspace = cls(root, folder)
        for made in (workspace.scratch, workspace.drafts, os.path.dirname(workspace.path)):
            os.makedirs(made, 0o700, exist_ok=True)
        limit = _WITHOUT_OVERLAYS if no_overlays else _WITH_OVERLAYS
        covered = workspace_coverage(gate, root, *agents, opened=opened)
        copier = _Copier(workspace, covered, sandboxed, progress or (lambda *_: None))
        try:
            copier.copy([*steps], limit if sandboxed else _WITHOUT_MOUNTS)
        finally:
            copier.bases.close()
        return workspace

    @property
    def path(self) -> str:
        """Return the workspace's top folder. It has the project's name, which many tools use."""
        return os.path.join(self.folder, "tree", os.path.basename(self.root))

    @property
    def scratch(self) -> str:
        """Return the folder for the sandbox's private files."""
        return os.path.join(self.folder, "scratch")

    @property
    def home(self) -> str:
        """Return the folder for what the command writes in its home. It lasts with the task."""
        return os.path.join(self.folder, HOME)

    @property
    def drafts(self) -> str:
        """Return the folder where new files are prepared, out of the command's reach."""
        return os.path.join(self.folder, "drafts")

    @cached_property
    def files(self) -> NoFollowDir:
        return NoFollowDir(self.path, self.root)

    def starting_place(self, cwd: str) -> str:
        """Return where a command starts: `cwd` if the workspace has it, or else the root."""
        mounted = any(within(cwd, path) and self.files.stat(path) for path in self.ignored)
        is_there = within(cwd, self.root) and (mounted or self.files.kind(cwd) == "folder")
        return cwd if is_there else self.root

    def absolute(self, path: str) -> str:
        """Return the real path for a path in a tree."""
        return absolute(self.root, path)


def workspace_coverage(gate: Gate, root: str, *agents: str, opened: Iterable[str] = ()) -> Coverage:
    """Return which files a workspace includes, under the current config.

    The user cannot be asked in the middle of a read, so a path that a rule asks about is hidden
    like a path that a rule denies. So is each untracked secret file that is not `opened`.
    """
    largest_file = gate.config.current().max_file_size
    by_rules = coverage(gate, root, agents, hide_asked=True)
    return replace(without_secrets(by_rules, gate, root, opened), largest_file=largest_file)


class _Copier:
    def __init__(
        self, workspace: Workspace, coverage: Coverage, sandboxed: bool, progress: Progress
    ) -> None:
        self._workspace, self._coverage, self._sandboxed = workspace, coverage, sandboxed
        self._progress, self._done, self._total = progress, 0, 0
        self._top = workspace.path
        self._moved: list[Rename] = []
        self._repositories: list[str] = []
        self.bases = BaseContents(workspace.folder, workspace.drafts)

    def copy(self, steps: list[Step], limit: _CopyLimit) -> None:
        workspace, self._limit = self._workspace, limit
        workspace.project = scan(workspace.root, None, self._coverage, keep=self._keep)
        if not workspace.project.top:
            raise Refusal(f"{workspace.root} no longer exists.")
        goal, self._written = apply_steps(workspace.project.top, workspace.root, steps)
        for digest, file in self._written.items():
            self.bases.keep(digest, read(file))
        self._moved = [step for step in reversed(steps) if isinstance(step, Rename)]
        self._done, self._total = 0, goal.files
        made = self._write_entry("", goal)
        assert isinstance(made, Dir)
        workspace.tree = replace(workspace.project, top=made)
        for work_tree in self._repositories:
            index = workspace.files.actual_path(os.path.join(work_tree, ".git", "index"))
            mark_skip_worktree(
                work_tree, index, [path for path in workspace.absent if within(path, work_tree)]
            )
        _wait_for_clock_tick(workspace.drafts)

    def _keep(self, _path: str, leaf: Leaf, data: bytes) -> None:
        self.bases.keep(leaf.content.hex(), data)
        self._count()

    def _count(self) -> None:
        self._done += 1
        self._progress(self._done, self._total)

    def _write_entry(self, path: str, entry: TreeEntry) -> TreeEntry:
        """Write the entry into the workspace, and return it as a scan would find it there."""
        place = f"{self._top}{os.sep}{path}" if path else self._top
        if isinstance(entry, Dir):
            os.mkdir(place, 0o700)
            entries = {n: self._write_entry(joined(path, n), e) for n, e in entry.entries.items()}
            os.chmod(place, stat.S_IMODE(entry.mode))
            return Dir(entry.mode, entries)
        if entry.skip_reason:
            self._add_skipped(path, place, entry.skip_reason)
            return entry
        self._count()
        if stat.S_ISLNK(entry.mode):
            file_operations.make_link(os.fsdecode(entry.content), place)
            return entry
        digest = entry.content.hex()
        # The file keeps its time, so that build outputs stay up to date and git need not read it.
        like = (
            None if digest in self._written else DISK.stat(f"{self._workspace.root}{os.sep}{path}")
        )
        status = write_new(place, self.bases.read(digest), entry.mode, like)
        return Leaf(entry.mode, entry.size, entry.content, stamp_of(status))

    def _add_skipped(self, path: str, place: str, skip_reason: SkipReason) -> None:
        """Copy, mount or record a path that the scan left out."""
        workspace, real = self._workspace, self._workspace.absolute(path)
        source = self._origin(real)
        try:
            if skip_reason == SkipReason.GIT:
                self._add_repository(os.path.dirname(source), real, place)
            elif skip_reason in (SkipReason.HIDDEN, SkipReason.SPECIAL, SkipReason.UNREADABLE):
                workspace.absent.append(real)
            elif skip_reason in (SkipReason.TOO_LARGE, SkipReason.CHANGING) or self._fits(
                path, source
            ):
                self._copy_whole(path, source, place)
            elif source == real:
                self._add_mount_point(path, real, place)
        except (FileNotFoundError, PermissionError):
            workspace.absent.append(real)

    def _origin(self, path: str) -> str:
        """Return where `path` is in the real project, before the steps' moves."""
        for move in self._moved:
            if within(path, move.path):
                path = move.source + path[len(move.path) :]
        return path

    def _add_repository(self, work_tree: str, real: str, place: str) -> None:
        """Create a private `.git` at `place`, which borrows the objects of `work_tree`."""
        if repository := Repository.at(work_tree):
            mounts = create_private(repository, work_tree, place, self._sandboxed)
            self._workspace.borrowed_objects |= mounts
            label = RepositoryLabel(identity_of(repository.own), os.path.dirname(real))
            label.put_in(place)
            self._repositories.append(work_tree)

    def _fits(self, path: str, source: str) -> bool:
        if not stat.S_ISDIR((status := file_status.lstat(source)).st_mode):
            if database := database_of(source, status.st_size):  # Its files stay together.
                status = file_status.lstat(database)
            return status.st_size <= max(self._limit.size, self._coverage.largest_file)
        size = 0
        for number, (_, entry) in enumerate(walk_entries(path, source)):
            size += entry.stat(follow_symlinks=False).st_size
            if number >= self._limit.entries or size > self._limit.size:
                return False
        return True

    def _copy_whole(self, path: str, source: str, place: str) -> None:
        mode = (status := file_status.lstat(source)).st_mode
        if stat.S_ISREG(mode) and (database := database_of(source, status.st_size)):
            if database == source and not any(map(self._is_hidden, files_of(path))):
                copy_together(source, place)
        elif stat.S_ISLNK(mode) and system.WINDOWS:  # `shutil` would follow a junction
            file_operations.make_link(file_operations.link_target(source), place)
        elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            shutil.copy2(source, place, follow_symlinks=False)
            self._total += 1
            self._count()
        elif stat.S_ISDIR(mode):
            os.mkdir(place, 0o700)
            for name in os.listdir(source):
                if self._is_hidden(inner := joined(path, name)):
                    self._workspace.absent.append(self._workspace.absolute(inner))
                else:
                    with suppress(FileNotFoundError, PermissionError):
                        self._copy_whole(inner, *(os.path.join(f, name) for f in (source, place)))
            os.chmod(place, stat.S_IMODE(mode))

    def _add_mount_point(self, path: str, real: str, place: str) -> None:
        """Create an empty file or folder, on which the sandbox mounts the real one."""
        self._workspace.ignored.append(real)
        if not self._sandboxed:
            return
        if not os.path.isdir(real):
            write_new(place, b"", 0o644)
            return
        os.mkdir(place)
        if not self._is_judged_whole(path):
            for inner, entry in walk_entries(path, real, self._is_judged_whole):
                if self._is_hidden(inner):
                    self._workspace.hidden.append(entry.path)

    def _is_judged_whole(self, folder: str) -> bool:
        return self._coverage.hides_nothing_in(folder) or self._is_hidden(folder)

    def _is_hidden(self, path: str) -> bool:
        return bool(self._coverage.hidden and self._coverage.hidden(path, False))


def write_new(
    path: str, data: bytes, mode: int, like: os.stat_result | None = None
) -> os.stat_result:
    """Create a file with the times of `like`, if given, and return the file's status."""
    descriptor = os.open(path, _CREATE, 0o600)
    try:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
        handle = path if system.WINDOWS else descriptor
        if like:
            os.utime(handle, ns=(like.st_atime_ns, like.st_mtime_ns))
        os.chmod(handle, stat.S_IMODE(mode))
        return os.stat(handle)
    finally:
        os.close(descriptor)


def _wait_for_clock_tick(folder: str) -> None:
    """Wait for the disk's clock to tick, so that any later write changes a file's times."""
    os.utime(folder)
    copied = os.stat(folder).st_mtime_ns
    while os.stat(folder).st_mtime_ns == copied:
        time.sleep(0.001)
        os.utime(folder)
