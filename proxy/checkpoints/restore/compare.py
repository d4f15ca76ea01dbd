"""A root beside one of its checkpoints: what a restore would put back, and what it would leave."""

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
from proxy.checkpoints.replay import landed
from proxy.checkpoints.restore.git_history import GitRestore, git_dirs_in, leads_to_git_dir
from proxy.checkpoints.restore.ignored_paths import SavedIgnoredPaths, removed_by, with_ignored
from proxy.checkpoints.restore.other_tasks import OtherTasksReplay
from proxy.checkpoints.restore.sandboxed_task import SandboxedTaskUndo
from proxy.checkpoints.snapshot import MISSED, checkpoint_coverage, inside, scan_root
from proxy.disk.files import DISK, read
from proxy.queue.state import Gate
from proxy.util.errors import Refusal
from proxy.util.paths import overlap

_GIT = Leaf.gap(SkipReason.GIT)
_GROWN = (SkipReason.TOO_LARGE, SkipReason.IGNORED_FILE, SkipReason.CHANGING)


@dataclass
class LeftAlone:
    """What differs from the checkpoint, and would stay as it is. Paths are relative."""

    git_settings: list[str] = field(default_factory=list)  # as they were not named
    git_gone: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)  # as they were not named
    blocked: list[str] = field(default_factory=list)  # missing ignored paths in read-only folders
    unsaved_gone: dict[str, SkipReason] = field(
        default_factory=dict
    )  # the checkpoint did not cover them
    out_of_reach: dict[str, SkipReason] = field(default_factory=dict)  # they are gaps now
    entangled: list[str] = field(default_factory=list)  # someone else's work builds on them
    open_databases: list[str] = field(default_factory=list)
    split_databases: list[str] = field(default_factory=list)  # only some files could go back
    earlier: list[int] = field(default_factory=list)  # the task's changes from before it
    other_tasks: set[int] = field(default_factory=set)
    not_the_tasks: list[str] = field(default_factory=list)  # a sandboxed task cannot have made them
    pruned: list[int] = field(default_factory=list)  # a sandboxed task's changes that have no plan


