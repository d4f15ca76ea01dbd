"""Work out the entry that each path must have in the last commit, and in the index."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from functools import partial

from proxy.change.nodes import File, Link
from proxy.change.plans import Put, Rename, Step, executable
from proxy.disk.files import DISK
from proxy.disk.git import dirs, entries
from proxy.disk.git.command import fields, git
from proxy.disk.git.config import GitConfig
from proxy.disk.git.repository import Repository
from proxy.disk.overlay import Overlay
from proxy.landing.add_rules import RULE_FILES, AddRules, folders_of
from proxy.landing.blobs import GitBlobs
from proxy.landing.merging import UNREAD, EntryEdit, MergedEntries
from proxy.landing.work import FileEdit, Leaf, Operation, PathMove, Work, path_of

# Git refuses these spellings of its own folder in a commit, on every system.
_GIT_FOLDER = re.compile(r"(?i)(?:^|[/\\])(?:\.git|git~1)[. ]*(?:$|[/\\:])")


class ApprovedContents:
    """A task's applied and pending work in git's terms, to be laid on the commit `base`."""

    def __init__(
        self,
        repository: Repository,
        settings: GitConfig,
        base: str,
        work: Work,
        scratch: str,
        begun_at: str = "",
    ) -> None:
        """`begun_at` is the person's commit that the agent's work started from, if known."""
        self._top = top = repository.top
        self._settings = settings
        self.base = entries.of_commit(top, base)
        self.blobs = GitBlobs(partial(git, top), repository.object_format)
        (done, to_do), every = work, work.every
        self.edits = [each for each in every if isinstance(each, FileEdit)]
        rules = partial(AddRules, repository, settings, base=base, scratch=scratch)
        before, after = rules(self._view_before()), rules(self._view_after(to_do))

        self.names, carried, self.untracked_moves = _names_reached(every, self.base)
        self.nested = self._in_other_repositories(self.names)
        self.ignored = after.ignored(self.names - self.base.keys() - self.nested)
        unread = (self.ignored | self.nested) - carried
        wanted = [edit for edit in self.edits if edit.name not in unread]
        self._old_ids = before.converted(_files((e.name, e.old) for e in wanted))
        self._new_ids = after.converted(_files((e.name, e.new) for e in wanted))
        self.filtered = after.filtered
        self._not_checked_out = self._outside_sparse_checkout(begun_at)
        self._done, self._to_do = (self._as_entries(part, unread) for part in (done, to_do))
        # Applied work is left alone where the file matches HEAD. The person has committed that
        # work, or thrown it away.
        is_on_head = done and base == repository.head().commit
        self._settled = self._unchanged_on_disk(self.names) if is_on_head else set()

    def laid_on(self, start: Mapping[str, str]) -> MergedEntries:
        merged = MergedEntries(start, self.blobs)
        merged.apply(self._done)
        merged.forget(merged.touched & self._settled)
        merged.apply(self._to_do)
        merged.forget(merged.touched & (self.ignored | self.nested))
        return merged

    def add_submodules(self, folders: Iterable[str]) -> None:
        """Leave out what is in these folders, which are submodules once the work is done."""
        inside = tuple(f"{folder}/" for folder in folders)
        self.nested |= {name for name in self.names if name.startswith(inside)} - self.base.keys()

    def _outside_sparse_checkout(self, begun_at: str) -> dict[str, str]:
        """Return the earlier entry of each file that is new only because it was not checked out."""
        if not (names := {edit.name for edit in self.edits if not edit.old} & self.base.keys()):
            return {}
        if not (names := names & entries.of_index(self._top).skipped):
            return {}
        earlier = entries.of_commit(self._top, begun_at) if begun_at else self.base
        return {name: earlier.get(name, "") for name in names}

    def _view_before(self) -> Overlay:
        """Return the files with the ignore rules and attributes that they had before the work."""
        first = {e.name: e.old for e in reversed(self.edits) if _is_rule_file(e.name)}
        return Overlay().after(Put(path_of(n, self._top), None, old) for n, old in first.items())

    def _view_after(self, to_do: Iterable[Operation]) -> Overlay:
        """Return the files with the ignore rules and attributes that the work leaves."""
        steps: list[Step] = []
        for each in to_do:
            path = path_of(each.name, self._top)
            if isinstance(each, FileEdit):
                if _is_rule_file(each.name):  # Without a file, git would read the index's.
                    steps.append(Put(path, None, each.new or File.of(b"")))
            elif each.source and each.name:
                node = DISK.leaf(source := path_of(each.source, self._top))
                if node and (_is_rule_file(each.name) or not isinstance(node, File)):
                    steps.append(Rename(source, path, node))
        return Overlay().after(steps)

    def _in_other_repositories(self, names: Collection[str]) -> set[str]:
        """Return the names that are in a `.git`, a submodule or a repository inside this one."""
        folders = folders_of(names) - {""}
        tops = tuple(
            folder
            for folder in folders
            if entries.mode_in(self.base.get(folder[:-1], "")) == entries.SUBMODULE
            or f"{folder}.git" in names
            or f"{folder}.git/" in folders
            or dirs.is_top(path_of(folder[:-1], self._top))
        )
        inside = {name for name in names if name.startswith(tops) or _GIT_FOLDER.search(name)}
        return inside - self.base.keys()

    def _unchanged_on_disk(self, names: Collection[str]) -> set[str]:
        options = "--porcelain", "-z", "--no-renames", "-uno", "--ignore-submodules=dirty"
        changed = {os.fsdecode(line[3:]) for line in fields(git(self._top, "status", *options))}
        index = entries.of_index(self._top)
        changed |= index.assumed | index.skipped  # `git status` does not look at these files.
        return {
            name
            for name in names
            if name not in changed
            and (name in self.base or DISK.kind(path_of(name, self._top)) in (None, "folder"))
        }

    def _as_entries(
        self, operations: Iterable[Operation], unread: Collection[str]
    ) -> list[EntryEdit | PathMove]:
        return [
            each if isinstance(each, PathMove) else self._as_entry_edit(each)
            for each in operations
            if isinstance(each, PathMove) or each.name not in unread
        ]

    def _as_entry_edit(self, edit: FileEdit) -> EntryEdit:
        old = self._entry(edit.name, edit.old, self._old_ids)
        old = old or self._not_checked_out.pop(edit.name, "")
        new = self._entry(edit.name, edit.new, self._new_ids)
        return EntryEdit(edit.name, old, new, edit.encoding)

    def _entry(self, name: str, leaf: Leaf | None, ids: Mapping[tuple[str, str], str]) -> str:
        if leaf is None:
            return ""
        if isinstance(leaf, Link):
            return f"{entries.LINK} {self.blobs.add(os.fsencode(leaf.target))}"
        if not leaf.hashed:
            return UNREAD
        is_executable = executable(leaf) and self._settings.is_on("core.filemode", default=True)
        mode = entries.EXECUTABLE if is_executable else entries.FILE
        return f"{mode} {ids.get((name, leaf.digest)) or self.blobs.add(leaf)}"


def _names_reached(
    operations: Iterable[Operation], tracked: Collection[str]
) -> tuple[set[str], set[str], set[str]]:
    """Return three sets: the names that the work reaches, those of them that a move takes away,
    and the targets of the moves that take nothing that git or the work knows.
    """
    known, reached, carried, untracked = set(tracked), set[str](), set[str](), set[str]()
    for each in operations:
        if isinstance(each, FileEdit):
            names = {each.name}
        else:
            moved = each.moved([each.source] if each.source in known else known)
            carried.update(moved)
            known.difference_update(moved)
            names = {*moved.values()} - {""}
            if not moved and each.name:
                untracked.add(each.name)
        known |= names
        reached |= names
    return reached | carried, carried, untracked


def _files(leaves: Iterable[tuple[str, Leaf | None]]) -> list[tuple[str, File]]:
    found = ((name, leaf) for name, leaf in leaves if isinstance(leaf, File) and leaf.hashed)
    return [*{(name, file.digest): (name, file) for name, file in found}.values()]


def _is_rule_file(name: str) -> bool:
    return name.rpartition("/")[2] in RULE_FILES
