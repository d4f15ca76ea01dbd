"""Scan the project once for both a run and its checkpoint, and save its content once."""

from collections.abc import Callable
from contextlib import suppress

from proxy.change.secrets.files import is_secret_file
from proxy.change.trees import Dir, Leaf, Tree, TreeEntry, entries_in, joined
from proxy.checkpoints import capture
from proxy.checkpoints.snapshot import checkpoint_coverage, save_scan
from proxy.disk.scan.project_tree import Coverage, ProjectTooLarge, scan, scan_without_reading
from proxy.queue.state import Gate
from proxy.util.errors import Refusal
from proxy.workspace.copy.write import require_room
from proxy.workspace.manifest import Manifest, folder_row


def scan_project(gate: Gate, root: str, coverage: Coverage, copied: Manifest, task: int) -> Tree:
    """Return the project's tree under `coverage`. All of the tree's content is in the blob store.

    If `task` has no checkpoint yet, it gets one from the same scan. `copied` is the manifest of an
    earlier copy, which saves asking the filter about the files that have not changed since.
    """
    archive = gate.checkpoints.archive(root)
    with archive.lock.held():
        if not archive.cache.exists():
            _require_room_for_content(gate, root)
        previous, unsure = None, None
        if (saved := _scan_as_checkpoint(gate, root, task)) and saved.top:
            unsure = list[str]()
            known = copied if copied.filter_key == coverage.filter_key else Manifest()
            top = _plainly_covered("", saved.top, coverage, known, unsure.append)
            previous = Tree(top, saved.rules, coverage.filter_key)
        with archive.open_batch() as batch:
            tree = scan(root, previous, coverage, keep=batch.keep, touched=unsure)
            if not batch.finish(batch.already_saved):
                raise Refusal(f"Saved content of {root} was removed while more was being saved.")
    if not tree.top:
        raise Refusal(f"{root} no longer exists.")
    return tree


def _require_room_for_content(gate: Gate, root: str) -> None:
    with suppress(ProjectTooLarge):
        top = scan_without_reading(root, checkpoint_coverage(gate, root)).top
        require_room(root, gate.home, sum(entry.size for _, entry in entries_in(top)))


def _scan_as_checkpoint(gate: Gate, root: str, task: int) -> Tree | None:
    """Return the tree that a checkpoint has now, or None if the project is too large for one."""
    if task and capture.are_automatic(gate) and root not in gate.checkpoints.of_task(task):
        try:
            capture.take_for_task(gate, root, task)
        except capture.NotCovered as error:
            gate.committer.report(str(error))
            return None
        return gate.checkpoints.archive(root).cache.load()
    with suppress(ProjectTooLarge):
        return save_scan(gate, root).scanned.tree
    return None


def _plainly_covered(
    path: str, folder: Dir, coverage: Coverage, known: Manifest, unsure: Callable[[str], None]
) -> Dir:
    """Return a checkpoint's folder without the entries that a workspace may treat differently.

    Each of those is passed to `unsure`, so that a scan of only those paths can decide.
    """
    hidden = None if coverage.hides_nothing_in(path) else coverage.hidden
    rows = known.rows(path) if hidden else {}
    entries: dict[str, TreeEntry] = {}
    for name, entry in folder.entries.items():
        row = rows.get(name)
        if isinstance(entry, Leaf):
            # An unchanged secret file becomes hidden when git stops tracking it.
            was_shown = bool(
                row and entry.stamp and row[0] == entry.stamp and not is_secret_file(name)
            )
        else:
            was_shown = row == folder_row(entry.mode)
        if (
            not entry.mode
            or name == ".git"
            or entry.size > coverage.largest_file
            or (hidden and not was_shown and hidden(joined(path, name), isinstance(entry, Dir)))
        ):
            unsure(joined(path, name))
        elif isinstance(entry, Dir):
            entries[name] = _plainly_covered(joined(path, name), entry, coverage, known, unsure)
        else:
            entries[name] = entry
    return folder if entries == folder.entries else Dir(folder.mode, entries)
