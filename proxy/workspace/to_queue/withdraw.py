"""Withdraw a run's outdated pending changes, so that the current files are queued in their place.

A withdrawal sets the sync state back to where it was before those changes. Whatever the workspace
still holds of them then differs from the sync state again, and is queued like any other work.
"""

import stat
from collections.abc import Collection, Iterable, Sequence

from proxy.change.intents import Transform, given_files
from proxy.change.marks.concerns import Concern
from proxy.change.nodes import File, Folder
from proxy.change.records import Change, ChangeSummary
from proxy.change.tree_builder import TreeBuilder
from proxy.change.tree_diff import differences
from proxy.change.tree_steps import apply_steps, entry_of, put_as_scanned
from proxy.change.trees import Dir, Leaf, entries_in, entry_at
from proxy.disk.files import read
from proxy.queue.dependencies import Footprint, with_needs
from proxy.util.paths import relative
from proxy.workspace import run_folders
from proxy.workspace.contents import Contents
from proxy.workspace.sync_state import SyncState
from proxy.workspace.task_set import TaskSet
from proxy.workspace.to_queue import earlier_states
from proxy.workspace.workspace import Workspace

_UNDONE = "The command undid it."
_REPLACED = "A later state of its files has replaced it."
_INCOMPLETE = "The command went on to change it, and the result cannot be queued."
_UNRECORDED = "The run was cut short just then. Its last state is queued instead."


