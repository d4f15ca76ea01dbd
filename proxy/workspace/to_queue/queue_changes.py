"""From the live copy into the queue: what the command has changed, as staged changes."""

import os
import stat
from collections.abc import Collection, Iterator, Sequence

from proxy.change.intents import Transform, Transition
from proxy.change.marks.concerns import Concern, Mark
from proxy.change.records import Entry as Queued
from proxy.change.tree_builder import Draft, without_gaps
from proxy.change.tree_diff import Difference, differences
from proxy.change.trees import Branch, Entry, Leaf, Why, entries_in, entry_at, joined, node_of, same
from proxy.disk.ignore.matcher import Ignores
from proxy.queue.dependencies import Footprint
from proxy.store.errors import StoreError
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.util.paths import overlap, within
from proxy.workspace.base_contents import Bases, digest_of
from proxy.workspace.databases import CopyDatabases
from proxy.workspace.from_project import Brought
from proxy.workspace.sync_state import Ledger
from proxy.workspace.task_set import RunSet
from proxy.workspace.to_queue import git_pointers, nested_repositories
from proxy.workspace.to_queue.earlier_states import new_gaps
from proxy.workspace.to_queue.nested_repositories import Move, repositories_in
from proxy.workspace.to_queue.overrides import Content, drops
from proxy.workspace.to_queue.split import files_of, is_mode_change, pieces
from proxy.workspace.to_queue.withdraw import Withdrawals
from proxy.workspace.workspace import Copy, Progress

Group = Sequence[Difference]  # what becomes one change

NEWLY_IGNORED = Mark(Concern.NEWLY_IGNORED)
_AT_ONCE = 500  # changes for each turn at the gate's lock


