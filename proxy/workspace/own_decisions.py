"""Bring the person's decisions on a task's set into a workspace that takes nothing else.

Once the command has committed, its workspace no longer follows the project. But what the person
rejects, edits, leaves out or undoes still has to show there, or the command would build on it.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from proxy.change.kinds import Kind
from proxy.change.nodes import File, Node
from proxy.change.plans import Put, paths_of_step
from proxy.change.records import Change, ChangeSummary
from proxy.change.text.encoding import is_binary
from proxy.change.text.merge import merge
from proxy.change.tree_builder import TreeBuilder
from proxy.change.trees import Dir, Leaf, TreeEntry, entry_at
from proxy.disk.files import read
from proxy.queue.state import Gate
from proxy.util.errors import Deleted, Refusal
from proxy.util.paths import relative
from proxy.workspace.contents import Contents
from proxy.workspace.sync_state import SyncState


class OwnDecisions:
    """The decisions on a task's changes that have not reached its workspace yet."""

    def __init__(
        self, gate: Gate, task: int, root: str, sync_state: SyncState, bases: Contents
    ) -> None:
        self._gate, self._root, self._sync_state, self._bases = gate, root, sync_state, bases
        self._waiting: dict[int, ChangeSummary] = {}
        self.note(gate.changes.of_task(task))

    def note(self, entries: Iterable[ChangeSummary]) -> None:
        """Take note of changes of the task that are new or altered."""
        delivered = set(self._sync_state.delivered)
        for entry in entries:
            if _alters_the_work(entry) and _key(entry) not in delivered:
                self._waiting[entry.id] = entry

    def mark_delivered(self) -> None:
        """Record in the sync state that the workspace shows every decision so far."""
        if self._waiting:
            self._sync_state.delivered += tuple(map(_key, self._waiting.values()))
            self._waiting = {}

    def taken_out(self) -> list[Change]:
        """Return the changes that have left the set, and that the workspace may still hold."""
        return [change for change in self._changes() if _is_taken_out(change)]

    def applied_to(self, base: Dir, goal: Dir, written: dict[str, File]) -> Dir:
        """Return `base` with the decisions, and without anything else that `goal` has.

        `goal` is the project with the set on top, and `written` has the content that the set
        writes, by digest.
        """
        before = dict(pair for change in self._changes() for pair in _as_before(change))
        builder = TreeBuilder(base)
        for real in sorted(before):
            path = relative(real, self._root)
            decided = entry_at(goal, path)
            merged = self._merged(before[real], entry_at(base, path), decided, written)
            builder.put(path, merged or decided)
            builder.prune_empty_parents(path, lambda folder: not entry_at(goal, folder))
        return builder.top_folder()

    def _changes(self) -> Iterator[Change]:
        for number in sorted(self._waiting):
            with suppress(Deleted):  # A run deletes a rejected state when a later one replaces it.
                yield self._gate.changes.get(number)

    def _merged(
        self,
        before: Node | None,
        own: TreeEntry | None,
        decided: TreeEntry | None,
        written: dict[str, File],
    ) -> Leaf | None:
        """Lay the step from `before` to `decided` on the workspace's file, if it fits cleanly.

        Both of those may hold the person's own saves, which this keeps out of the workspace.
        """
        if not (isinstance(before, File) and isinstance(own, Leaf) and isinstance(decided, Leaf)):
            return None
        if not (own.is_file and decided.is_file) or before.digest == own.content.hex():
            return None
        digests = own.content.hex(), decided.content.hex()
        try:
            others = [read(written[d]) if d in written else self._bases.read(d) for d in digests]
            versions = read(before), others[0], others[1]
        except Refusal:  # Some of the content has been pruned.
            return None
        if any(map(is_binary, versions)) or (merged := merge(*versions)).conflicts:
            return None
        file = File.of(merged.data)
        self._bases.keep(file.digest, merged.data)
        return Leaf(decided.mode, file.size, bytes.fromhex(file.digest))


def _is_taken_out(entry: ChangeSummary) -> bool:
    return entry.kind != Kind.SET and (entry.can_be_put_back or entry.state in ("undone", "failed"))


def _alters_the_work(entry: ChangeSummary) -> bool:
    """Return True if the change's state may call for other files than the command left."""
    if not entry.staged or entry.is_included:
        return False
    if entry.state == "applied":
        return bool(entry.edited or entry.put_back or (entry.note and not entry.part_of))
    return _is_taken_out(entry) or (entry.state == "pending" and (entry.edited or entry.put_back))


def _key(entry: ChangeSummary) -> str:
    """Return a name for the change's latest decision."""
    return f"{entry.id} {entry.state} {entry.decided} {entry.revision if entry.edited else 0}"


def _as_before(change: Change) -> Iterator[tuple[str, Node | None]]:
    """Yield each path that the decision is about, with what the set had there until then.

    That is None where it is not known.
    """
    for each in change.left_out.transitions if change.left_out else ():
        yield each.path, each.now
        if each.source:
            yield each.source, None
    is_taken_out = _is_taken_out(change)
    for step in change.plan.main_steps if is_taken_out or change.edited or change.put_back else ():
        if isinstance(step, Put) and not change.edited:
            yield step.path, step.new if is_taken_out else step.old
        else:
            yield from ((path, None) for path in paths_of_step(step))
