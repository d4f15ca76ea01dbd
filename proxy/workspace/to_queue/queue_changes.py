"""Queue what the command has changed in its workspace as staged changes."""

import stat
from collections.abc import Collection, Sequence

from proxy.change.records import ChangeSummary as Queued
from proxy.change.tree_builder import put_entries
from proxy.change.tree_diff import Difference, differences
from proxy.change.trees import Dir, SkipReason, TreeEntry, entries_in, entry_at, same
from proxy.queue.dependencies import Footprint
from proxy.store.errors import StoreError
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.util.paths import overlap
from proxy.workspace.contents import Contents, digest_of
from proxy.workspace.databases import WorkspaceDatabases
from proxy.workspace.git.sparse import SparseCheckout
from proxy.workspace.sync_state import SyncState
from proxy.workspace.task_set import TaskSet
from proxy.workspace.to_queue import nested_repositories
from proxy.workspace.to_queue.earlier_states import new_gaps
from proxy.workspace.to_queue.nested_repositories import RepositoryMove
from proxy.workspace.to_queue.newly_ignored import NEWLY_IGNORED, NewlyIgnoredFolders
from proxy.workspace.to_queue.overrides import Overrides
from proxy.workspace.to_queue.split import split_into_pieces
from proxy.workspace.to_queue.staging import Staging
from proxy.workspace.to_queue.withdraw import Withdrawals
from proxy.workspace.workspace import Workspace


