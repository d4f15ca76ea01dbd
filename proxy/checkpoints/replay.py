"""Replay recorded changes on a saved tree, to find what was changed outside the gate."""

from collections.abc import Iterator

from proxy.change.records import Change
from proxy.change.tree_builder import TreeBuilder
from proxy.change.tree_diff import Difference, differing
from proxy.change.trees import Tree, TreeEntry, same
from proxy.checkpoints.placed_steps import PlacedMove, placed_steps
from proxy.queue.state import Gate
from proxy.util.paths import overlap


class Replay:
    """A saved tree to which changes are applied in order, for comparison with the scan `now`."""

    def __init__(self, root: str, saved: Tree, now: Tree) -> None:
        self._root, self._now = root, now
        self._tree = TreeBuilder(saved.top)

    @property
    def top(self) -> TreeEntry | None:
        return self._tree.top

    def apply(self, change: Change) -> list[Difference]:
        """Apply a change, and return the unrecorded changes that its paths had before it."""
        found: list[Difference] = []
        for step in placed_steps(change.plan.steps, self._root, self._now):
            if isinstance(step, PlacedMove):
                self._move(*step)
            elif not step.in_place:
                here = self._tree.at(step.path)
                if self._tree.is_folder(step.path.rpartition("/")[0]) and not same(here, step.now):
                    found += differing(here, step.was, step.path)
                self._tree.put_in_existing_folder(step.path, step.now)
            elif step.now:
                self._tree.set_folder_mode(step.path, step.now.mode)
        return found

    def rest(self) -> list[Difference]:
        """Return the differences between the replayed tree and the latest scan."""
        return list(differing(self.top, self._now.top))

    def _move(self, source: str | None, target: str | None) -> None:
        moved = None
        if source is not None:
            moved = self._tree.at(source)
            self._tree.put(source, None)
        if target is not None:
            if not moved or moved.skip_reason:  # What the move brought in was never read.
                moved = self._now.at(target)
            self._tree.put_in_existing_folder(target, moved)


def changes_touching_root(gate: Gate, root: str, numbers: list[int]) -> Iterator[Change]:
    """Return the changes among `numbers` that touched the root."""
    wanted = (n for n in numbers if overlap(gate.changes.entry(n).paths, [root]))
    return map(gate.changes.get, wanted)