class Outbound:
    """Queues what differs between the ledger and the copy, and enters it in the ledger."""

    def __init__(self, copy: Copy, bases: Bases, ledger: Ledger, changes: RunSet) -> None:
        self._copy, self._bases, self._ledger, self._set = copy, bases, ledger, changes
        self._withdrawals = Withdrawals(copy, bases, ledger, changes)
        self._databases = CopyDatabases(copy.files, bases)
        self._newly_ignored: set[str] = set()
        self._unqueueable: set[str] = set()  # The real paths of the files in refused changes.
        self.brought: Brought = {}
        self.refused: dict[str, str] = {}  # the real paths that could not be queued, and why
        self.progress: Progress = lambda *_: None

    def withdraw_unrecorded(self) -> None:
        with self._set.gate.exclusive():
            self._withdrawals.drop_unrecorded()

    def withdraw_left_out(self, copied: Branch, *, final: bool) -> None:
        """Withdraw the earlier states of the paths that the scan of the copy now leaves out."""
        gaps = new_gaps(self._ledger.agreed, copied)
        paths = [self._copy.absolute(p) for p, why in gaps.items() if final or why != Why.CHANGING]
        self.withdraw_states_of(paths, self._set.pending())

    def withdraw_states_of(self, paths: Collection[str], among: Sequence[Queued]) -> bool:
        """Returns whether one of the changes `among` held a state of one of the real paths."""
        footprint = Footprint(paths)
        if not (paths and any(footprint.overlaps(entry.paths) for entry in among)):
            return False
        with self._set.gate.exclusive():
            self._set.look()
            return self._withdrawals.drop_states_of(paths, among)

    def queue(self, settled: Branch, copied: Branch, *, final: bool) -> None:
        """`settled` is the copy without what is still being written."""
        earlier = self._set.pending()
        self._queue_once(settled, copied, final)
        while self.withdraw_states_of(self._unqueueable, earlier):
            self._queue_once(settled, copied, final)  # The withdrawn changes may hold other paths.

    def _queue_once(self, settled: Branch, copied: Branch, final: bool) -> None:
        self.refused, self._unqueueable = {}, set()
        if self._ledger.last_id is None:
            self._enter_in_ledger(self._ledger.agreed)
        settled = self._databases.ready_to_queue(self._ledger.agreed, settled, copied, final)
        with self._set.gate.exclusive():
            project = self._set.look()
            self._withdrawals.drop_undone(settled)
            whole = self._gather_newly_ignored(settled, copied, project, final)
        later = {f: entry_at(self._ledger.agreed, f) for f in self._newly_ignored - whole}
        settled = self._saved(_with(settled, later), final)
        # One file of a database may have changed again before it could be saved.
        settled = self._databases.ready_to_queue(self._ledger.agreed, settled, copied, final)
        with self._set.gate.exclusive():
            self._set.look()
            self._withdrawals.drop_replaced(settled)
        settled = self._move_repositories(settled, copied)
        apart = _with(settled, {f: entry_at(self._ledger.agreed, f) for f in whole})
        each = [
            *filter(self._is_named_well, pieces(self._ledger.agreed, apart, copied, self._read))
        ]
        each = self._databases.with_unchanged_files(each, self._ledger.agreed, apart)
        self._stage(self._within_limit(each), ())
        for folder in sorted(whole):
            rest = _with(self._ledger.agreed, {folder: entry_at(settled, folder)})
            if found := differences(self._ledger.agreed, rest, renames=False):
                found = self._databases.with_unchanged_files(found, self._ledger.agreed, rest)
                self._stage([found], [NEWLY_IGNORED])

    def _move_repositories(self, settled: Branch, copied: Branch) -> Branch:
        """Queue their moves, and return what is left to queue. A repository that cannot move whole
        is left as it is, at both ends."""
        waiting = [found.path for found in differences(settled, copied, renames=False)]
        tried: set[Move] = set()
        while True:
            moves = nested_repositories.moves(self._copy, copied, self._ledger.agreed, self._set)
            if not (move := next((move for move in moves if move not in tried), None)):
                break
            tried.add(move)
            if cause := self._move_repository(move):
                self.refused[self._copy.absolute(move.target)] = cause
                waiting += move
        if not tried:
            return settled
        return _with(copied, {path: entry_at(self._ledger.agreed, path) for path in waiting})

    def _move_repository(self, move: Move) -> str:
        """Returns why the move could not be queued, if it could not."""
        if not entry_at(self._ledger.agreed, move.source):  # It has been away for a time.
            self.withdraw_states_of([self._copy.absolute(move.source)], self._set.pending())
        agreed = self._ledger.agreed
        if not isinstance(entry_at(agreed, move.source), Branch):
            return f"the repository {move.source} has moved here, and is already being removed"
        if path := nested_repositories.obstacle(agreed, move):
            replaced = Difference(path, entry_at(agreed, path), None)
            holds_gaps = any(entry.why for _, entry in entries_in(replaced.was))
            if holds_gaps or overlap([path], [move.source]) or self._stage_some([[replaced]], ()):
                return f"the repository {move.source} cannot take the place of {path}"
        intent = nested_repositories.intent_of(self._copy, move, self._set)
        (cause,) = self._set.stage([(intent, ())])
        if not cause:
            self._enter_in_ledger(move.made_in(self._ledger.agreed))
        return cause

    def _gather_newly_ignored(
        self, settled: Branch, copied: Branch, project: Branch, final: bool
    ) -> set[str]:
        """The folders that only the command's own ignore rules cover, and that are due as a whole.

        Once one is queued, what else happens in it waits for the command's end."""
        self._newly_ignored |= {*self._find_newly_ignored(project, settled)}
        due = set()
        for folder in self._newly_ignored:
            real, now = self._copy.absolute(folder), entry_at(settled, folder)
            inside = self._set.within(real)
            is_one = bool(inside) and all(NEWLY_IGNORED in entry.warnings for entry in inside)
            unchanged = not differences(entry_at(self._ledger.agreed, folder), now, renames=False)
            waits = is_one or not same(now, entry_at(copied, folder))
            if not ((unchanged and (is_one or not inside)) or (waits and not final)):
                reason = f"{real} is now one change as a whole."
                self._withdrawals.take_back([entry.id for entry in inside], reason)
                due.add(folder)
        return due

    def _find_newly_ignored(self, project: Branch, settled: Branch) -> Iterator[str]:
        ignores = Ignores(self._copy.root, self._copy.files)
        new = [(d.path, d.now) for d in differences(project, settled, renames=False) if not d.was]
        while new:
            path, entry = new.pop()
            if not isinstance(entry, Branch) or any(within(path, f) for f in self._newly_ignored):
                continue
            real = self._copy.absolute(path)
            # A virtual environment or a cache often brings an ignore file that says `*`.
            if ignores.ignored(real, True) or (
                ".gitignore" in entry.entries
                and all(
                    ignores.ignored(os.path.join(real, name), isinstance(inner, Branch))
                    for name, inner in entry.entries.items()
                )
            ):
                yield path
            else:
                new += ((joined(path, name), inner) for name, inner in entry.entries.items())

    def _saved(self, settled: Branch, final: bool) -> Branch:
        """Without the files that have changed again, or whose content cannot be saved."""
        unsaved: dict[str, Entry | None] = {}
        for found in differences(self._ledger.agreed, settled, renames=False):
            for path, entry in entries_in(found.now, found.path):
                if stat.S_ISREG(entry.mode) and entry.content.hex() not in self._bases:
                    try:
                        self._save(path, entry)
                    except StoreError:
                        raise
                    except EXPECTED as error:
                        self.refused[self._copy.absolute(path)] = explain(error)
                        if final:  # Until then, the file has most likely just changed again.
                            self._unqueueable.add(self._copy.absolute(path))
                        unsaved[path] = entry_at(self._ledger.agreed, path)
        return _with(settled, unsaved)

    def _save(self, path: str, entry: Entry) -> None:
        with self._copy.files.open(self._copy.absolute(path)) as file:
            data = file.read(entry.size + 1)
        if digest_of(data) != entry.content.hex():
            raise Refusal("it never stopped changing")
        self._bases.keep(entry.content.hex(), data)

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

    def _stage(self, groups: list[Group], marks: Sequence[Mark]) -> None:
        """Each group becomes one change, which has these `marks` beside its own."""
        for done in range(0, len(groups), _AT_ONCE):
            self.progress(done, len(groups))
            for group, cause in self._stage_some(groups[done : done + _AT_ONCE], marks):
                units = self._databases.units(group)
                if half := len(units) // 2:  # one piece must not stop the others
                    self._stage([_as_one(units[:half]), _as_one(units[half:])], marks)
                else:
                    for piece in group:
                        self._refuse(piece, cause)

    def _refuse(self, piece: Difference, cause: str) -> None:
        self.refused[self._copy.absolute(piece.path)] = cause
        written = [path for path, now in files_of(piece) if now]
        if piece.source and not same(piece.was, piece.now):  # It has a newer state than is queued.
            written.append(piece.source)
        self._unqueueable.update(map(self._copy.absolute, written))

    def _stage_some(self, groups: list[Group], marks: Sequence[Mark]) -> list[tuple[Group, str]]:
        """Returns those that were refused, each with the cause."""
        proposals, refused = [], []
        for group in groups:
            try:
                proposals.append((group, self._intent(group), [*marks, *self._marks(group)]))
            except StoreError:
                raise
            except EXPECTED as error:
                refused.append((group, explain(error)))
        causes = self._set.stage([(intent, found) for _, intent, found in proposals])
        draft = Draft(self._ledger.agreed)
        for (group, _, _), cause in zip(proposals, causes, strict=True):
            if cause:
                refused.append((group, cause))
            for piece in () if cause else group:
                _enter(draft, piece)
        self._enter_in_ledger(draft.done())
        return refused

    def _enter_in_ledger(self, agreed: Branch) -> None:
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

    def _marks(self, group: Group) -> list[Mark]:
        for path, now in (pair for piece in group for pair in files_of(piece)):
            was = entry_at(self._ledger.agreed, path)
            if path in self.brought and self._overrides(path, was, now):
                return [Mark(Concern.OVERRIDES)]
        return []

    def _overrides(self, path: str, was: Entry | None, now: Leaf | None) -> bool:
        """Whether this is the change that takes back what was last brought into the file."""
        before, after = map(self._content, self.brought[path])
        had_it = not drops(before, after, self._content(was))
        return had_it and drops(before, after, self._content(now))

    def _content(self, leaf: Entry | None) -> Content:
        if not isinstance(leaf, Leaf) or leaf.why:
            return None
        return leaf.content if stat.S_ISLNK(leaf.mode) else self._bases.read(leaf.content.hex())

    def _read(self, digest: bytes) -> bytes:
        return self._bases.read(digest.hex()) if digest.hex() in self._bases else b""


def _as_one(units: Sequence[Group]) -> Group:
    return [piece for unit in units for piece in unit]


def _with(top: Branch, grafts: dict[str, Entry | None]) -> Branch:
    draft = Draft(top)
    for path, entry in sorted(grafts.items()):
        draft.put(path, entry)
    return draft.done()


def _enter(draft: Draft, piece: Difference) -> None:
    now = piece.now and without_gaps(piece.now)
    if now and is_mode_change(piece) and isinstance(folder := draft.at(piece.path), Branch):
        now = Branch(now.mode, folder.entries)
    if piece.source:
        draft.put(piece.source, None)
    draft.put(piece.path, now)
