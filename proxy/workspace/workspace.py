"""The private copy of a project, in which a command works."""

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
from proxy.disk.nofollow import NoFollowDir, below, stamp_of
from proxy.disk.scan.project_tree import Coverage, scan
from proxy.queue.coverage import coverage
from proxy.queue.state import Gate
from proxy.system import file_operations, file_status
from proxy.util.errors import Refusal
from proxy.util.paths import within
from proxy.util.units import GB, MB
from proxy.workspace.base_contents import BaseContents
from proxy.workspace.databases import copy_together, database_of
from proxy.workspace.private_repository import Repository, RepositoryLabel, identity_of, overlook

Progress = Callable[[int, int], object]  # hears how many files are done, and of how many (or 0)

_LENT = "/run/writegate/objects"
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


class _Room(NamedTuple):
    """The largest ignored folder that is copied."""

    entries: int
    size: int


# A mount cannot be removed, so even with overlays one on `__pycache__` would stop `rm -r pkg`.
_BESIDE_OVERLAYS, _WITHOUT_OVERLAYS = _Room(500, 16 * MB), _Room(10_000, 200 * MB)
_WITHOUT_MOUNTS = _Room(200_000, 4 * GB)


@dataclass
class Workspace:
    """A project's files in a folder of Writegate's own. Paths in its lists are the real ones."""

    root: str
    folder: str
    ignored: list[str] = field(default_factory=list)  # too large to copy: each is empty here
    hidden: list[str] = field(default_factory=list)  # inside those, and not to be read
    absent: list[str] = field(default_factory=list)  # denied, unreadable, a pipe or a socket
    lent: dict[str, str] = field(default_factory=dict)  # git's objects, by their path in a sandbox
    project: Tree = field(init=False, repr=False)  # as it was found
    tree: Tree = field(init=False, repr=False)  # of the copy, as it was made

    @classmethod
    def make(
        cls,
        gate: Gate,
        root: str,
        folder: str,
        steps: Iterable[Step] = (),
        *,
        agents: Iterable[str],
        sandboxed: bool = True,
        roomy: bool = False,
        progress: Progress | None = None,
    ) -> "Workspace":
        """With `steps` carried out in it, and without what the rules hide from any of `agents`.
        `roomy` is for a sandbox that has no overlays."""
        copy = cls(root, folder)
        for made in (copy.scratch, copy.drafts, os.path.dirname(copy.path)):
            os.makedirs(made, 0o700, exist_ok=True)
        room = _WITHOUT_OVERLAYS if roomy else _BESIDE_OVERLAYS
        covered = copy_coverage(gate, root, *agents)
        copier = _Copier(copy, covered, sandboxed, progress or (lambda *_: None))
        try:
            copier.copy([*steps], room if sandboxed else _WITHOUT_MOUNTS)
        finally:
            copier.bases.close()
        return copy

    @property
    def path(self) -> str:
        """It has the project's name, which many tools take for their own."""
        return os.path.join(self.folder, "tree", os.path.basename(self.root))

    @property
    def scratch(self) -> str:
        """For the sandbox's own use."""
        return os.path.join(self.folder, "scratch")

    @property
    def drafts(self) -> str:
        """Where a file is built before it enters the copy, out of the command's reach."""
        return os.path.join(self.folder, "drafts")

    @cached_property
    def files(self) -> NoFollowDir:
        return NoFollowDir(self.path, self.root)

    def starting_place(self, cwd: str) -> str:
        """The real path at which a command starts: `cwd`, if the copy has that folder."""
        mounted = any(within(cwd, path) and self.files.stat(path) for path in self.ignored)
        is_there = within(cwd, self.root) and (mounted or self.files.kind(cwd) == "folder")
        return cwd if is_there else self.root

    def absolute(self, path: str) -> str:
        """The real path for one in a tree."""
        return absolute(self.root, path)


def copy_coverage(gate: Gate, root: str, *agents: str) -> Coverage:
    """What a run takes in, by the config as it is now. Nobody can be asked in mid-read, so a path
    that a rule asks about is hidden like one that it denies."""
    largest_file = gate.config.current().max_file_size
    return replace(coverage(gate, root, agents, hide_asked=True), largest_file=largest_file)


