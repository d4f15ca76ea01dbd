"""Bring a repository that the command has made in an ignored folder into the review."""

from collections.abc import Collection, Iterator

from proxy.change.tree_builder import TreeBuilder
from proxy.change.trees import Dir, Leaf, SkipReason, TreeEntry, entries_in, entry_at, joined
from proxy.disk.git import dirs
from proxy.disk.ignore.enclosed import enclosed_repositories
from proxy.disk.ignore.rules import add_made_repository
from proxy.workspace.sync_state import SyncState
from proxy.workspace.task_set import TaskSet
from proxy.workspace.workspace import Workspace


def adopt_made_repositories(
    workspace: Workspace,
    sync_state: SyncState,
    changes: TaskSet,
    copied: Dir,
    touched: Collection[str],
) -> set[str]:
    """Let later scans enter the new repositories near the `touched` paths of the tree `copied`.

    Return the ignored folders that hold them, which have to be scanned again.
    """
    made: dict[str, list[str]] = {}
    for folder in set(_ignored_folders(copied, touched)):
        tops = map(workspace.absolute, enclosed_repositories(workspace.path, folder))
        if new := [top for top in tops if not dirs.is_top(top)]:
            made[folder] = new
    if not made:
        return set()
    rules = sync_state.rules
    before = dict(rules.texts), dict(rules.repositories)
    try:
        for top in (top for tops in made.values() for top in tops):
            add_made_repository(rules, top)
        base = TreeBuilder(sync_state.base)
        for folder, entry in changes.scan_again(made).items():
            base.put(folder, entry and _as_copied(workspace, folder, entry))
        sync_state.base = base.top_folder()
        # In the other order, a crash in between would leave the folders out of the review for good.
        sync_state.save()
        sync_state.save_rules()
    except BaseException:
        for table, earlier in zip((rules.texts, rules.repositories), before, strict=True):
            table.clear()
            table.update(earlier)
        raise
    return set(made)


def _ignored_folders(copied: Dir, touched: Collection[str]) -> Iterator[str]:
    """Yield the ignored folders that lie at, under or above the touched paths."""
    for path in [""] if "" in touched else touched:
        while path and not isinstance(entry_at(copied, path.rpartition("/")[0]), Dir):
            path = path.rpartition("/")[0]
        for inner, entry in entries_in(entry_at(copied, path), path):
            if not entry.mode and entry.skip_reason == SkipReason.IGNORED_FOLDER:
                yield inner


def _as_copied(workspace: Workspace, path: str, entry: TreeEntry) -> TreeEntry | None:
    """Leave out what the person has added since the copy, which the command has not removed."""
    if not workspace.manifest.row(path):
        return None
    if isinstance(entry, Leaf):
        return entry
    inner = {n: _as_copied(workspace, joined(path, n), e) for n, e in entry.entries.items()}
    return Dir(entry.mode, {name: kept for name, kept in inner.items() if kept})