class Comparison:
    """The root is scanned by the checkpoint's own ignore rules, so both cover the same."""

    def __init__(
        self, gate: Gate, checkpoint: Checkpoint, paths: Sequence[str] = (), task: int | None = None
    ) -> None:
        """With `paths`, nothing else is compared. With `task`, other tasks' work is no change,
        and if that task was sandboxed, neither is anything that changed outside the gate."""
        self._gate, self.checkpoint, self.root = gate, checkpoint, checkpoint.root
        archive = gate.checkpoints.archive(self.root)
        self.saved = archive.tree(checkpoint)
        coverage = checkpoint_coverage(gate, self.root, self.saved.rules)
        if DISK.kind(self.root) not in (None, "folder") or os.path.realpath(self.root) != self.root:
            raise Refusal(f"{self.root} is no longer a folder, or a link now leads to it.")
        self.found = scan_root(gate, self.root, archive.cache.load(), coverage).tree
        numbers = gate.landings.since(checkpoint.version)
        self.changes = list(landed(gate, self.root, numbers))
        self.left = LeftAlone()
        self._named = inside(self.root, list(paths))
        self.is_sandboxed = bool(task and gate.tasks.get(task).sandboxed)
        self._wanted = self._without(task, numbers)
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
            self.root, coverage.hidden, named, self._kept_away(task), archive.extras_cache.load()
        )
        goal, now = ignored.fill(self._wanted.top, self.found.top, self._extras)
        self.left.ignored = list(filter(self._is_meant, ignored.differing))
        self.left.blocked = list(filter(self._is_meant, ignored.blocked))
        goal, now = self._within_reach("", _narrowed(goal, now, named) if paths else goal, now)
        whole = self.databases.restorable(goal, now, self.all_saved)
        self.goal, self.now, self.left.open_databases, self.left.split_databases = whole
        self.left.entangled = [path for path in self._wanted.entangled if self._is_meant(path)]

    @cached_property
    def since(self) -> list[Difference]:
        """From the checkpoint to now."""
        return differences(self.goal, self.now)

    @cached_property
    def back(self) -> list[Difference]:
        return differences(self.now, self.goal)

    @cached_property
    def history(self) -> GitRestore:
        """What a restore would add to git's history. It is in neither `since` nor `back`."""
        return self.look_at_history()

    def look_at_history(self) -> GitRestore:
        history = GitRestore(self.root, self.goal, self._gate.blobs)
        history.add_all(self._extras, self.now, self._is_meant_history)
        return history

    def lost(self) -> list[str]:
        """The files to put back whose content is missing from the state folder."""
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
        """Whether an absolute path is there, or was."""
        names = inside(self.root, [path])
        known = DISK.stat(path) or any(entry_at(self.all_saved, name) for name in names)
        return bool(known) or any(name in self.named_gaps for name in names)

    @cached_property
    def named_gaps(self) -> dict[str, SkipReason]:
        """Those of the paths that were named which the checkpoint says nothing of."""
        gaps, git_dirs = {}, dict(git_dirs_in(self._extras))
        for name in self._named:
            entry = entry_at(self.all_saved, name)
            if not self.saved.at(name):  # It is new, and may be a gap now.
                entry = self.found.at(name)
            if name in git_dirs:
                continue
            if covered_name(absolute(self.root, name), self.root) is None:
                entry = _GIT
            if entry and entry.why:
                gaps[name] = entry.why
        return gaps

    def _without(
        self, task: int | None, numbers: list[int]
    ) -> OtherTasksReplay | SandboxedTaskUndo:
        """The root as it would be without the task. With no task, that is the checkpoint."""
        if self.is_sandboxed:
            self.changes = [c for c in self.changes if c.task == task and c.state == "applied"]
            own = SandboxedTaskUndo(self._gate, self.root, self.saved.top, self.found)
            own.take_back(self.changes)
            rest = {difference.path for difference in differing(self.saved.top, own.top)}
            self.left.not_the_tasks = list(filter(self._is_meant, rest - set(own.entangled)))
            self.left.pruned = [c.id for c in self.changes if c.pruned and not c.plan.steps]
            return own
        others = OtherTasksReplay(self._gate, self.root, self.saved.top, self.found)
        if task:
            others.keep(self.changes, task, set(numbers))
            self.left.other_tasks = others.tasks
        return others

    def _is_meant(self, path: str) -> bool:
        return not self._named or any(
            f"/{path}/".startswith(f"/{n}/") or not n for n in self._named
        )

    def _is_meant_history(self, git_dir: str) -> bool:
        found = self.found.at(git_dir)
        return self._is_meant(git_dir) and not (found and found.why == SkipReason.HIDDEN)

    def _kept_away(self, task: int | None) -> list[str]:
        """What other tasks, or the person's undos and restores, have removed since."""
        theirs = (
            change
            for change in self.changes
            if task and change.state == "applied"
            if change.task not in (0, task) or change.kind in (Kind.UNDO, Kind.RESTORE)
        )
        return removed_by(theirs, self.root)

    def _within_reach(
        self, path: str, goal: TreeEntry | None, now: TreeEntry | None
    ) -> tuple[TreeEntry | None, TreeEntry | None]:
        """Both sides, with a gap wherever a restore has to keep its hands off."""
        if same(goal, now):
            return goal, now
        if os.path.basename(path) == ".git" and self._is_git_left(path, goal, now):
            return goal and _GIT, now and _GIT
        if goal and goal.why:
            if not now and goal.why != SkipReason.GIT:
                self.left.unsaved_gone[path] = goal.why
            return goal, now
        if now and now.why:
            if goal and now.why in _GROWN and (grown := self._read(path)):
                return goal, grown
            self.left.out_of_reach |= {path: now.why} if goal or now.why in MISSED else {}
            return goal, now
        goals, nows = (e.entries if isinstance(e, Dir) else {} for e in (goal, now))
        inner = {
            name: self._within_reach(joined(path, name), goals.get(name), nows.get(name))
            for name in goals.keys() | nows.keys()
            if not same(goals.get(name), nows.get(name))
        }
        goal = replace_entries(goal, {name: pair[0] for name, pair in inner.items()})
        now = replace_entries(now, {name: pair[1] for name, pair in inner.items()})
        if isinstance(goal, Leaf) and (gap := next((e for _, e in entries_in(now) if e.why), None)):
            self.left.out_of_reach[path] = (
                gap.why or SkipReason.GIT
            )  # it cannot take that folder's place
            return goal, gap
        return goal, now

    def _is_git_left(self, path: str, goal: TreeEntry | None, now: TreeEntry | None) -> bool:
        self.left.git_gone += [path] * (isinstance(goal, Dir) and not now)
        if any(f"{name}/".startswith(f"{path}/") for name in self._named):
            return False
        if isinstance(goal, Leaf) and goal.is_file and not now and self._is_of_use(path, goal):
            return False
        if (now and (goal or isinstance(now, Dir))) or isinstance(goal, Leaf):
            found = differing(goal, now, path)
            self.left.git_settings += [difference.path for difference in found]
        return True

    def _is_of_use(self, path: str, pointer: Leaf) -> bool:
        """Whether the `.git` file of a submodule or a linked worktree would lead anywhere."""
        digest = pointer.content.hex()
        with suppress(Refusal):
            text = read(File(digest, pointer.size, None, self.saved_source(path, digest)))
            return leads_to_git_dir(text, path, self.root, self._extras)
        return False

    def _read(self, path: str) -> Leaf | None:
        """A file that the checkpoint covered, and that a scan now passes over."""
        file = DISK.node(absolute(self.root, path), self._gate.save_limit)
        status = DISK.stat(absolute(self.root, path))
        if not (status and isinstance(file, File) and file.hashed):
            return None
        return Leaf(status.st_mode, file.size, bytes.fromhex(file.digest))


def _narrowed(goal: TreeEntry | None, now: TreeEntry | None, named: list[str]) -> TreeEntry | None:
    """The root as it is now, but with the goal at the named paths."""
    tree = TreeBuilder(now, like=goal)
    for path in sorted(named):
        tree.put(path, entry_at(goal, path))
    return tree.top
