"""Find the pending changes of a run that hold outdated versions of files."""

from collections.abc import Iterable, Iterator, Sequence

from proxy.change.intents import Transform
from proxy.change.nodes import Folder, Node
from proxy.change.records import Change, ChangeSummary
from proxy.change.tree_diff import differences
from proxy.change.trees import Dir, SkipReason, absolute, entries_in, entry_at, joined, same
from proxy.change.trees import TreeEntry as TreeEntry
from proxy.queue.dependencies import Footprint
from proxy.util.paths import relative, within
from proxy.util.units import MB

# A path's states pile up as separate changes until there are this many, or they are this large.
# From then on each new state replaces the one before it.
MOST_STATES, MOST_BYTES = 5, MB


def new_gaps(base: TreeEntry | None, copied: TreeEntry, path: str = "") -> dict[str, SkipReason]:
    """Return the paths that are left out of the tree `copied`, but not out of `base`."""
    if same(base, copied) or (base and base.skip_reason):
        return {}
    if copied.skip_reason:
        return {path: copied.skip_reason}
    gaps: dict[str, SkipReason] = {}
    if isinstance(copied, Dir):
        known = base.entries if isinstance(base, Dir) else {}
        for name, entry in copied.entries.items():
            if isinstance(entry, Dir) or not entry.mode:
                gaps |= new_gaps(known.get(name), entry, joined(path, name))
    return gaps


def changes_with_state_of(path: str, changes: Sequence[Change]) -> Iterator[int]:
    """Yield the numbers of the changes that write or remove a real path.

    `changes` are oldest first. Moving a folder above the path gives the path no new state, so the
    search continues under the old name.
    """
    for change in reversed(changes):
        if not isinstance(change.intent, Transform):
            if Footprint([path]).overlaps(change.paths):
                yield change.id
            continue
        for each in reversed(change.intent.transitions):
            if within(each.path, path) or (each.source and within(each.source, path)):
                yield change.id
            elif within(path, each.path) and each.source:
                path = each.source + path[len(each.path) :]
            elif within(path, each.path):
                names = relative(path, each.path).split("/")
                if _holds(each.was, names) or _holds(each.now, names):
                    yield change.id


def changes_over_state_limit(
    pending: Iterable[ChangeSummary], root: str, base: Dir, settled: Dir
) -> Iterator[int]:
    """Yield the newest change of each path that has too many states and has changed again."""
    counts: dict[str, int] = {}
    newest: dict[str, int] = {}
    for entry in pending:
        for path in entry.paths:
            counts[path], newest[path] = counts.get(path, 0) + 1, entry.id
        if entry.renamed:  # The file's states stay its own under the new name.
            counts[entry.paths[-1]] = max(counts[path] for path in entry.paths)
    for found in differences(base, settled, renames=False):
        count = counts.get(path := absolute(root, found.path), 0)
        size = found.was.size if found.was else 0
        # The first state always stays, since it may share its change with thousands of files.
        if count >= MOST_STATES or (count > 1 and count * size > MOST_BYTES):
            yield newest[path]


def mostly_temporary(
    pending: Iterable[ChangeSummary], root: str, base: Dir, settled: Dir, project: Dir
) -> Iterator[int]:
    """Yield the changes whose paths are mostly files that the command made and then removed."""
    removed = {
        absolute(root, path)
        for found in differences(base, settled)
        if not found.now
        for path, _ in entries_in(found.was, found.path)
    }
    if not removed:
        return
    for entry in pending:
        if removed.isdisjoint(entry.paths):
            continue
        paths = [relative(path, root) for path in entry.paths]
        gone = sum(not (entry_at(settled, path) or entry_at(project, path)) for path in paths)
        if 2 * gone > len(paths):
            yield entry.id


def _holds(node: Node | None, names: list[str]) -> bool:
    for name in names:
        node = node.entries.get(name) if isinstance(node, Folder) else None
    return node is not None