class ToQueue:
    """Queues what differs between the sync state and the workspace, and updates the sync state."""

    def __init__(
        self, workspace: Workspace, bases: Contents, sync_state: SyncState, changes: TaskSet
    ) -> None:
        self._workspace, self._bases, self._sync_state, self._set = (
            workspace,
            bases,
            sync_state,
            changes,
        )
        self._withdrawals = Withdrawals(workspace, bases, sync_state, changes)
        self._databases = WorkspaceDatabases(workspace.files, bases)
        self._newly_ignored = NewlyIgnoredFolders(workspace, sync_state, changes, self._withdrawals)
        self._sparse = SparseCheckout(workspace)
        self.overrides = Overrides(bases)
        self.staging = Staging(
            workspace, bases, sync_state, changes, self._databases, self.overrides
        )

    def withdraw_unrecorded(self) -> None:
        with self._set.gate.exclusive():
            self._withdrawals.drop_unrecorded()

    def withdraw_left_out(self, copied: Dir, *, final: bool) -> None:
        """Withdraw the earlier states of the paths that the workspace's scan now leaves out."""
        gaps = new_gaps(self._sync_state.base, copied)
        paths = [
            self._workspace.absolute(p)
            for p, skip_reason in gaps.items()
            if final or skip_reason != SkipReason.CHANGING
        ]
        self.withdraw_states_of(paths, self._set.pending())

    def withdraw_states_of(self, paths: Collection[str], among: Sequence[Queued]) -> bool:
        """Withdraw the changes in `among` that hold a state of `paths`. Return True if any did."""
        footprint = Footprint(paths)
        if not (paths and any(footprint.overlaps(entry.paths) for entry in among)):
            return False
        with self._set.gate.exclusive():
            self._set.refresh()
            return self._withdrawals.drop_states_of(paths, among)

    def queue(self, settled: Dir, copied: Dir, *, final: bool) -> None:
        """Queue `settled`, which is the workspace's tree without what is still changing."""
        earlier = self._set.pending()
        self._queue_once(settled, copied, final)
        while self.withdraw_states_of(self.staging.unqueueable, earlier):
            self._queue_once(settled, copied, final)  # The withdrawn changes may hold other paths.

    def _queue_once(self, settled: Dir, copied: Dir, final: bool) -> None:
        self.staging.refused, self.staging.unqueueable = {}, set()
        if self._sync_state.last_id is None:
            self.staging.save_sync_state(self._sync_state.base)
        settled = self._sparse.with_skipped_files(self._sync_state.base, settled, final=final)
        settled = self._databases.ready_to_queue(self._sync_state.base, settled, copied, final)
        with self._set.gate.exclusive():
            project = self._set.refresh()
            if self._set.away:
                self._skip_what_the_set_has(settled)
            self._withdrawals.drop_undone(settled)
            whole = self._newly_ignored.take_due(settled, copied, project, final)
        later = {f: entry_at(self._sync_state.base, f) for f in self._newly_ignored.found - whole}
        settled = self._save_contents(put_entries(settled, later), final)
        # One file of a database may have changed again before it could be saved.
        settled = self._databases.ready_to_queue(self._sync_state.base, settled, copied, final)
        with self._set.gate.exclusive():
            self._set.refresh()
            self._withdrawals.drop_replaced(settled)
        settled = self._move_repositories(settled, copied)
        without_whole_folders = put_entries(
            settled, {f: entry_at(self._sync_state.base, f) for f in whole}
        )
        self.staging.stage_each(
            split_into_pieces(self._sync_state.base, without_whole_folders, copied, self._read),
            without_whole_folders,
        )
        for folder in sorted(whole):
            rest = put_entries(self._sync_state.base, {folder: entry_at(settled, folder)})
            if found := differences(self._sync_state.base, rest, renames=False):
                found = self._databases.with_unchanged_files(found, self._sync_state.base, rest)
                self.staging.stage([found], [NEWLY_IGNORED])

    def _skip_what_the_set_has(self, settled: Dir) -> None:
        """Add to the sync state what is already as an approval would leave it.

        A crash can come between writing a rejection into the workspace and recording that. On the
        task's branch, such a difference plans to nothing. Elsewhere there is no disk to plan on.
        """
        base, (goal, _) = self._sync_state.base, self._set.goal()
        agreed = {
            found.path: entry_at(settled, found.path)
            for found in differences(base, settled, renames=False)
            if same(entry_at(settled, found.path), entry_at(goal, found.path))
        }
        if agreed:
            self.staging.save_sync_state(put_entries(base, agreed))

    def _move_repositories(self, settled: Dir, copied: Dir) -> Dir:
        """Queue the moves of nested repositories, and return the tree that is left to queue.

        A repository that cannot move whole is left as it is, at both ends.
        """
        waiting = [found.path for found in differences(settled, copied, renames=False)]
        tried: set[RepositoryMove] = set()
        while True:
            moves = nested_repositories.moves(
                self._workspace, copied, self._sync_state.base, self._set
            )
            if not (move := next((move for move in moves if move not in tried), None)):
                break
            tried.add(move)
            if cause := self._move_repository(move):
                self.staging.refused[self._workspace.absolute(move.target)] = cause
                waiting += move
        if not tried:
            return settled
        return put_entries(
            copied, {path: entry_at(self._sync_state.base, path) for path in waiting}
        )

    def _move_repository(self, move: RepositoryMove) -> str:
        """Queue the move. Return why it could not be queued, or "" if it was queued."""
        if not entry_at(self._sync_state.base, move.source):  # The source was missing for a time.
            self.withdraw_states_of([self._workspace.absolute(move.source)], self._set.pending())
        base = self._sync_state.base
        if not isinstance(entry_at(base, move.source), Dir):
            return f"the repository {move.source} has moved here, and is already being removed"
        if path := nested_repositories.obstacle(base, move):
            replaced = Difference(path, entry_at(base, path), None)
            holds_gaps = any(entry.skip_reason for _, entry in entries_in(replaced.was))
            if (
                holds_gaps
                or overlap([path], [move.source])
                or self.staging.try_to_stage([[replaced]], ())
            ):
                return f"the repository {move.source} cannot take the place of {path}"
        intent = nested_repositories.intent_of(self._workspace, move, self._set)
        (cause,) = self._set.stage([(intent, ())])
        if not cause:
            self.staging.save_sync_state(move.apply_to_tree(self._sync_state.base))
        return cause

    def _save_contents(self, settled: Dir, final: bool) -> Dir:
        """Save the new contents, and return `settled` without the files that could not be saved."""
        unsaved: dict[str, TreeEntry | None] = {}
        for found in differences(self._sync_state.base, settled, renames=False):
            for path, entry in entries_in(found.now, found.path):
                if stat.S_ISREG(entry.mode) and entry.content.hex() not in self._bases:
                    try:
                        self._save(path, entry)
                    except StoreError:
                        raise
                    except EXPECTED as error:
                        self.staging.refused[self._workspace.absolute(path)] = explain(error)
                        if final:  # Before the end, the file has most likely just changed again.
                            self.staging.unqueueable.add(self._workspace.absolute(path))
                        unsaved[path] = entry_at(self._sync_state.base, path)
        return put_entries(settled, unsaved)

    def _save(self, path: str, entry: TreeEntry) -> None:
        with self._workspace.files.open(self._workspace.absolute(path)) as file:
            data = file.read(entry.size + 1)
        if digest_of(data) != entry.content.hex():
            raise Refusal("it never stopped changing")
        self._bases.keep(entry.content.hex(), data)

    def _read(self, digest: bytes) -> bytes:
        return self._bases.read(digest.hex()) if digest.hex() in self._bases else b""