class _Copier:
    def __init__(
        self, copy: Workspace, coverage: Coverage, sandboxed: bool, progress: Progress
    ) -> None:
        self._copy, self._coverage, self._sandboxed = copy, coverage, sandboxed
        self._progress, self._done, self._total = progress, 0, 0
        self._top = copy.path
        self._moved: list[Rename] = []
        self._repositories: list[str] = []
        self.bases = BaseContents(copy.folder, copy.drafts)

    def copy(self, steps: list[Step], room: _Room) -> None:
        copy, self._room = self._copy, room
        copy.project = scan(copy.root, None, self._coverage, keep=self._keep)
        if not copy.project.top:
            raise Refusal(f"{copy.root} no longer exists.")
        goal, self._written = apply_steps(copy.project.top, copy.root, steps)
        for digest, file in self._written.items():
            self.bases.keep(digest, read(file))
        self._moved = [step for step in reversed(steps) if isinstance(step, Rename)]
        self._done, self._total = 0, goal.files
        made = self._lay_out("", goal)
        assert isinstance(made, Dir)
        copy.tree = replace(copy.project, top=made)
        for work_tree in self._repositories:
            index = copy.files.place_of(os.path.join(work_tree, ".git", "index"))
            overlook(work_tree, index, [path for path in copy.absent if within(path, work_tree)])
        _let_the_clock_move(copy.drafts)

    def _keep(self, _path: str, leaf: Leaf, data: bytes) -> None:
        self.bases.keep(leaf.content.hex(), data)
        self._count()

    def _count(self) -> None:
        self._done += 1
        self._progress(self._done, self._total)

    def _lay_out(self, path: str, entry: TreeEntry) -> TreeEntry:
        """Returns the entry as a scan of the copy would find it."""
        place = f"{self._top}{os.sep}{path}" if path else self._top
        if isinstance(entry, Dir):
            os.mkdir(place, 0o700)
            entries = {n: self._lay_out(joined(path, n), e) for n, e in entry.entries.items()}
            os.chmod(place, stat.S_IMODE(entry.mode))
            return Dir(entry.mode, entries)
        if entry.why:
            self._fill(path, place, entry.why)
            return entry
        self._count()
        if stat.S_ISLNK(entry.mode):
            file_operations.make_link(os.fsdecode(entry.content), place)
            return entry
        digest = entry.content.hex()
        # With its time, what was built from it stays fresh, and git need not read it.
        like = None if digest in self._written else DISK.stat(f"{self._copy.root}{os.sep}{path}")
        status = write_new(place, self.bases.read(digest), entry.mode, like)
        return Leaf(entry.mode, entry.size, entry.content, stamp_of(status))

    def _fill(self, path: str, place: str, why: SkipReason) -> None:
        """What the scan left out."""
        copy, real = self._copy, self._copy.absolute(path)
        source = self._origin(real)
        try:
            if why == SkipReason.GIT:
                self._lend(os.path.dirname(source), real, place)
            elif why in (SkipReason.HIDDEN, SkipReason.SPECIAL, SkipReason.UNREADABLE):
                copy.absent.append(real)
            elif why in (SkipReason.TOO_LARGE, SkipReason.CHANGING) or self._fits(path, source):
                self._copy_whole(path, source, place)
            elif source == real:
                self._stand_in(path, real, place)
        except (FileNotFoundError, PermissionError):
            copy.absent.append(real)

    def _origin(self, path: str) -> str:
        for move in self._moved:
            if within(path, move.path):
                path = move.source + path[len(move.path) :]
        return path

    def _lend(self, work_tree: str, real: str, place: str) -> None:
        if repository := Repository.at(work_tree):
            borrowed = repository.objects
            if self._sandboxed:  # where the copy hides the real project, and its objects with it
                borrowed = f"{_LENT}/{len(self._copy.lent)}"
                self._copy.lent[borrowed] = repository.objects
            repository.copy_to(place, borrowed)
            label = RepositoryLabel(identity_of(repository.own), os.path.dirname(real))
            label.put_in(place)
            self._repositories.append(work_tree)

    def _fits(self, path: str, source: str) -> bool:
        if not stat.S_ISDIR((status := file_status.lstat(source)).st_mode):
            if database := database_of(source, status.st_size):  # Its files stay together.
                status = file_status.lstat(database)
            return status.st_size <= max(self._room.size, self._coverage.largest_file)
        size = 0
        for number, (_, entry) in enumerate(below(path, source)):
            size += entry.stat(follow_symlinks=False).st_size
            if number >= self._room.entries or size > self._room.size:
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
                if not self._is_hidden(inner := joined(path, name)):
                    with suppress(FileNotFoundError, PermissionError):
                        self._copy_whole(inner, *(os.path.join(f, name) for f in (source, place)))
            os.chmod(place, stat.S_IMODE(mode))

    def _stand_in(self, path: str, real: str, place: str) -> None:
        """Something for the sandbox to mount the real one on."""
        self._copy.ignored.append(real)
        if not self._sandboxed:
            return
        if not os.path.isdir(real):
            write_new(place, b"", 0o644)
            return
        os.mkdir(place)
        if self._coverage.hidden:
            for inner, entry in below(path, real, self._is_hidden):
                self._copy.hidden += [entry.path] * self._is_hidden(inner)

    def _is_hidden(self, path: str) -> bool:
        return bool(self._coverage.hidden and self._coverage.hidden(path, False))


def write_new(
    path: str, data: bytes, mode: int, like: os.stat_result | None = None
) -> os.stat_result:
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


def _let_the_clock_move(folder: str) -> None:
    """A write in the same tick as the copying would leave a file's times as they are."""
    os.utime(folder)
    copied = os.stat(folder).st_mtime_ns
    while os.stat(folder).st_mtime_ns == copied:
        time.sleep(0.001)
        os.utime(folder)