class Withdrawals:
    """Withdraws a run's pending changes.

    Each method needs the gate's lock, and a set that has been planned again under that lock.
    """

    def __init__(
        self, workspace: Workspace, bases: Contents, sync_state: SyncState, changes: TaskSet
    ) -> None:
        self._workspace, self._bases, self._sync_state, self._set = (
            workspace,
            bases,
            sync_state,
            changes,
        )

    def drop_undone(self, settled: Dir) -> None:
        """Withdraw the changes that the command has undone, as by removing a file that it made."""
        project = self._set.project
        found = differences(self._sync_state.base, settled, renames=False)
        undone = [
            entry.id
            for group in self._set.groups_at(self._workspace.absolute(d.path) for d in found)
            if not any(entry.edited for entry in group)
            and _same_at(settled, project, self._paths(group))
            for entry in group
        ]
        self.take_back(undone, _UNDONE)

    def drop_replaced(self, settled: Dir) -> None:
        """Withdraw changes that later states replace, so that a long run does not fill the disk."""
        root, base, pending = self._workspace.root, self._sync_state.base, self._set.pending()
        if not pending:
            return
        outdated = {
            *earlier_states.changes_over_state_limit(pending, root, base, settled),
            *earlier_states.mostly_temporary(pending, root, base, settled, self._set.project),
        }
        if outdated:
            self.take_back(outdated - self._with_needs(self._irreplaceable()), _REPLACED)

    def drop_states_of(self, paths: Collection[str], among: Sequence[ChangeSummary]) -> bool:
        """Withdraw the earlier states of real paths whose last state cannot be queued.

        An earlier state may be half written. A change that the user has edited stays. Return True
        if any change was withdrawn.
        """
        footprint, pending = Footprint(paths), self._set.pending()
        touching = {entry.id for entry in pending if footprint.overlaps(entry.paths)}
        changes = self._load(with_needs(pending, touching))
        states = {n for path in paths for n in earlier_states.changes_with_state_of(path, changes)}
        states &= {entry.id for entry in among}
        states -= self._with_needs(entry.id for entry in pending if entry.edited)
        self.take_back(states, _INCOMPLETE)
        return bool(states)

    def drop_unrecorded(self) -> None:
        """Withdraw the changes that the sync state lacks after a crash or a failed write."""
        pending = self._set.pending()
        unrecorded = {entry.id for entry in pending if not self._sync_state.accounts_for(entry.id)}
        if numbers := unrecorded - self._with_needs(e.id for e in pending if e.edited):
            self._set.withdraw(sorted(numbers), _UNRECORDED)

    def take_back(self, numbers: Collection[int], reason: str) -> None:
        """Withdraw these changes, and the later ones that build on them."""
        if not numbers:
            return
        sync_state, withdrawing = self._sync_state, self._set.with_dependents(numbers)
        before = sync_state.base, sync_state.withdrawn
        try:
            # In the other order, a crash in between would look like a rejection of the work.
            sync_state.base, sync_state.withdrawn = (
                self._tree_without(withdrawing),
                [e.id for e in withdrawing],
            )
            sync_state.save()
            self._set.withdraw(sync_state.withdrawn, reason)
        except BaseException:
            sync_state.base, sync_state.withdrawn = before
            raise

    def _tree_without(self, withdrawing: Sequence[ChangeSummary]) -> Dir:
        """Return the sync state's tree as it would be if these changes had never been queued."""
        numbers, paths = {entry.id for entry in withdrawing}, sorted(self._paths(withdrawing))
        staying = [e for e in with_needs(self._set.pending(), numbers) if e.id not in numbers]
        steps = (step for change in self._load(staying) for step in change.plan.steps)
        goal, sources = apply_steps(self._set.project, self._workspace.root, steps)
        builder = TreeBuilder(self._sync_state.base)
        is_in_step = _same_at(self._sync_state.base, self._set.goal()[0], paths)
        if is_in_step and not any(entry.conflict for entry in withdrawing):
            for path in paths:
                builder.put(path, entry_at(goal, path))
        else:  # The workspace lacks a save of the user's, so a merge needs the old bases.
            for change in reversed(self._load(withdrawing)):
                sources |= self._reverse(change, builder, goal)
        for path in reversed(paths):  # Folders that only these changes implied go too.
            builder.prune_empty_parents(path, lambda folder: not entry_at(goal, folder))
        for path in paths:
            for _, entry in entries_in(builder.at(path)):
                digest = entry.content.hex() if isinstance(entry, Leaf) else ""
                if digest in sources and digest not in self._bases:
                    self._bases.keep(digest, read(sources[digest]))
        return builder.top_folder()

    def _reverse(self, change: Change, builder: TreeBuilder, goal: Dir) -> dict[str, File]:
        """Put back what the change started from, and return the change's contents by digest."""
        if change.edited or not isinstance(change.intent, Transform):
            for path in self._paths([change]):
                builder.put(path, entry_at(goal, path))
            return {}
        for each in reversed(change.intent.transitions):
            path = relative(each.path, self._workspace.root)
            was, present = entry_of(each.was) if each.was else None, builder.at(path)
            are_folders = isinstance(each.was, Folder) and isinstance(each.now, Folder)
            if was and are_folders and isinstance(present, Dir):  # Only its mode or place differs.
                was = Dir(stat.S_IFDIR | was.mode, present.entries)
            if each.source:
                builder.put(path, None)
            put_as_scanned(builder, relative(each.source or each.path, self._workspace.root), was)
        return {file.digest: file for file in given_files(change.intent)}

    def _irreplaceable(self) -> set[int]:
        """Return the changes that the user has dealt with, and those that this run did not make."""
        gate, pending = self._set.gate, self._set.pending()
        task = pending[0].task
        kept = {comment.change for comment in gate.reviews.comments(task)}
        kept |= run_folders.shown(self._workspace.folder)
        viewed = {path: mark.content for path, mark in gate.reviews.viewed(task).items()}
        for entry in pending:
            is_decided = entry.edited or entry.put_back or entry.is_marked(Concern.OVERRIDES)
            if is_decided or not self._set.is_own(entry):
                kept.add(entry.id)
            elif marked := [viewed[path] for path in entry.paths if viewed.get(path)]:
                rewrite = gate.changes.get(entry.id).plan.rewrite
                if rewrite and rewrite[1] in marked:
                    kept.add(entry.id)
        return kept

    def _with_needs(self, numbers: Iterable[int]) -> set[int]:
        return {entry.id for entry in with_needs(self._set.pending(), set(numbers))}

    def _load(self, entries: Iterable[ChangeSummary]) -> list[Change]:
        return [self._set.gate.changes.get(entry.id) for entry in entries]

    def _paths(self, entries: Iterable[ChangeSummary]) -> set[str]:
        return {relative(path, self._workspace.root) for entry in entries for path in entry.paths}


def _same_at(one: Dir, other: Dir, paths: Iterable[str]) -> bool:
    return not any(
        differences(entry_at(one, path), entry_at(other, path), renames=False) for path in paths
    )
