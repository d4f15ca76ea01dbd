"""Turns differences between the ledger and the copy into staged changes."""

from collections.abc import Iterable, Sequence

from proxy.change.intents import Transform, Transition
from proxy.change.marks.concerns import Mark
from proxy.change.tree_builder import TreeBuilder, without_gaps
from proxy.change.tree_diff import Difference
from proxy.change.trees import Dir, node_of, same
from proxy.store.errors import StoreError
from proxy.util.errors import EXPECTED, explain
from proxy.workspace.base_contents import BaseContents
from proxy.workspace.databases import WorkspaceDatabases
from proxy.workspace.sync_state import SyncState
from proxy.workspace.task_set import TaskSet
from proxy.workspace.to_queue import git_pointers
from proxy.workspace.to_queue.nested_repositories import repositories_in
from proxy.workspace.to_queue.overrides import Overrides
from proxy.workspace.to_queue.split import files_of, is_mode_change
from proxy.workspace.workspace import Progress, Workspace

Group = Sequence[Difference]  # what becomes one change

_AT_ONCE = 500  # changes for each turn at the gate's lock


class Staging:
    """Stages differences, enters them in the ledger, and records those that were refused."""

    def __init__(
        self,
        copy: Workspace,
        bases: BaseContents,
        ledger: SyncState,
        changes: TaskSet,
        databases: WorkspaceDatabases,
        overrides: Overrides,
    ) -> None:
        self._copy, self._bases, self._ledger, self._set = copy, bases, ledger, changes
        self._databases, self._overrides = databases, overrides
        self.refused: dict[str, str] = {}  # the real paths that could not be queued, and why
        self.unqueueable: set[str] = set()  # The real paths of the files in refused changes.
        self.progress: Progress = lambda *_: None

    def stage_each(self, pieces: Iterable[Difference], tree: Dir) -> None:
        """Stage each piece as a change of its own. The pieces lead from the ledger to `tree`."""
        each = [*filter(self._is_named_well, pieces)]
        each = self._databases.with_unchanged_files(each, self._ledger.agreed, tree)
        self.stage(self._within_limit(each), ())

    def _is_named_well(self, piece: Difference) -> bool:
        try:
            piece.path.encode()
        except UnicodeEncodeError:
            self._refuse(piece, "its name is not UTF-8")
            return False
        return True

    def _within_limit(self, each: list[Difference]) -> list[Group]:
        """Past max_pending, the rest is one change, which leaves room for later ones."""
        units = self._databases.units(each)
        single = len(units) if len(units) <= (room := self._set.room()) else room // 2
        return [*units[:single], *filter(None, [_as_one(units[single:])])]

    def stage(self, groups: list[Group], marks: Sequence[Mark]) -> None:
        """Each group becomes one change, which has these `marks` beside its own."""
        for done in range(0, len(groups), _AT_ONCE):
            self.progress(done, len(groups))
            for group, cause in self.try_to_stage(groups[done : done + _AT_ONCE], marks):
                units = self._databases.units(group)
                if half := len(units) // 2:  # one piece must not stop the others
                    self.stage([_as_one(units[:half]), _as_one(units[half:])], marks)
                else:
                    for piece in group:
                        self._refuse(piece, cause)

    def _refuse(self, piece: Difference, cause: str) -> None:
        self.refused[self._copy.absolute(piece.path)] = cause
        written = [path for path, now in files_of(piece) if now]
        if piece.source and not same(piece.was, piece.now):  # It has a newer state than is queued.
            written.append(piece.source)
        self.unqueueable.update(map(self._copy.absolute, written))

    def try_to_stage(self, groups: list[Group], marks: Sequence[Mark]) -> list[tuple[Group, str]]:
        """Returns those that were refused, each with the cause."""
        proposals, refused = [], []
        for group in groups:
            try:
                proposals.append(
                    (
                        group,
                        self._intent(group),
                        [*marks, *self._overrides.marks(self._ledger.agreed, group)],
                    )
                )
            except StoreError:
                raise
            except EXPECTED as error:
                refused.append((group, explain(error)))
        causes = self._set.stage([(intent, found) for _, intent, found in proposals])
        builder = TreeBuilder(self._ledger.agreed)
        for (group, _, _), cause in zip(proposals, causes, strict=True):
            if cause:
                refused.append((group, cause))
            for piece in () if cause else group:
                _enter(builder, piece)
        self.enter_in_ledger(builder.top_folder())
        return refused

    def enter_in_ledger(self, agreed: Dir) -> None:
        """`agreed` includes every change of the task that has been queued so far."""
        self._ledger.agreed = agreed
        self._ledger.last_id = self._set.gate.changes.last_id()
        self._ledger.save()

    def _intent(self, group: Group) -> Transform:
        def source(_path: str, digest: str) -> bytes | str:
            return self._bases.source(digest)

        real = self._copy.absolute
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


def _enter(builder: TreeBuilder, piece: Difference) -> None:
    now = piece.now and without_gaps(piece.now)
    if now and is_mode_change(piece) and isinstance(folder := builder.at(piece.path), Dir):
        now = Dir(now.mode, folder.entries)
    if piece.source:
        builder.put(piece.source, None)
    builder.put(piece.path, now)
