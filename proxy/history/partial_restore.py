"""Work out the transitions that restore only chosen files or lines, without writing anything.

The choice has the same form as in a partial approval: it names the parts of the diff to leave out.
Here the diff leads from the checkpoint to the present, so a part that is left out is restored.
"""

import hashlib
from functools import partial

from proxy.change.database_files import files_of
from proxy.change.intents import Transition
from proxy.change.nodes import File
from proxy.change.plans import Put, paths_of_step
from proxy.change.tree_builder import TreeBuilder
from proxy.change.tree_diff import differences, transitions
from proxy.change.trees import Dir, Leaf, TreeEntry, entry_at
from proxy.checkpoints.restore.compare import Comparison
from proxy.disk.files import read
from proxy.review.partial_approval import Choice, Omission, remaining_node
from proxy.util.paths import relative, within


class PartialRestore:
    """A root as it is now, without the parts of its net diff that the user chose to discard."""

    def __init__(self, comparison: Comparison, choice: Choice) -> None:
        self._comparison, self._root, self._goal = comparison, comparison.root, comparison.goal
        self._tree = TreeBuilder(comparison.now, like=comparison.goal)
        # This holds the content of partly restored files, by digest.
        self._partly_restored: dict[str, bytes] = {}
        for path in sorted(path for path in choice if within(path, self._root)):
            self._leave_out(relative(path, self._root), choice[path])
        for database in comparison.databases.changed_between(comparison.now, self._tree.top):
            for name in files_of(database):  # A database is restored whole.
                self._set_entry(name, entry_at(self._goal, name))

    def transitions(self) -> list[Transition]:
        found = differences(self._comparison.now, self._tree.top)
        found += self._comparison.databases.unchanged_files(self._comparison.now, self._tree.top)
        return transitions(found, self._root, self._comparison.disk_source, self._source)

    def _source(self, path: str, digest: str) -> bytes | str:
        return self._partly_restored.get(digest, self._comparison.saved_source(path, digest))

    def _leave_out(self, name: str, omission: Omission) -> None:
        here, saved = self._tree.at(name), entry_at(self._goal, name)
        if omission.lines and isinstance(file := remaining_node(omission), File):
            digest = hashlib.sha256(data := read(file))
            self._partly_restored[digest.hexdigest()] = data
            like = here or saved
            assert like
            self._set_entry(name, Leaf(like.mode, len(data), digest.digest()))
        elif all(isinstance(step, Put) and step.in_place for step in omission.shown):
            assert isinstance(here, Dir) and saved
            self._set_entry(name, Dir(saved.mode, here.entries))
        else:
            for end in (
                relative(end, self._root) for step in omission.shown for end in paths_of_step(step)
            ):
                self._set_entry(end, entry_at(self._goal, end))

    def _set_entry(self, name: str, entry: TreeEntry | None) -> None:
        """Set an entry. A folder that is new since the checkpoint is removed once it is empty."""
        in_goal = partial(entry_at, self._goal)
        self._tree.put(name, entry)
        self._tree.prune_empty_parents(
            name, lambda folder: not isinstance(in_goal(folder), Dir), in_goal
        )
