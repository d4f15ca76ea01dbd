"""From the project into the live copy: the person's saves, rejections and edits."""

import os
import stat
from contextlib import suppress
from functools import partial

from proxy.change.nodes import File
from proxy.change.trees import Dir, Leaf, TreeEntry, joined, same
from proxy.disk.files import Files, read
from proxy.disk.nofollow import NoFollowDir
from proxy.system import file_operations, open_files
from proxy.util.errors import EXPECTED, Refusal
from proxy.workspace.base_contents import BaseContents, digest_of
from proxy.workspace.databases import WorkspaceDatabases
from proxy.workspace.workspace import Workspace, write_new

Brought = dict[str, tuple[Leaf | None, Leaf | None]]  # each file, before and after


class FromProject:
    """Writes only where the copy still holds what was agreed. Anything else there is the command's
    newer work, which is queued first and comes back merged."""

    def __init__(self, copy: Workspace, bases: BaseContents, brought: Brought) -> None:
        self._copy, self._bases, self._files = copy, bases, copy.files
        self._draft = os.path.join(copy.drafts, "arriving")
        self._drafts = NoFollowDir(copy.drafts, copy.drafts)
        self._sources: dict[str, File] = {}
        self._brought = brought
        self.touched: set[str] = set()
        self.is_behind = False  # whether something has to be tried again

    def bring(self, agreed: Dir, goal: Dir, written: dict[str, File]) -> Dir:
        """Returns what is agreed afterwards. `written` has the content that the set writes."""
        self._sources = written
        goal, self.is_behind = WorkspaceDatabases(self._files, self._bases).ready_to_bring(
            agreed, goal, partial(holds, self._files)
        )
        now = self._bring("", agreed, goal)
        assert isinstance(now, Dir)
        return now

    def _bring(self, path: str, was: TreeEntry | None, goal: TreeEntry | None) -> TreeEntry | None:
        if same(was, goal) or (was and was.why) or (goal and goal.why):
            return was
        try:
            if isinstance(was, Dir) and isinstance(goal, Dir):
                return self._fill(path, was, goal)
            if isinstance(was, Dir):
                was = self._fill(path, was, Dir(was.mode, {}))
                self._files.remove_folder(self._reach(path))
                was = None
            if not isinstance(goal, Dir):
                self._replace(path, was, goal)
                return goal
            if was:
                self._replace(path, was, None)
                was = None
            if _is_hollow(goal):
                return None
            self._files.make_folder(self._reach(path), 0o700)
            return self._fill(path, was := Dir(stat.S_IFDIR | 0o700, {}), goal)
        except EXPECTED:
            self.is_behind = True
            return was

    def _fill(self, path: str, was: Dir, goal: Dir) -> Dir:
        names = sorted(was.entries.keys() | goal.entries.keys(), key=goal.entries.__contains__)
        found = {
            name: self._bring(joined(path, name), was.entries.get(name), goal.entries.get(name))
            for name in names  # what goes first: on some disks another case is the same name
        }
        entries, mode = {name: entry for name, entry in found.items() if entry}, was.mode
        with suppress(*EXPECTED):
            status = was.mode != goal.mode and self._files.stat(self._copy.absolute(path))
            if status and stat.S_IMODE(status.st_mode ^ was.mode) & 0o777 == 0:
                self._files.set_folder_mode(self._reach(path), stat.S_IMODE(goal.mode))
                mode = goal.mode
        return was if (mode, entries) == (was.mode, was.entries) else Dir(mode, entries)

    def _replace(self, path: str, was: Leaf | None, goal: Leaf | None) -> None:
        real = self._copy.absolute(path)
        if was and not holds(self._files, real, was):
            raise Refusal(f"The command is changing {real}.")
        try:
            if goal:
                self._build(path, goal)
            self._reach(path)
            if was:
                self._displace(real, was, bool(goal))
            else:
                self._files.move_in(self._draft, real)
        finally:
            with suppress(FileNotFoundError):
                file_operations.unlink(self._draft)
        self._brought[path] = was, goal

    def _displace(self, real: str, was: Leaf, replacing: bool) -> None:
        """Only once a file has left the copy can the command no longer open it."""
        if replacing and self._files.exchange(self._draft, real):
            if not holds(self._drafts, self._draft, was):
                self._files.exchange(self._draft, real)
                raise Refusal(f"The command is changing {real}.")
            return
        self._files.move_out(real, displaced := f"{self._draft}.old")
        if not holds(self._drafts, displaced, was):
            self._files.move_in(displaced, real)
            raise Refusal(f"The command is changing {real}.")
        file_operations.unlink(displaced)
        if replacing:
            self._files.move_in(self._draft, real)

    def _build(self, path: str, leaf: Leaf) -> None:
        if stat.S_ISLNK(leaf.mode):
            file_operations.make_link(os.fsdecode(leaf.content), self._draft)
            return
        if (digest := leaf.content.hex()) not in self._bases and digest in self._sources:
            self._bases.keep(digest, read(self._sources[digest]))
        write_new(self._draft, self._bases.read(digest), leaf.mode)

    def _reach(self, path: str) -> str:
        self.touched.add(path)
        return self._copy.absolute(path)


def holds(files: Files, path: str, leaf: Leaf) -> bool:
    """And will go on holding: a file that is open for writing may yet get more."""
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


def _is_hollow(entry: TreeEntry) -> bool:
    """Such is a folder that the command removed, and that stays for what the copy never held."""
    if isinstance(entry, Dir):
        return bool(entry.entries) and all(map(_is_hollow, entry.entries.values()))
    return bool(entry.why)
