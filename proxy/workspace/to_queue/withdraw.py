"""Withdrawing a run's pending changes, so that the copy's present state is queued in their place.

A withdrawal sets the ledger back to where it was before those changes. Whatever the copy still
holds of them then differs from the ledger again, and is queued like any other work.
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
from proxy.workspace.base_contents import BaseContents
from proxy.workspace.sync_state import SyncState
from proxy.workspace.task_set import TaskSet
from proxy.workspace.to_queue import earlier_states
from proxy.workspace.workspace import Workspace

_UNDONE = "The command undid it."
_REPLACED = "A later state of its files has replaced it."
_INCOMPLETE = "The command went on to change it, and the result cannot be queued."
_UNRECORDED = "The run was cut short just then. Its last state is queued instead."


class Withdrawals:
    """Each method needs the gate's lock, and a set that has been planned again under that lock."""

    def __init__(
        self, copy: Workspace, bases: BaseContents, ledger: SyncState, changes: TaskSet
    ) -> None:
        self._copy, self._bases, self._ledger, self._set = copy, bases, ledger, changes

    def drop_undone(self, settled: Dir) -> None:
        """A file that came and went, or a stash that was popped, leaves nothing to decide."""
        project = self._set.project
        found = differences(self._ledger.agreed, settled, renames=False)
        undone = [
            entry.id
            for group in self._set.groups_at(self._copy.absolute(d.path) for d in found)
            if not any(entry.edited for entry in group)
            and _alike(settled, project, self._paths(group))
            for entry in group
        ]
        self.take_back(undone, _UNDONE)

    def drop_replaced(self, settled: Dir) -> None:
        """This keeps the space that a run takes in proportion to what the command leaves."""
        root, agreed, pending = self._copy.root, self._ledger.agreed, self._set.pending()
        if not pending:
            return
        outdated = {
            *earlier_states.piled_up(pending, root, agreed, settled),
            *earlier_states.mostly_temporary(pending, root, agreed, settled, self._set.project),
        }
        if outdated:
            self.take_back(outdated - self._with_needs(self._irreplaceable()), _REPLACED)

    def drop_states_of(self, paths: Collection[str], among: Sequence[ChangeSummary]) -> bool:
        """For real paths whose last state cannot be queued: an earlier one may be half written.
        A change that the person has edited stays. Returns whether any change was withdrawn."""
        footprint, pending = Footprint(paths), self._set.pending()
        touching = {entry.id for entry in pending if footprint.overlaps(entry.paths)}
        changes = self._loaded(with_needs(pending, touching))
        states = {n for path in paths for n in earlier_states.holding_a_state_of(path, changes)}
        states &= {entry.id for entry in among}
        states -= self._with_needs(entry.id for entry in pending if entry.edited)
        self.take_back(states, _INCOMPLETE)
        return bool(states)

    def drop_unrecorded(self) -> None:
        """Finish what a crash or a failed write left between the ledger and the queue."""
        pending = self._set.pending()
        unrecorded = {entry.id for entry in pending if not self._ledger.accounts_for(entry.id)}
        if numbers := unrecorded - self._with_needs(e.id for e in pending if e.edited):
            self._set.withdraw(sorted(numbers), _UNRECORDED)

    def take_back(self, numbers: Collection[int], reason: str) -> None:
        """Withdraw these changes, and the later ones that build on them."""
        if not numbers:
            return
        ledger, leaving = self._ledger, self._set.with_dependents(numbers)
        before = ledger.agreed, ledger.withdrawn
        try:
            # In the other order, a crash in between would look like a rejection of the work.
            ledger.agreed, ledger.withdrawn = self._without(leaving), [e.id for e in leaving]
            ledger.save()
            self._set.withdraw(ledger.withdrawn, reason)
        except BaseException:
            ledger.agreed, ledger.withdrawn = before
            raise

    def _without(self, leaving: Sequence[ChangeSummary]) -> Dir:
        """The ledger's tree as it would be if these changes had never been queued."""
        numbers, paths = {entry.id for entry in leaving}, sorted(self._paths(leaving))
        staying = [e for e in with_needs(self._set.pending(), numbers) if e.id not in numbers]
        steps = (step for change in self._loaded(staying) for step in change.plan.steps)
        goal, sources = apply_steps(self._set.project, self._copy.root, steps)
        builder = TreeBuilder(self._ledger.agreed)
        is_in_step = _alike(self._ledger.agreed, self._set.goal()[0], paths)
        if is_in_step and not any(entry.conflict for entry in leaving):
            for path in paths:
                builder.put(path, entry_at(goal, path))
        else:  # The copy lacks a save of the person's, so the old bases are needed for a merge.
            for change in reversed(self._loaded(leaving)):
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
        """Put back what the change started from. Returns that content, by digest."""
        if change.edited or not isinstance(change.intent, Transform):
            for path in self._paths([change]):
                builder.put(path, entry_at(goal, path))
            return {}
        for each in reversed(change.intent.transitions):
            path = relative(each.path, self._copy.root)
            was, present = entry_of(each.was) if each.was else None, builder.at(path)
            are_folders = isinstance(each.was, Folder) and isinstance(each.now, Folder)
            if was and are_folders and isinstance(present, Dir):  # Only its mode or place differs.
                was = Dir(stat.S_IFDIR | was.mode, present.entries)
            if each.source:
                builder.put(path, None)
            put_as_scanned(builder, relative(each.source or each.path, self._copy.root), was)
        return {file.digest: file for file in given_files(change.intent)}

    def _irreplaceable(self) -> set[int]:
        """The changes that the person has dealt with, and those that this run did not make."""
        gate, pending = self._set.gate, self._set.pending()
        task = pending[0].task
        kept = {comment.change for comment in gate.reviews.comments(task)}
        kept |= run_folders.shown(self._copy.folder)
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

    def _loaded(self, entries: Iterable[ChangeSummary]) -> list[Change]:
        return [self._set.gate.changes.get(entry.id) for entry in entries]

    def _paths(self, entries: Iterable[ChangeSummary]) -> set[str]:
        return {relative(path, self._copy.root) for entry in entries for path in entry.paths}


def _alike(one: Dir, other: Dir, paths: Iterable[str]) -> bool:
    return not any(
        differences(entry_at(one, path), entry_at(other, path), renames=False) for path in paths
    )
