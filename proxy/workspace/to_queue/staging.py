"""Stage the differences between the sync state and the workspace as pending changes."""

from collections.abc import Iterable, Sequence

from proxy.change.intents import Transform, Transition
from proxy.change.marks.concerns import Mark
from proxy.change.tree_builder import TreeBuilder, without_gaps
from proxy.change.tree_diff import Difference
from proxy.change.trees import Dir, node_of, same
from proxy.store.errors import StoreError
from proxy.util.errors import EXPECTED, explain
from proxy.workspace.contents import Contents
from proxy.workspace.databases import WorkspaceDatabases
from proxy.workspace.sync_state import SyncState
from proxy.workspace.task_set import TaskSet
from proxy.workspace.to_queue import git_pointers
from proxy.workspace.to_queue.nested_repositories import repositories_in
from proxy.workspace.to_queue.overrides import Overrides
from proxy.workspace.to_queue.split import files_of, is_mode_change
from proxy.workspace.workspace import Progress, Workspace

Group = Sequence[Difference]  # A group becomes one change.

_BATCH_SIZE = 500  # This many changes are staged each time the gate's lock is taken.


class Staging:
    """Stages differences, adds them to the sync state, and records those that were refused."""

    def __init__(
        self,
        workspace: Workspace,
        bases: Contents,
        sync_state: SyncState,
        changes: TaskSet,
        databases: WorkspaceDatabases,
        overrides: Overrides,
    ) -> None:
        self._workspace, self._bases, self._sync_state, self._set = (
            workspace,
            bases,
            sync_state,
            changes,
        )
        self._databases, self._overrides = databases, overrides
        # This has the cause for each real path that was not queued.
        self.refused: dict[str, str] = {}
        # These are the real paths of the files in refused changes.
        self.unqueueable: set[str] = set()
        self.progress: Progress = lambda *_: None

    def stage_each(self, pieces: Iterable[Difference], tree: Dir) -> None:
        """Stage each piece as one change. The pieces lead from the sync state to `tree`."""
        each = [*filter(self._check_name, pieces)]
        each = self._databases.with_unchanged_files(each, self._sync_state.base, tree)
        self.stage(self._within_limit(each), ())

    def _check_name(self, piece: Difference) -> bool:
        try:
            piece.path.encode()
        except UnicodeEncodeError:
            self._refuse(piece, "its name is not UTF-8")
            return False
        return True

    def _within_limit(self, each: list[Difference]) -> list[Group]:
        """Group the pieces into changes. Past max_pending, the rest become one change.

        That change starts at half of the free room, which leaves room for later changes.
        """
        units = self._databases.units(each)
        single = len(units) if len(units) <= (room := self._set.room()) else room // 2
        groups: list[Group] = [*units[:single]]
        if rest := _as_one(units[single:]):
            groups.append(rest)
        return groups

    def stage(self, groups: list[Group], marks: Sequence[Mark]) -> None:
        """Stage each group as one change, which gets `marks` in addition to its own marks."""
        for done in range(0, len(groups), _BATCH_SIZE):
            self.progress(done, len(groups))
            for group, cause in self.try_to_stage(groups[done : done + _BATCH_SIZE], marks):
                units = self._databases.units(group)
                if half := len(units) // 2:  # One refused piece must not stop the others.
                    self.stage([_as_one(units[:half]), _as_one(units[half:])], marks)
                else:
                    for piece in group:
                        self._refuse(piece, cause)

    def _refuse(self, piece: Difference, cause: str) -> None:
        self.refused[self._workspace.absolute(piece.path)] = cause
        written = [path for path, now in files_of(piece) if now]
        if piece.source and not same(piece.was, piece.now):  # It has a newer state than is queued.
            written.append(piece.source)
        self.unqueueable.update(map(self._workspace.absolute, written))

    def try_to_stage(self, groups: list[Group], marks: Sequence[Mark]) -> list[tuple[Group, str]]:
        """Stage the groups, and return those that were refused, each with the cause."""
        proposals, refused = [], []
        for group in groups:
            try:
                proposals.append(
                    (
                        group,
                        self._intent(group),
                        [*marks, *self._overrides.marks(self._sync_state.base, group)],
                    )
                )
            except StoreError:
                raise
            except EXPECTED as error:
                refused.append((group, explain(error)))
        causes = self._set.stage([(intent, found) for _, intent, found in proposals])
        builder = TreeBuilder(self._sync_state.base)
        for (group, _, _), cause in zip(proposals, causes, strict=True):
            if cause:
                refused.append((group, cause))
            else:
                for piece in group:
                    _apply_piece(builder, piece)
        self.save_sync_state(builder.top_folder())
        return refused

    def save_sync_state(self, base: Dir) -> None:
        """Save `base` as the sync state. It must include every change that is queued so far."""
        self._sync_state.base = base
        self._sync_state.last_id = self._set.gate.changes.last_id()
        self._sync_state.save()

    def _intent(self, group: Group) -> Transform:
        def source(_path: str, digest: str) -> bytes | str:
            return self._bases.source(digest)

        real = self._workspace.absolute
        transitions = [
            Transition(
                real(piece.path),
                node_of(piece.was, piece.path, source),
                node_of(piece.now, piece.path, source),
                piece.source and real(piece.source),
            )
            for piece in group
        ]
        removed = [real(top) for piece in group for top in repositories_in(piece.was, piece.path)]
        if removed:
            transitions += git_pointers.after_removal(self._set.files, removed)
        return Transform(tuple(transitions))


def _as_one(units: Sequence[Group]) -> Group:
    return [piece for unit in units for piece in unit]


def _apply_piece(builder: TreeBuilder, piece: Difference) -> None:
    now = piece.now and without_gaps(piece.now)
    if now and is_mode_change(piece) and isinstance(folder := builder.at(piece.path), Dir):
        now = Dir(now.mode, folder.entries)
    if piece.source:
        builder.put(piece.source, None)
    builder.put(piece.path, now)
