"""Plan the restore of git history, which only ever adds missing objects, refs and indexes."""

import os
import stat
from collections.abc import Callable, Iterator

from proxy.change.intents import Transition
from proxy.change.trees import (
    Dir,
    Leaf,
    SkipReason,
    TreeEntry,
    absolute,
    entries_in,
    entry_at,
    joined,
    node_of,
)
from proxy.checkpoints.restore.git_additions import (
    Content,
    HistoryReport,
    RepositoryAdditions,
    can_create_in,
)
from proxy.disk.files import DISK
from proxy.disk.git.dirs import named_git_dir
from proxy.disk.scan.git_history import is_git_dir
from proxy.store.blobs import Blobs
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.util.paths import relative, within


class GitRestore:
    """The additions to all the repositories of one root. Paths are relative to the root."""

    def __init__(self, root: str, goal: TreeEntry | None, blobs: Blobs) -> None:
        """`goal` is the root as the rest of the restore will leave it."""
        self.root, self._goal, self.content = root, goal, Content(blobs)
        self.additions: dict[str, TreeEntry] = {}  # Nothing exists at any of these paths yet.
        self.reports: list[HistoryReport] = []

    def add_all(
        self, extras: TreeEntry | None, now: TreeEntry | None, is_selected: Callable[[str], bool]
    ) -> None:
        """Plan the additions for each saved git dir in the goal.

        `now` is the root's current tree.
        """
        for path, saved in git_dirs_in(extras):
            above, there = path.rpartition("/")[0], entry_at(now, path)
            has_folder = isinstance(entry_at(self._goal, above), Dir)
            if not (has_folder and entry_at(self._goal, path) and is_selected(path)):
                continue
            if not there:
                self._add(path, saved, is_gone=True)
            elif (
                there.skip_reason in (None, SkipReason.GIT)
                and DISK.kind(absolute(self.root, path)) == "folder"
            ):
                self._add(path, saved, is_gone=False)

    def transitions(self) -> list[Transition]:
        return [
            Transition(absolute(self.root, path), None, node_of(entry, path, self.content.source))
            for path, entry in self.additions.items()
        ]

    def _add(self, path: str, saved: TreeEntry, *, is_gone: bool) -> None:
        """Plan the additions for one git dir.

        A problem is reported, and does not stop the restore.
        """
        if not isinstance(saved, Dir):
            self.reports.append(HistoryReport(path, whole=is_gone, unsaved=saved.skip_reason))
            return
        repository = RepositoryAdditions(
            self.root, path, saved, is_gone, self.content, self._will_exist
        )
        try:
            additions = repository.collect()
            self._check(additions, is_gone)
        except EXPECTED as error:
            self.reports.append(HistoryReport(path, problem=explain(error)))
            return
        self.additions |= additions
        self.reports.append(repository.report)
        for inner, module in git_dirs_in(saved.entries.get("modules"), joined(path, "modules")):
            real = absolute(self.root, inner)
            if is_gone or os.path.realpath(real) == real:
                self._add(inner, module, is_gone=is_gone or not DISK.stat(real))

    def _will_exist(self, file: str) -> bool:
        wanted = within(file, self.root) and entry_at(self._goal, relative(file, self.root))
        return os.path.lexists(file) or (isinstance(wanted, Leaf) and wanted.is_file)

    def _check(self, additions: dict[str, TreeEntry], is_gone: bool) -> None:
        """Refuse additions that would otherwise make the planner refuse the whole restore."""
        for path, entry in additions.items():
            for _, leaf in entries_in(entry):
                if not stat.S_ISREG(leaf.mode):
                    continue
                source = self.content.source("", leaf.content.hex())
                if isinstance(source, str) and not os.path.exists(source):
                    raise Refusal("Part of what was saved is missing from the state folder.")
            above = os.path.dirname(absolute(self.root, path))
            if not (is_gone or can_create_in(above)):
                raise Refusal(f"{above} is read-only, or is not a folder.")


def git_dirs_in(entry: TreeEntry | None, path: str = "") -> Iterator[tuple[str, TreeEntry]]:
    """Yield the outermost git dirs in a checkpoint's extras. One that was not saved is a gap."""
    name = path.rpartition("/")[2]
    if not isinstance(entry, Dir):
        if entry and entry.skip_reason and ".git" in path.split("/"):
            yield path, entry
    elif path and is_git_dir(name, entry.entries):
        yield path, entry
    else:
        for name, inner in entry.entries.items():
            yield from git_dirs_in(inner, joined(path, name))


def leads_to_git_dir(pointer: bytes, path: str, root: str, extras: TreeEntry | None) -> bool:
    """Return True if a `.git` file at `path` would name a git dir that exists or is saved."""
    if not (named := named_git_dir(os.path.dirname(absolute(root, path)), pointer)):
        return False
    target = os.path.normpath(named)
    saved = within(target, root) and entry_at(extras, relative(target, root))
    return os.path.isdir(target) or isinstance(saved, Dir)
