"""Find new folders that only the command's new ignore rules cover, to queue each as one change."""

import os
from collections.abc import Iterator

from proxy.change.marks.concerns import Concern, Mark
from proxy.change.tree_diff import differences
from proxy.change.trees import Dir, entry_at, joined, same
from proxy.disk.ignore.matcher import IgnoreMatcher
from proxy.disk.ignore.rules import enclosed_in
from proxy.util.paths import within
from proxy.workspace.sync_state import SyncState
from proxy.workspace.task_set import TaskSet
from proxy.workspace.to_queue.withdraw import Withdrawals
from proxy.workspace.workspace import Workspace

NEWLY_IGNORED = Mark(Concern.NEWLY_IGNORED)


class NewlyIgnoredFolders:
    """The newly ignored folders that a run has found so far."""

    def __init__(
        self,
        workspace: Workspace,
        sync_state: SyncState,
        changes: TaskSet,
        withdrawals: Withdrawals,
    ) -> None:
        self._workspace, self._sync_state, self._set, self._withdrawals = (
            workspace,
            sync_state,
            changes,
            withdrawals,
        )
        self.found: set[str] = set()

    def take_due(self, settled: Dir, copied: Dir, project: Dir, final: bool) -> set[str]:
        """Return the folders that are to be queued whole now, and withdraw their earlier changes.

        Once a folder has been queued, later changes in it wait for the command's end.
        """
        self.found |= {*self._find(project, settled)}
        due = set()
        for folder in self.found:
            real, now = self._workspace.absolute(folder), entry_at(settled, folder)
            inside = self._set.within(real)
            is_queued_whole = bool(inside) and all(
                NEWLY_IGNORED in entry.warnings for entry in inside
            )
            unchanged = not differences(entry_at(self._sync_state.base, folder), now, renames=False)
            waits = is_queued_whole or not same(now, entry_at(copied, folder))
            if not ((unchanged and (is_queued_whole or not inside)) or (waits and not final)):
                reason = f"{real} is now one change as a whole."
                self._withdrawals.take_back([entry.id for entry in inside], reason)
                due.add(folder)
        return due

    def _find(self, project: Dir, settled: Dir) -> Iterator[str]:
        enclosed = enclosed_in(self._sync_state.rules)
        ignores = IgnoreMatcher(self._workspace.root, self._workspace.files, enclosed)
        new = [(d.path, d.now) for d in differences(project, settled, renames=False) if not d.was]
        while new:
            path, entry = new.pop()
            if not isinstance(entry, Dir) or any(within(path, f) for f in self.found):
                continue
            real = self._workspace.absolute(path)
            # A virtual environment or a cache often brings an ignore file that says `*`.
            is_ignored = ignores.ignored(real, True) or (
                ".gitignore" in entry.entries
                and all(
                    ignores.ignored(os.path.join(real, name), isinstance(inner, Dir))
                    for name, inner in entry.entries.items()
                )
            )
            if is_ignored and not any(within(top, real) for top in enclosed):
                yield path
            else:
                new += ((joined(path, name), inner) for name, inner in entry.entries.items())
