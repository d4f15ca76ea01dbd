"""Get a workspace ready for a command: a new one, a task's own again, or a copy of a task's."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from proxy.change.plans import Step
from proxy.change.tree_builder import TreeBuilder
from proxy.change.tree_steps import apply_steps
from proxy.change.trees import Dir, Leaf, SkipReason, Tree, TreeEntry, entry_at
from proxy.disk.git.repository import Repository
from proxy.disk.nofollow import remove_tree, walk_entries
from proxy.disk.scan.project_tree import MOST_FILES, Coverage, scan_without_reading
from proxy.queue.state import Gate
from proxy.util.units import count
from proxy.workspace import idle
from proxy.workspace.contents import Contents
from proxy.workspace.copy.copier import Copier
from proxy.workspace.copy.plan import CopySource
from proxy.workspace.copy.virtual_environments import relocate
from proxy.workspace.last_seen import own_files, project_for_trial
from proxy.workspace.manifest import Manifest
from proxy.workspace.project_scan import scan_project
from proxy.workspace.sync_state import SyncState, load_rules
from proxy.workspace.workspace import Progress, Workspace

_COPIED = (
    SkipReason.IGNORED_FOLDER,
    SkipReason.IGNORED_FILE,
    SkipReason.TOO_LARGE,
    SkipReason.TOO_DEEP,
    SkipReason.GIT,
)


@dataclass(frozen=True, kw_only=True)
class WorkspaceMaker:
    """Prepares `workspace` to show the project with `steps` applied, under `coverage`."""

    gate: Gate
    workspace: Workspace
    coverage: Coverage
    steps: Sequence[Step]
    task: int = 0  # This task gets its checkpoint from the scan of the project.
    # This task is tried while it is away, so the project is taken as that task last saw it.
    away_task: int = 0
    sandboxed: bool = True
    progress: Progress = lambda *_: None
    say: Callable[[str], object]

    def make(self, kept: Collection[str] = (), branch: SyncState | None = None) -> None:
        """Copy the project, around the real paths that were `kept` of a finished task.

        A finished task that has committed gets the files of its last sync state, `branch`.
        If the workspace is for trying a task, the paths outside the review come from that task.
        """
        workspace = self.workspace
        workspace.ignored, workspace.absent = [], []
        workspace.make_folders()
        earlier = idle.claim(self.gate, workspace)
        copier, project = self._copier(), self._scan(earlier)
        if self.away_task:
            project = project_for_trial(self.gate, self.away_task, workspace, self.coverage)
        if branch:
            top = self._own_files(project, branch)
        else:
            top, written = apply_steps(project, workspace.root, self.steps)
            copier.keep_written(written)
        goal = TreeBuilder(top)
        if not goal.at(".git") and Repository.around(workspace.root):
            goal.put(".git", Leaf.gap(SkipReason.GIT))
        tried = workspace.tried
        origins = _take_from_task(tried, workspace.project, goal) if tried else {}
        staying = [p for p in self._relative(kept) if self._stays(p, goal.top_folder())]
        if not staying:
            remove_tree(workspace.path)
        idle.move_in(workspace, staying)
        copier.copy_tree(goal.top_folder(), earlier, staying, origins)
        for path in staying:
            if path.rpartition("/")[2] == ".git":
                copier.reattach(path)
            else:
                self._withhold_hidden(path)
        if tried or not self.sandboxed:
            self._relocate(tried or workspace)
        workspace.save_layout()

    def reopen(self, sync_state: SyncState) -> None:
        """Take up an unfinished task's workspace as its command left it.

        What has become hidden since is taken out, and what no longer is, is put in. The sync brings
        in all the other changes of the project.
        """
        workspace, base = self.workspace, TreeBuilder(sync_state.base)
        workspace.make_folders()
        copier, project = self._copier(), self._scan(workspace.manifest)
        mounted, workspace.ignored = workspace.ignored, []
        workspace.tree = workspace.last_scan() or Tree(sync_state.base, sync_state.rules)
        hidden = [p for p, why in workspace.project.left_out().items() if why == SkipReason.HIDDEN]
        # A secret file can appear, or leave git's index, while the filter stays the same.
        appeared = {*map(workspace.absolute, hidden)}.difference(workspace.absent)
        if appeared or workspace.manifest.filter_key != self.coverage.filter_key:
            self._withhold_hidden("")
            workspace.absent = sorted(appeared.union(workspace.absent))
            for path in hidden:
                base.put_in_existing_folder(path, Leaf.gap(SkipReason.HIDDEN))
            shown = self._no_longer_hidden(project, sync_state.base)
            copier.add_paths(shown)
            for path, entry in shown.items():
                base.put_in_existing_folder(path, entry)
        for path, skip_reason in workspace.tree.left_out().items():
            if skip_reason == SkipReason.GIT:
                copier.reattach(path)
        copier.mount(self._relative(filter(os.path.lexists, mounted)))
        self._relocate(workspace)
        sync_state.base, sync_state.last_id, sync_state.withdrawn = base.top_folder(), None, []
        sync_state.save()
        workspace.save_layout()
        workspace.manifest.filter_key = self.coverage.filter_key
        workspace.manifest.save(workspace.folder)

    def _copier(self) -> Copier:
        given = self.gate, self.workspace, self.coverage, self.steps
        return Copier(*given, sandboxed=self.sandboxed, progress=self.progress)

    def _scan(self, copied: Manifest) -> Dir:
        workspace = self.workspace
        workspace.project = scan_project(
            self.gate, workspace.root, self.coverage, copied, self.task
        )
        top = workspace.project.top
        assert top
        Contents(workspace.folder, self.gate.blobs).pin(top)
        return top

    def _own_files(self, project: Dir, branch: SyncState) -> Dir:
        contents = Contents(self.workspace.folder, self.gate.blobs)
        top, pruned = own_files(project, branch.base, contents, self.coverage)
        if pruned:
            self.say(
                f"The task gets your version of {count(len(pruned), 'file')}, such as {pruned[0]}, "
                "because its own has been pruned."
            )
        return top

    def _relocate(self, source: Workspace) -> None:
        """Mend the absolute paths in what was copied from the project, or written in `source`."""
        workspace = self.workspace
        if self.sandboxed:
            relocate(workspace, workspace.tree, source.path, workspace.root)
        else:
            relocate(workspace, workspace.tree, workspace.root, workspace.path)

    def _relative(self, paths: Iterable[str]) -> list[str]:
        return [self.workspace.relative(path) for path in paths]

    def _stays(self, path: str, goal: Dir) -> bool:
        """Return True if a kept path can stay in the workspace. Otherwise move it out."""
        real, entry = self.workspace.absolute(path), entry_at(goal, path)
        if not self.workspace.files.stat(real):
            return False
        has_folder = path and isinstance(entry_at(goal, path.rpartition("/")[0]), Dir)
        if has_folder and (entry is None or entry.skip_reason):
            return True
        place = self.workspace.displace(real)
        self.say(f"What the task left at {real} no longer fits the project. It is now at {place}.")
        return False

    def _withhold_hidden(self, top: str) -> None:
        """Move the project's hidden paths at or under `top` out of the workspace."""
        workspace, hidden, found = self.workspace, self.coverage.hidden, list[str]()

        def check(path: str, is_folder: bool) -> None:
            is_hidden = hidden and path and hidden(path, is_folder)
            if is_hidden and os.path.lexists(workspace.absolute(path)):
                found.append(path)

        def is_skipped(path: str) -> bool:
            is_git = path.rpartition("/")[2] == ".git"
            return is_git or found[-1:] == [path] or self.coverage.hides_nothing_in(path)

        check(top, is_folder := workspace.files.kind(workspace.absolute(top)) == "folder")
        if is_folder and not found:
            for path, entry in walk_entries(top, workspace.place_of(top), is_skipped):
                check(path, entry.is_dir(follow_symlinks=False))
        for path in found:
            workspace.displace(workspace.absolute(path))
            workspace.absent.append(workspace.absolute(path))

    def _no_longer_hidden(self, project: Dir, base: Dir) -> dict[str, TreeEntry]:
        """Return the project's entries for the absent paths that the command may now see.

        What the command wrote at such a path while it was hidden is moved out of the way.
        """
        workspace, hidden, shown = self.workspace, self.coverage.hidden, dict[str, TreeEntry]()
        for real in [*workspace.absent]:
            entry = entry_at(project, path := workspace.relative(real))
            if (
                entry
                and (not entry.skip_reason or entry.skip_reason in _COPIED)
                and not (hidden and hidden(path, os.path.isdir(real)))
                and workspace.files.kind(os.path.dirname(real)) == "folder"
            ):
                if workspace.files.stat(real):
                    if (agreed := entry_at(base, path)) and not agreed.skip_reason:
                        continue  # The sync already has this file.
                    self.say(f"What the task wrote at {real} is now at {workspace.displace(real)}.")
                shown[path] = entry
        added = set(map(workspace.absolute, shown))
        workspace.absent = [real for real in workspace.absent if real not in added]
        return shown


def _take_from_task(task: Workspace, project: Tree, goal: TreeBuilder) -> dict[str, CopySource]:
    """Make `goal` have the paths outside the review that `task` has, and return their origins."""
    try:
        rules = load_rules(task.folder)
    except FileNotFoundError:  # The task was finished once, and has only what it keeps.
        rules = project.rules
    survey = Coverage(rules=rules, most_files=2 * MOST_FILES)
    theirs = scan_without_reading(task.path, survey).left_out()
    ours = Tree(goal.top_folder(), rules).left_out()
    origins: dict[str, CopySource] = {}
    for path, skip_reason in (theirs | ours).items():
        real, entry = task.absolute(path), goal.at(path)
        if skip_reason not in _COPIED or real in task.ignored or (entry and not entry.skip_reason):
            continue
        if task.files.stat(real):
            goal.put_in_existing_folder(path, Leaf.gap(skip_reason))
            origins[path] = CopySource(task.path, path, task.manifest)
        elif task.manifest.row(path):  # The command has removed it.
            goal.put(path, None)
    return origins
