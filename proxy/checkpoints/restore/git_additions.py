"""Find the objects, refs and index that a restore must add to one git repository."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from proxy.change.nodes import File
from proxy.change.trees import (
    Dir,
    Leaf,
    SkipReason,
    TreeEntry,
    absolute,
    entries_in,
    entry_at,
    joined,
)
from proxy.disk.files import DISK, nearest_folder, read
from proxy.disk.git import refs_and_objects
from proxy.disk.git.refs_and_objects import GitFiles, InTree, OnDisk
from proxy.disk.git.scratch_repository import ScratchRepository, scratch_repository
from proxy.store.blobs import Blobs
from proxy.util.errors import EXPECTED, Refusal, explain

_BASICS = ("HEAD", "config", "description", "hooks", "info")
# Each of these files says which objects a repository is allowed to lack.
_INCOMPLETE_CLONE_FILES = ("shallow", "objects/info/alternates")
# These refs belong to a bisection or a rebase, and are not restored.
_TEMPORARY_REFS = ("refs/bisect/", "refs/rewritten/")


@dataclass
class HistoryReport:
    """What a restore does for one repository, and what it cannot do."""

    path: str  # This is the path of the repository's git dir.
    whole: bool = False  # If True, the whole git dir was missing.
    # These files, such as HEAD, are put back in a git dir that was emptied.
    basics: list[str] = field(default_factory=list)
    objects: int = 0
    refs: list[str] = field(default_factory=list)
    index: bool = False
    worktrees: list[str] = field(default_factory=list)
    # These refs have moved and are left alone. The values are their saved ids.
    moved: dict[str, str] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)  # These missing refs cannot be added.
    unsaved: SkipReason | None = None  # This says why the checkpoint lacks the history.
    # These folders, such as Git LFS's, are gone and were not saved.
    unsaved_gone: list[str] = field(default_factory=list)
    no_index: str = ""  # This says why a missing index cannot be rebuilt.
    problem: str = ""  # This says why nothing can be added.


class Content:
    """The saved content of git's files, and the content of the files that a restore builds."""

    def __init__(self, blobs: Blobs) -> None:
        self.blobs = blobs
        self.made: dict[str, bytes] = {}  # The keys are digests.

    def source(self, path: str, digest: str) -> bytes | str:
        return self.made.get(digest) or self.blobs.path(digest)

    def read(self, leaf: Leaf) -> bytes:
        return read(File(digest := leaf.content.hex(), leaf.size, None, self.source("", digest)))

    def new_file(self, content: bytes, like: TreeEntry | None) -> Leaf:
        digest = hashlib.sha256(content)
        self.made[digest.hexdigest()] = content
        mode = like.mode if isinstance(like, Leaf) and like.is_file else stat.S_IFREG | 0o644
        return Leaf(mode, len(content), digest.digest())


def can_create_in(path: str) -> bool:
    """Return True if a file can be created in this folder, after creating the folder if needed."""
    there = nearest_folder(path)
    first_missing = os.path.join(there, os.path.relpath(path, there).split(os.sep)[0])
    if os.path.realpath(there) != there or (there != path and os.path.lexists(first_missing)):
        return False
    return bool(os.stat(there).st_mode & 0o222) and DISK.writable(there)


