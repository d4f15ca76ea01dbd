"""Scan a root and save its content, as a snapshot that holds no half-applied change."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from proxy.change.checkpoints import Checkpoint
from proxy.change.database_files import files_of, main_file
from proxy.change.records import Agent
from proxy.change.tree_builder import replace_entries
from proxy.change.trees import Dir, IgnoreRules, SkipReason, Tree
from proxy.checkpoints.extras import save_extras
from proxy.disk.scan.extras import missed_extras
from proxy.disk.scan.project_tree import Coverage, Keep, scan, scan_without_reading
from proxy.queue.coverage import coverage
from proxy.queue.state import Gate
from proxy.store.saved_trees import Unsaved
from proxy.util.errors import Refusal
from proxy.util.paths import overlap, relative, within
from proxy.util.units import GB

# These reasons for skipping a path are unintended, unlike an ignore pattern or a `deny` rule.
MISSED = (
    SkipReason.UNREADABLE,
    SkipReason.TOO_LARGE,
    SkipReason.TOO_DEEP,
    SkipReason.CHANGING,
    SkipReason.SPECIAL,
)
LARGEST_ROOT = 2 * GB  # The limit is `keep_size` instead, if that is larger.


@dataclass(frozen=True)
class ScanResult:
    """A scanned tree, and the store version up to which it includes the gate's changes."""

    tree: Tree
    version: int
    # Another program is still writing these paths for an approved change.
    unsettled: tuple[str, ...]


@dataclass(frozen=True)
class Snapshot:
    """A root's state whose content is saved. Store it only while the root's lock is held."""

    state: Checkpoint
    tree: Tree
    missed: dict[str, SkipReason]  # The snapshot should have covered these paths, but could not.
    unsaved: Unsaved

    def store(self, gate: Gate) -> None:
        """Store the tree's listings, in the same transaction as the record that names them."""
        gate.checkpoints.archive(self.state.root).trees.add(self.unsaved)


def checkpoint_coverage(gate: Gate, root: str, rules: IgnoreRules | None = None) -> Coverage:
    """Return the rules for which paths a checkpoint of `root` includes."""
    config = gate.config.current()
    if not gate.config.ever_loaded:
        raise Refusal(f"The rules are not known while the config is broken. {gate.config.problem}")
    scope = gate.scope_of(Agent(name="checkpoint", roots=(root,)))
    if scope.is_private(root):
        raise Refusal(f"{root} belongs to Writegate itself.")
    return replace(
        coverage(gate, root, ["checkpoint"], hide_asked=False),
        rules=rules,
        git_settings=True,
        most_read=max(config.keep_size, LARGEST_ROOT),
    )


def scan_root(
    gate: Gate, root: str, previous: Tree | None, coverage: Coverage, keep: Keep | None = None
) -> ScanResult:
    """Scan a root.

    The gate's lock is taken only to rescan what the gate changed during the scan.
    """
    version = gate.db.version()
    tree = scan(root, previous, coverage, keep=keep)
    unsettled = _being_written(gate, root)
    applying = [path for attempt in gate.journal.attempts() for path in attempt.change.paths]
    if overlap(applying + _paths_applied_since(gate, version), [root]):
        with gate.exclusive():
            touched = relative_to_root(root, applying + _paths_applied_since(gate, version))
            version, unsettled = gate.db.version(), _being_written(gate, root)
            tree = scan(root, tree, coverage, keep=keep, touched=touched)
    return ScanResult(tree, version, unsettled)


class SavedScan(NamedTuple):
    """A scan whose content is in the blob store. `tree` is what a checkpoint would have."""

    started: float
    scanned: ScanResult
    tree: Tree
    gaps: dict[str, SkipReason]
    unsaved: Unsaved
    rules: bytes


