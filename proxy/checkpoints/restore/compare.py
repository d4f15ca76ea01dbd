"""Compare a root with a checkpoint, to find what a restore would put back and leave alone."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from proxy.change.checkpoints import Checkpoint
from proxy.change.kinds import Kind
from proxy.change.nodes import File
from proxy.change.tree_builder import TreeBuilder, replace_entries
from proxy.change.tree_diff import Difference, differences, differing
from proxy.change.trees import (
    Dir,
    Leaf,
    SkipReason,
    TreeEntry,
    absolute,
    entries_in,
    entry_at,
    joined,
    same,
)
from proxy.checkpoints.databases import RootDatabases
from proxy.checkpoints.placed_steps import covered_name
from proxy.checkpoints.replay import changes_touching_root
from proxy.checkpoints.restore.git_history import GitRestore, git_dirs_in, leads_to_git_dir
from proxy.checkpoints.restore.ignored_paths import SavedIgnoredPaths, removed_by, with_ignored
from proxy.checkpoints.restore.other_tasks import OtherTasksReplay
from proxy.checkpoints.restore.sandboxed_task import SandboxedTaskUndo
from proxy.checkpoints.snapshot import MISSED, checkpoint_coverage, relative_to_root, scan_root
from proxy.disk.files import DISK, read
from proxy.queue.state import Gate
from proxy.util.errors import Refusal
from proxy.util.paths import overlap

_GIT = Leaf.gap(SkipReason.GIT)
_STILL_READABLE = (SkipReason.TOO_LARGE, SkipReason.IGNORED_FILE, SkipReason.CHANGING)


@dataclass
class LeftAlone:
    """What differs from the checkpoint, but would not be restored. Paths are relative."""

    # Git settings and ignored paths are left alone unless the user names them.
    git_settings: list[str] = field(default_factory=list)
    git_gone: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    # These ignored paths are missing from folders that are read-only.
    blocked: list[str] = field(default_factory=list)
    # These paths are gone, and the checkpoint did not save them.
    unsaved_gone: dict[str, SkipReason] = field(default_factory=dict)
    # The current scan had to skip these paths.
    out_of_reach: dict[str, SkipReason] = field(default_factory=dict)
    # Someone else's work builds on these paths.
    built_on_by_others: list[str] = field(default_factory=list)
    open_databases: list[str] = field(default_factory=list)
    # Only some of these databases' files could be restored.
    split_databases: list[str] = field(default_factory=list)
    # The task applied these changes before the checkpoint.
    earlier: list[int] = field(default_factory=list)
    other_tasks: set[int] = field(default_factory=set)
    # A sandboxed task cannot have changed these paths.
    not_the_tasks: list[str] = field(default_factory=list)
    # The plans of these changes of a sandboxed task were pruned.
    pruned: list[int] = field(default_factory=list)


class Comparison:
    """A root as it is now (`now`), and as a restore would leave it (`goal`).

    The root is scanned with the checkpoint's own ignore rules, so both trees cover the same paths.
    """

    def __init__(
        self, gate: Gate, checkpoint: Checkpoint, paths: Sequence[str] = (), task: int | None = None
    ) -> None:
        """Scan the root, and compare it with the checkpoint.

        With `paths`, only those paths are compared. With `task`, other tasks' work does not count
        as a difference. If that task was sandboxed, changes made outside the gate do not count
        either.
        """
        self._gate, self.checkpoint, self.root = gate, checkpoint, checkpoint.root
        archive = gate.checkpoints.archive(self.root)
        self.saved = archive.tree(checkpoint)
        coverage = checkpoint_coverage(gate, self.root, self.saved.rules)
        if DISK.kind(self.root) not in (None, "folder") or os.path.realpath(self.root) != self.root:
            raise Refusal(f"{self.root} is no longer a folder, or a link now leads to it.")
        self.found = scan_root(gate, self.root, archive.cache.load(), coverage).tree
        numbers = gate.apply_log.since(checkpoint.version)
        self.changes = list(changes_touching_root(gate, self.root, numbers))
        self.left = LeftAlone()
        self._named = relative_to_root(self.root, list(paths))
        self.is_sandboxed = bool(task and gate.tasks.get(task).sandboxed)
        self._wanted = self._without_task(task, numbers)
        self.databases = RootDatabases(self.root, self.saved_source)
        if task:
            self.left.earlier = [
                entry.id
                for entry in gate.changes.of_task(task, ["applied"])
                if (entry.decided or 0) < checkpoint.created
                and not (entry.part_of or entry.question)
                and overlap(entry.paths, paths or [self.root])
            ]
        # A sandboxed task changed only what came through the gate.
        self._extras = None if self.is_sandboxed else archive.extras(checkpoint)
        self.all_saved = with_ignored(self.saved.top, self._extras)
        named = self.databases.with_all_files(self._named, self.all_saved)
        ignored = SavedIgnoredPaths(
            self.root,
            coverage.hidden,
            named,
            self._removed_by_others(task),
            archive.extras_cache.load(),
        )
        goal, now = ignored.fill(self._wanted.top, self.found.top, self._extras)
        self.left.ignored = list(filter(self._is_selected, ignored.differing))
        self.left.blocked = list(filter(self._is_selected, ignored.blocked))
        if paths:
            goal = _limit_to_named(goal, now, named)
        goal, now = self._mask_unrestorable("", goal, now)
        whole = self.databases.restorable(goal, now, self.all_saved)
        self.goal, self.now, self.left.open_databases, self.left.split_databases = whole
        self.left.built_on_by_others = [
            path for path in self._wanted.built_on_by_others if self._is_selected(path)
        ]

    @cached_property
    def since(self) -> list[Difference]:
        """Return the differences from the goal to the current state."""
        return differences(self.goal, self.now)

    @cached_property
    def back(self) -> list[Difference]:
        """Return the differences from the current state back to the goal."""
        return differences(self.now, self.goal)

    @cached_property
    def history(self) -> GitRestore:
        """Return what a restore would add to git's history, which `since` and `back` omit."""
        return self.read_git_history()

    def read_git_history(self) -> GitRestore:
        """Read the repositories again, and return what a restore would add to their history."""
        history = GitRestore(self.root, self.goal, self._gate.blobs)
        history.add_all(self._extras, self.now, self._is_history_selected)
        return history

    def files_without_content(self) -> list[str]:
        """Return the files to restore whose content is missing from the state folder."""
        return [
            path
            for d in self.back
            if not same(d.was, d.now)
            for path, entry in entries_in(d.now, d.path)
            if isinstance(entry, Leaf) and entry.is_file
            if isinstance(source := self.saved_source(path, entry.content.hex()), str)
            if not os.path.exists(source)
        ]

    def saved_source(self, path: str, digest: str) -> bytes | str:
        return self._wanted.source(path, digest)

    def disk_source(self, path: str, digest: str) -> str:
        return absolute(self.root, path)

    def knows(self, path: str) -> bool:
        """Return True if an absolute path exists, was saved, or was named but skipped."""
        names = relative_to_root(self.root, [path])
        known = DISK.stat(path) or any(entry_at(self.all_saved, name) for name in names)
        return bool(known) or any(name in self.named_gaps for name in names)

    @cached_property
    def named_gaps(self) -> dict[str, SkipReason]:
        """Return the named paths that the checkpoint does not cover, each with the reason."""
        gaps, git_dirs = {}, dict(git_dirs_in(self._extras))
        for name in self._named:
            entry = entry_at(self.all_saved, name)
            # The path is new, and the current scan may have skipped it.
            if not self.saved.at(name):
                entry = self.found.at(name)
            if name in git_dirs:
                continue
            if covered_name(absolute(self.root, name), self.root) is None:
                entry = _GIT
            if entry and entry.skip_reason:
                gaps[name] = entry.skip_reason
        return gaps

    def _without_task(
        self, task: int | None, numbers: list[int]
    ) -> OtherTasksReplay | SandboxedTaskUndo:
        """Return the root as it would be without the task. With no task, that is the checkpoint."""
        if self.is_sandboxed:
            self.changes = [c for c in self.changes if c.task == task and c.state == "applied"]
            own = SandboxedTaskUndo(self._gate, self.root, self.saved.top, self.found)
            own.take_back(self.changes)
            rest = {difference.path for difference in differing(self.saved.top, own.top)}
            self.left.not_the_tasks = list(
                filter(self._is_selected, rest - set(own.built_on_by_others))
            )
            self.left.pruned = [c.id for c in self.changes if c.pruned and not c.plan.steps]
            return own
        others = OtherTasksReplay(self._gate, self.root, self.saved.top, self.found)
        if task:
            others.keep(self.changes, task, set(numbers))
            self.left.other_tasks = others.tasks
        return others

    def _is_selected(self, path: str) -> bool:
        return not self._named or any(
            f"/{path}/".startswith(f"/{n}/") or not n for n in self._named
        )

    def _is_history_selected(self, git_dir: str) -> bool:
        found = self.found.at(git_dir)
        return self._is_selected(git_dir) and not (found and found.skip_reason == SkipReason.HIDDEN)

    def _removed_by_others(self, task: int | None) -> list[str]:
        """Return the paths that other tasks, undos or restores removed since the checkpoint."""
        theirs = (
            change
            for change in self.changes
            if task and change.state == "applied"
            if change.task not in (0, task) or change.kind in (Kind.UNDO, Kind.RESTORE)
        )
        return removed_by(theirs, self.root)

    def _mask_unrestorable(
        self, path: str, goal: TreeEntry | None, now: TreeEntry | None
    ) -> tuple[TreeEntry | None, TreeEntry | None]:
        """Return both trees, with a gap wherever a restore must not change anything."""
        if same(goal, now):
            return goal, now
        if os.path.basename(path) == ".git" and self._must_leave_git(path, goal, now):
            return goal and _GIT, now and _GIT
        if goal and goal.skip_reason:
            if not now and goal.skip_reason != SkipReason.GIT:
                self.left.unsaved_gone[path] = goal.skip_reason
            return goal, now
        if now and now.skip_reason:
            if goal and now.skip_reason in _STILL_READABLE and (grown := self._read(path)):
                return goal, grown
            if goal or now.skip_reason in MISSED:
                self.left.out_of_reach[path] = now.skip_reason
            return goal, now
        goal_entries, now_entries = (e.entries if isinstance(e, Dir) else {} for e in (goal, now))
        inner = {
            name: self._mask_unrestorable(
                joined(path, name), goal_entries.get(name), now_entries.get(name)
            )
            for name in goal_entries.keys() | now_entries.keys()
            if not same(goal_entries.get(name), now_entries.get(name))
        }
        goal = replace_entries(goal, {name: pair[0] for name, pair in inner.items()})
        now = replace_entries(now, {name: pair[1] for name, pair in inner.items()})
        if isinstance(goal, Leaf) and (
            gap := next((e for _, e in entries_in(now) if e.skip_reason), None)
        ):
            # A file cannot replace a folder that holds a skipped path.
            self.left.out_of_reach[path] = gap.skip_reason or SkipReason.GIT
            return goal, gap
        return goal, now

    def _must_leave_git(self, path: str, goal: TreeEntry | None, now: TreeEntry | None) -> bool:
        """Return True if a restore must leave this `.git` alone, and record what is left."""
        if isinstance(goal, Dir) and not now:
            self.left.git_gone.append(path)
        if any(f"{name}/".startswith(f"{path}/") for name in self._named):
            return False
        if (
            isinstance(goal, Leaf)
            and goal.is_file
            and not now
            and self._points_to_git_dir(path, goal)
        ):
            return False
        if (now and (goal or isinstance(now, Dir))) or isinstance(goal, Leaf):
            found = differing(goal, now, path)
            self.left.git_settings += [difference.path for difference in found]
        return True

    def _points_to_git_dir(self, path: str, pointer: Leaf) -> bool:
        """Return True if the `.git` file of a submodule or a worktree would lead to a git dir."""
        digest = pointer.content.hex()
        with suppress(Refusal):
            text = read(File(digest, pointer.size, None, self.saved_source(path, digest)))
            return leads_to_git_dir(text, path, self.root, self._extras)
        return False

    def _read(self, path: str) -> Leaf | None:
        """Read a file that the checkpoint covered, and that the current scan skipped."""
        file = DISK.node(absolute(self.root, path), self._gate.save_limit)
        status = DISK.stat(absolute(self.root, path))
        if not (status and isinstance(file, File) and file.hashed):
            return None
        return Leaf(status.st_mode, file.size, bytes.fromhex(file.digest))


def _limit_to_named(
    goal: TreeEntry | None, now: TreeEntry | None, named: list[str]
) -> TreeEntry | None:
    """Return the root as it is now, but with the goal's entries at the named paths."""
    tree = TreeBuilder(now, like=goal)
    for path in sorted(named):
        tree.put(path, entry_at(goal, path))
    return tree.top