class RepositoryAdditions:
    """A comparison of one saved git dir with the disk. Paths are relative to the git dir."""

    def __init__(
        self,
        root: str,
        path: str,
        saved: Dir,
        is_gone: bool,
        content: Content,
        will_exist: Callable[[str], bool],
    ) -> None:
        """`will_exist` returns True if a file will be on the disk once the restore is done."""
        self._path, self._tree, self._real = path, saved, absolute(root, path)
        self._content, self._will_exist = content, will_exist
        self._saved: GitFiles = InTree(saved, content.read)
        self._live: GitFiles = InTree(Dir(0, {}), content.read) if is_gone else OnDisk(self._real)
        self._present = self._live.entries("")
        self._added: dict[str, TreeEntry] = {}
        self._new_refs: dict[str, bytes] = {}
        self.report = HistoryReport(path, whole=is_gone)

    def collect(self) -> dict[str, TreeEntry]:
        """Return the entries to add, by their paths in the root, the outer ones first."""
        if self.report.whole:
            own = {n: e for n, e in self._tree.entries.items() if n not in ("modules", "index")}
            self._added[""] = Dir(self._tree.mode, own)
        else:
            self._add_missing_parts()
        self._rebuild_indexes()
        large_files = {"lfs", "annex"} & self._tree.entries.keys()
        self.report.unsaved_gone = sorted(large_files - self._present.keys())
        return {joined(self._path, name).rstrip("/"): e for name, e in self._added.items()}

    @cached_property
    def _format(self) -> str:
        return refs_and_objects.object_format(self._saved)

    def _add_missing_parts(self) -> None:
        # Without HEAD, git does not see the folder as a repository.
        if "HEAD" not in self._present:
            self._add_missing(*_BASICS)
        if "objects" not in self._present:
            self._add_missing("shallow")
        self._add_objects()
        self._add_refs()
        if self._added:
            self._require_same_kind()
        self._add_worktrees()
        self.report.basics = [
            name for name in (*_BASICS, "refs", "reftable") if name in self._added
        ]

    def _add_missing(self, *paths: str) -> None:
        for path in paths:
            entry = entry_at(self._tree, path)
            if entry and not entry.skip_reason and not DISK.stat(absolute(self._real, path)):
                self._added[path] = entry

    def _add_objects(self) -> None:
        """Add missing objects.

        They are compared by id, because `git gc` moves objects between files.
        """
        saved = set(refs_and_objects.paths_in(self._saved, "objects"))
        if saved and saved.issubset(refs_and_objects.paths_in(self._live, "objects")):
            return
        have = {
            each
            for ids in refs_and_objects.objects(self._live, self._format).values()
            for each in ids
        }
        needed = []
        for path, ids in refs_and_objects.objects(self._saved, self._format).items():
            if missing := set(ids) - have:
                self.report.objects += len(missing)
                have |= missing
                stem = path.removesuffix(".pack")
                needed += [stem + end for end in ("", ".pack", ".idx", ".promisor", ".mtimes")]
        self._add_missing(*needed if "objects" in self._present else ["objects"])

    def _add_refs(self) -> None:
        if refs_and_objects.has_reftable(self._saved) and self._has_lost_reftable():
            self._add_missing("refs", "reftable")
            return
        if "refs" not in self._present and (folder := entry_at(self._tree, "refs")):
            self._added["refs"] = Dir(folder.mode, {})
        saved, live = self._refs_of(self._saved), self._refs_of(self._live)
        folders = {name[:end] for name in live for end, c in enumerate(name) if c == "/"}
        for name, value in sorted(saved.items()):
            shown = value.decode(errors="replace")
            if name in live:
                if live[name] != value and name.startswith(("refs/heads/", "refs/stash")):
                    self.report.moved[name] = shown
            elif name.startswith(_TEMPORARY_REFS) or not value:
                continue
            elif name in folders or not self._can_add_ref(name, live):
                self.report.refused[name] = shown
            else:
                self._added[name] = self._content.new_file(value + b"\n", self._head)
                self._new_refs[name] = value + b"\n"
                self.report.refs.append(name)
                if can_create_in(os.path.dirname(absolute(self._real, f"logs/{name}"))):
                    self._add_missing(f"logs/{name}")

    def _has_lost_reftable(self) -> bool:
        is_expected = b"reftable" in self._live.read("config") or "config" in self._added
        return is_expected and "reftable" not in self._present

    def _can_add_ref(self, name: str, live: dict[str, bytes]) -> bool:
        """Return True if the ref can be added as a new file.

        A ref cannot lie under another ref, and adding one to a reftable would mean rewriting a
        file.
        """
        above = (name[:end] for end, c in enumerate(name) if c == "/")
        if refs_and_objects.has_reftable(self._live) or any(folder in live for folder in above):
            return False
        return not DISK.stat(absolute(self._real, name))

    def _refs_of(self, files: GitFiles) -> dict[str, bytes]:
        if not refs_and_objects.has_reftable(files):
            return refs_and_objects.refs(files)
        with self._scratch(files) as scratch:
            return scratch.refs()

    def _require_same_kind(self) -> None:
        """Refuse a different kind of repository, where added refs could name unreadable commits."""
        if not self._live.read("config") or "objects" not in self._present:
            return
        if refs_and_objects.object_format(self._live) != self._format:
            raise Refusal("The repository there now uses another hash.")
        is_partial = any(name.endswith(".promisor") for name in self._added)
        was_bounded = any(
            self._saved.read(n) not in (b"", self._live.read(n)) for n in _INCOMPLETE_CLONE_FILES
        )
        if (is_partial and b"promisor" not in self._live.read("config")) or (
            was_bounded and self.report.objects
        ):
            raise Refusal("It was a shallow, partial or shared clone, unlike the one there now.")

    def _add_worktrees(self) -> None:
        """Add the git dir of each linked worktree that exists, or that the restore brings back."""
        for name in (
            self._saved.entries("worktrees").keys() - self._live.entries("worktrees").keys()
        ):
            pointer = os.fsdecode(self._saved.read(f"worktrees/{name}/gitdir")).strip()
            marker = os.path.normpath(os.path.join(self._real, "worktrees", name, pointer))
            if self._will_exist(marker):
                self._add_missing(f"worktrees/{name}")
                self.report.worktrees.append(name)

    def _rebuild_indexes(self) -> None:
        """Build each missing index from HEAD.

        An index is never saved, because committing one that is older than HEAD would revert later
        work.
        """
        linked = (f"worktrees/{name}" for name in self._saved.entries("worktrees"))
        lacking = [folder for folder in ("", *linked) if self._lacks_index(folder)]
        if not lacking:
            return
        try:
            with self._scratch(self._live if self._keeps_refs() else self._saved) as scratch:
                self._write_heads_and_refs(scratch, lacking)
                for folder in lacking:
                    if index := scratch.index_of_head(folder):
                        self._added[joined(folder, "index")] = self._content.new_file(
                            index, self._head
                        )
                        self.report.index = True
        except EXPECTED as error:
            self.report.no_index = explain(error)

    def _keeps_refs(self) -> bool:
        return not (self.report.whole or "reftable" in self._added)

    def _lacks_index(self, folder: str) -> bool:
        had_one = entry_at(self._tree, joined(folder, "index")) is not None
        there = self._live.entries(folder)
        comes_back = self.report.whole or folder in self._added or not folder
        return had_one and "index" not in there and (bool(there) or comes_back)

    def _write_heads_and_refs(self, scratch: ScratchRepository, git_dirs: list[str]) -> None:
        """Give the scratch repository the HEADs and refs that will exist after the restore."""
        scratch.write(self._new_refs)
        for folder in git_dirs:
            files = self._live if "HEAD" in self._live.entries(folder) else self._saved
            names = [joined(folder, "HEAD")]
            if folder:
                names += refs_and_objects.paths_in(files, f"{folder}/reftable")
                scratch.write({f"{folder}/commondir": b"../.."})
            scratch.write({name: files.read(name) for name in names})

    @contextmanager
    def _scratch(self, refs: GitFiles) -> Iterator[ScratchRepository]:
        """Yield a temporary repository with these refs, and the objects both saved and on disk."""
        objects = {
            path: self._content.blobs.path(entry.content.hex())
            for path, entry in entries_in(self._tree.entries.get("objects"), "objects")
            if stat.S_ISREG(entry.mode) and not path.startswith("objects/info/")
        }
        own = os.path.join(self._real, "objects")
        others = os.fsdecode(self._saved.read("objects/info/alternates")).splitlines()
        with scratch_repository(refs, self._format) as scratch:
            scratch.link(objects)
            scratch.write({"HEAD": refs.read("HEAD") or self._saved.read("HEAD")})
            scratch.borrow_objects([own, *(os.path.normpath(os.path.join(own, o)) for o in others)])
            yield scratch

    @property
    def _head(self) -> TreeEntry | None:
        """Return the saved HEAD. New files get its mode, which reflects the repository's umask."""
        return self._tree.entries.get("HEAD")
