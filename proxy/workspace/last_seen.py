"""Work out a task's files from its sync state, when the project's files are not the task's.

That is so while the person is on another branch, and once the task has committed.
"""

from contextlib import suppress

from proxy.change.tree_builder import TreeBuilder
from proxy.change.tree_diff import differences
from proxy.change.tree_steps import apply_steps, reverse_steps
from proxy.change.trees import Dir, Leaf, SkipReason, entries_in
from proxy.disk.files import read
from proxy.disk.scan.project_tree import Coverage
from proxy.queue import dependencies
from proxy.queue.state import Gate
from proxy.util.errors import Refusal
from proxy.workspace.contents import Contents
from proxy.workspace.own_decisions import OwnDecisions
from proxy.workspace.sync_state import SyncState
from proxy.workspace.workspace import Workspace


def project_under(gate: Gate, task: int, root: str, sync_state: SyncState, bases: Contents) -> Dir:
    """Return the sync state without the task's set, and keep the content that this brings back."""
    staged = (entry for entry in dependencies.staged_in(gate, task) if not entry.is_included)
    changes = [gate.changes.get(entry.id) for entry in staged]
    changes += OwnDecisions(gate, task, root, sync_state, bases).taken_out()
    changes.sort(key=lambda change: change.id)
    steps = reverse_steps(step for change in changes for step in change.plan.main_steps)
    project, written = apply_steps(sync_state.base, root, steps)
    for digest, file in written.items():
        if file.hashed and digest not in bases:
            with suppress(Refusal):  # The content of a rejected change may have been pruned.
                bases.keep(digest, read(file))
    return project


def own_files(
    project: Dir, base: Dir, contents: Contents, coverage: Coverage
) -> tuple[Dir, list[str]]:
    """Return the sync state's files, around the paths that a scan of the project now leaves out.

    Also return the paths that stay as in the project, because their content has been pruned.
    """
    tree, pruned = TreeBuilder(project), []
    for found in differences(project, base, renames=False):
        if not found.now:
            tree.put(found.path, None)
        for path, entry in entries_in(found.now, found.path):
            if entry.skip_reason:
                continue
            if path and coverage.hidden and coverage.hidden(path, isinstance(entry, Dir)):
                tree.put(path, Leaf.gap(SkipReason.HIDDEN))
            elif isinstance(entry, Dir):
                there = tree.at(path)
                tree.put(path, Dir(entry.mode, there.entries if isinstance(there, Dir) else {}))
            elif entry.is_file and not contents.keep_saved(entry.content.hex()):
                pruned.append(path)
            else:
                # Without a stamp, the file is written from its saved content and never reused.
                tree.put(path, Leaf(entry.mode, entry.size, entry.content))
    return tree.top_folder(), pruned


def project_for_trial(gate: Gate, task: int, trial: Workspace, coverage: Coverage) -> Dir:
    """Return the project as the tried task last saw it, without what `coverage` hides.

    The trial gets all of that tree's content.
    """
    assert trial.tried
    ours, theirs = Contents(trial.folder, gate.blobs), Contents(trial.tried.folder, gate.blobs)
    project = project_under(gate, task, trial.root, SyncState.load(trial.tried.folder), ours)
    shown = TreeBuilder(project)
    for path, entry in entries_in(project):
        if not path or entry.skip_reason:
            continue
        if coverage.hidden and coverage.hidden(path, isinstance(entry, Dir)):
            shown.put(path, Leaf.gap(SkipReason.HIDDEN))
        elif isinstance(entry, Leaf) and entry.is_file and entry.content.hex() not in ours:
            ours.keep(entry.content.hex(), theirs.read(entry.content.hex()))
    return shown.top_folder()