def save_scan(gate: Gate, root: str, *, settled: bool = False) -> SavedScan:
    """Scan a root and save its content. The caller must hold the root's lock."""
    archive, coverage = gate.checkpoints.archive(root), checkpoint_coverage(gate, root)
    if not (cached := archive.cache.load()):
        # Refuse a root that is past the limits before copying anything.
        scan_without_reading(root, coverage)
    # Retry without the cache, because content that the cache lists may have been pruned.
    for previous in (cached, None):
        started = time.time()
        with archive.open_batch() as batch:
            scanned = scan_root(gate, root, previous, coverage, batch.keep)
            gaps, tree = scanned.tree.left_out(), scanned.tree
            if settled:
                tree = _keep_unsettled_as_baseline(gate, root, scanned, gaps)
            unsaved, rules = archive.trees.plan(tree.top, tree.rules)
            if batch.finish(unsaved.contents):
                break
    else:
        raise Refusal(f"Saved content of {root} was removed while more was being saved.")
    if not cached or scanned.tree != cached:
        archive.cache.save(scanned.tree)
    return SavedScan(started, scanned, tree, gaps, unsaved, rules)


@contextmanager
def take_snapshot(
    gate: Gate, root: str, *, settled: bool = False, renew_large: bool = True
) -> Iterator[Snapshot]:
    """Scan a root, save its content, and yield the snapshot while holding the root's lock.

    With `settled`, a path that is unreadable or still being written stays as the baseline has it.
    Without `renew_large`, large ignored files that keep changing are not saved again.
    """
    archive, coverage = gate.checkpoints.archive(root), checkpoint_coverage(gate, root)
    with archive.lock.held():
        started, scanned, tree, gaps, unsaved, rules = save_scan(gate, root, settled=settled)
        state = Checkpoint(root=root, created=started, version=scanned.version, rules=rules.hex())
        missed = {path: skip_reason for path, skip_reason in gaps.items() if skip_reason in MISSED}
        if top := tree.top:
            extras = save_extras(
                gate, root, scanned.tree, gaps, coverage, unsaved, renew_large=renew_large
            )
            missed |= missed_extras(extras)
            state = replace(
                state,
                mode=top.mode,
                tree=top.content.hex(),
                extras=extras.content.hex() if extras else "",
                files=top.files,
                missed=len(missed),
            )
        yield Snapshot(state, tree, missed, unsaved)


def relative_to_root(root: str, paths: list[str]) -> list[str]:
    """Return the paths that overlap a root, relative to it. A path above the root becomes ""."""
    return [relative(p, root) if within(p, root) else "" for p in paths if overlap([p], [root])]


def _keep_unsettled_as_baseline(
    gate: Gate, root: str, scanned: ScanResult, gaps: dict[str, SkipReason]
) -> Tree:
    """Return the scanned tree, with the baseline's entry for each path that cannot be read yet."""
    unreadable = [
        path
        for path, skip_reason in gaps.items()
        if skip_reason in (SkipReason.CHANGING, SkipReason.UNREADABLE)
    ]
    changing = (path for path in unreadable if gaps[path] == SkipReason.CHANGING)
    # If one file of a database is changing, all its files wait, including any that are missing now.
    together = [file for path in changing for file in files_of(main_file(path))]
    waiting = [*unreadable, *together, *scanned.unsettled]
    if not (waiting and (baseline := gate.checkpoints.baseline(root))):
        return scanned.tree
    before = gate.checkpoints.archive(root).tree(baseline)
    kept = {path: before.at(path) for path in waiting}
    top = replace_entries(scanned.tree.top, kept)
    return replace(scanned.tree, top=top if isinstance(top, Dir) else None)


def _paths_applied_since(gate: Gate, version: int) -> list[str]:
    numbers = gate.apply_log.since(version)
    return [path for number in numbers for path in gate.changes.entry(number).paths]


def _being_written(gate: Gate, root: str) -> tuple[str, ...]:
    running = (gate.changes.get(entry.id) for entry in gate.changes.entries(["running"]))
    paths = [path for c in running for path in (*c.paths, *(s.path for s in c.plan.steps))]
    return tuple(relative_to_root(root, paths))
