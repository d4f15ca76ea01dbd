"""Bring the person's decisions on a task's set into a workspace that takes nothing else.

Once the command has committed, its workspace no longer follows the project. But what the person
rejects, edits, leaves out or undoes still has to show there, or the command would build on it.
The project's file may hold the person's saves too, so each decision is merged into the workspace's
file as a step of its own.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from proxy.change.kinds import Kind
from proxy.change.nodes import File, Node
from proxy.change.plans import Put, paths_of_step
from proxy.change.records import Change, ChangeSummary
from proxy.change.text.encoding import is_binary
from proxy.change.text.merge import merge
from proxy.change.tree_builder import TreeBuilder
from proxy.change.tree_steps import entry_of
from proxy.change.trees import Dir, Leaf, TreeEntry, entry_at
from proxy.disk.files import read
from proxy.queue.state import Gate
from proxy.util.errors import Deleted, Refusal
from proxy.util.paths import relative
from proxy.workspace.contents import Contents
from proxy.workspace.sync_state import Decided, SyncState


class _Step(NamedTuple):
    """What a decision does to one real path. Both sides are None if that is not known."""

    path: str
    before: Node | None = None
    after: Node | None = None


class OwnDecisions:
    """The decisions on a task's changes that have not reached its workspace yet."""

    def __init__(
        self, gate: Gate, task: int, root: str, sync_state: SyncState, bases: Contents
    ) -> None:
        self._gate, self._root, self._sync_state, self._bases = gate, root, sync_state, bases
        # For each change, this has what the workspace shows of it, and what it should show.
        self._waiting: dict[int, tuple[Decided, Decided]] = {}
        self.note(gate.changes.of_task(task))

    def note(self, entries: Iterable[ChangeSummary]) -> None:
        """Take note of changes of the task that are new or altered."""
        for entry in entries:
            self._waiting.pop(entry.id, None)
            # What was left out of an approval is put back as a new change, which no workspace has.
            shown = self._sync_state.decided.get(entry.id, Decided(is_out=entry.put_back))
            with suppress(Deleted):
                if (now := self._decided(entry)) and now != shown:
                    self._waiting[entry.id] = shown, now

    def mark_delivered(self) -> None:
        """Record in the sync state that the workspace shows every decision so far."""
        if self._waiting:
            delivered = {number: now for number, (_, now) in self._waiting.items()}
            self._sync_state.decided, self._waiting = self._sync_state.decided | delivered, {}

    def taken_out(self) -> list[Change]:
        """Return the changes that have left the set, and that the workspace may still hold."""
        return [change for change, _, now in self._changes() if now.is_out]

    def applied_to(self, base: Dir, project: Dir, goal: Dir, written: dict[str, File]) -> Dir:
        """Return `base` with the decisions, and without anything else that `goal` has.

        `goal` is the project with the set on top, and `written` has the content that the set
        writes, by digest. A path whose decisions do not merge cleanly becomes as in `goal`.
        """
        by_path = defaultdict[str, list[_Step]](list)
        for step in self._steps():
            by_path[relative(step.path, self._root)].append(step)
        builder = TreeBuilder(base)
        for path, steps in sorted(by_path.items()):
            own, theirs, decided = (entry_at(tree, path) for tree in (base, project, goal))
            builder.put(path, self._merged(own, steps, theirs, decided, written) or decided)
            builder.prune_empty_parents(path, lambda folder: not entry_at(goal, folder))
        return builder.top_folder()

    def _decided(self, entry: ChangeSummary) -> Decided | None:
        """Return None for a change that is no part of the workspace, or that the run withdrew."""
        if not entry.staged or entry.is_included:
            return None
        is_out = entry.can_be_put_back or entry.state in ("undone", "failed")
        if not (is_out or entry.state in ("pending", "applied")):
            return None
        return Decided(
            is_out=is_out and entry.kind != Kind.SET,  # A set's members are undone with it.
            edits=len(self._gate.changes.get(entry.id).edits) if entry.edited else 0,
            may_be_partial=bool(entry.state == "applied" and entry.note and not entry.part_of),
        )

    def _changes(self) -> Iterator[tuple[Change, Decided, Decided]]:
        for number, (shown, now) in sorted(self._waiting.items()):
            with suppress(Deleted):  # A run deletes a rejected state when a later one replaces it.
                yield self._gate.changes.get(number), shown, now

    def _steps(self) -> list[_Step]:
        """Return the steps of all the decisions. Changes are taken out last, newest first."""
        steps, taken_out = list[_Step](), list[_Step]()
        for change, shown, now in self._changes():
            steps += (_Step(e.path, e.was, e.now) for e in change.edits[shown.edits : now.edits])
            if now.is_out and not shown.is_out:
                taken_out += _steps_of(change)
            elif shown.is_out and not now.is_out:
                steps += _steps_of(change)
            if change.left_out and now.may_be_partial and not shown.may_be_partial:
                for each in change.left_out.transitions:
                    steps.append(_Step(each.path, each.now, each.was))
                    steps += [_Step(each.source)] if each.source else []
        return steps + [_Step(path, after, before) for path, before, after in reversed(taken_out)]

    def _merged(
        self,
        own: TreeEntry | None,
        steps: Sequence[_Step],
        theirs: TreeEntry | None,
        decided: TreeEntry | None,
        written: dict[str, File],
    ) -> Leaf | None:
        """Return the workspace's file after the steps, or None unless they all merge cleanly."""

        def content(entry: TreeEntry | None) -> bytes | None:
            if entry is None:
                return None
            if not (isinstance(entry, Leaf) and entry.is_file):
                raise Refusal("It is not a file.")
            digest = entry.content.hex()
            return read(written[digest]) if digest in written else self._bases.read(digest)

        with suppress(Refusal):  # Some of the content may have been pruned, too.
            data, mode = content(own), own.mode if own else 0
            for _, before, after in steps:
                if not (isinstance(before, File | None) and isinstance(after, File)):
                    return None
                data = _after_step(data, read(before) if before else None, read(after))
                if not before or before.meta != after.meta:
                    mode = entry_of(after).mode
            if theirs != decided:  # The file keeps what the set still does to it.
                data = _after_step(data, content(theirs), content(decided))
            if data is not None and mode:
                self._bases.keep((file := File.of(data)).digest, data)
                return Leaf(mode, file.size, bytes.fromhex(file.digest))
        return None


def _steps_of(change: Change) -> Iterator[_Step]:
    """Yield what the change does, if possible as it was proposed and not as it was merged."""
    for step in change.plan.main_steps:
        if change.whole_file and change.plan.rewrite:
            yield _Step(step.path, *change.whole_file)
        elif isinstance(step, Put):
            yield _Step(step.path, step.old, step.new)
        else:
            yield from map(_Step, paths_of_step(step))


def _after_step(own: bytes | None, before: bytes | None, after: bytes | None) -> bytes | None:
    """Return `own` with the step from `before` to `after`. None stands for a missing file."""
    if own in (before, after):
        return after
    if own is not None and before is not None and after is not None:
        is_text = not any(map(is_binary, (before, own, after)))
        if is_text and not (merged := merge(before, own, after)).conflicts:
            return merged.data
    raise Refusal("The decision does not fit the workspace's file.")
