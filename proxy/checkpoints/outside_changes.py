"""Record changes made outside the gate in the history, so that each has a diff and an undo."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

from proxy.change.checkpoints import Checkpoint, CheckpointReason
from proxy.change.kinds import Kind
from proxy.change.marks import detect
from proxy.change.nodes import File
from proxy.change.plans import Plan
from proxy.change.records import Change, ChangeSummary
from proxy.change.tree_builder import TreeBuilder, replace_entries
from proxy.change.tree_diff import Difference, Similar, differences, similar_by_lines, steps_of
from proxy.change.trees import Dir, Leaf, SkipReason, Tree, entries_in, entry_at
from proxy.checkpoints import capture
from proxy.checkpoints.databases import RootDatabases
from proxy.checkpoints.moved_repositories import moved_repositories, new_git_dirs
from proxy.checkpoints.replay import Replay, changes_touching_root
from proxy.checkpoints.restore.git_history import GitRestore
from proxy.checkpoints.restore.ignored_paths import SavedIgnoredPaths, Sides, removed_by
from proxy.checkpoints.snapshot import Snapshot, take_snapshot
from proxy.disk.files import nearest_folder
from proxy.disk.ignore.rules import LiveExclusions
from proxy.disk.watch.file_events import EDITORS_TEMP
from proxy.plan.summary import with_summary
from proxy.queue.dependencies import Footprint
from proxy.queue.state import Gate
from proxy.util.paths import overlap

AGENT = "outside"
UNWATCHED = "It changed while nothing watched."
RENEWAL_SECONDS = 6 * 3600  # Renew a baseline this often, because a day-old one may be pruned.
_MOST_NAMES = 3


def start_watching(gate: Gate, root: str, *, again: bool = False) -> list[ChangeSummary]:
    """Take a checkpoint, and record what changed while nothing was watching the root.

    With `again`, the watcher has watched this root before, and takes no checkpoint if the latest
    one holds the same state.
    """
    if not capture.are_automatic(gate):
        return []
    with capture.automatic_checkpoint(gate, root, CheckpointReason.WATCH):
        return _scan_and_record(
            gate, root, _draft(reason=UNWATCHED), CheckpointReason.WATCH, always=not again
        )


def record_burst(gate: Gate, root: str) -> list[ChangeSummary]:
    """Record what has changed outside the gate since any process last scanned the root."""
    if not capture.are_automatic(gate):
        return []
    with capture.automatic_checkpoint(gate, root, CheckpointReason.WATCH):
        return _scan_and_record(gate, root, _draft())


def before_command(gate: Gate, root: str, task: int) -> int | None:
    """Take a checkpoint before a shell command, unless the latest one holds the same state.

    Return the store version that `after_command` needs, or None if checkpoints are off.
    """
    if not capture.are_automatic(gate):
        return None
    if task:
        capture.take_for_task(gate, root, task)
    with capture.automatic_checkpoint(gate, root, CheckpointReason.COMMAND):
        _scan_and_record(gate, root, _draft(reason=UNWATCHED), CheckpointReason.COMMAND)
    return gate.db.version()


def after_command(
    gate: Gate, root: str, since: int, command: str, task: int, agent: str
) -> list[ChangeSummary]:
    """Record what a shell command changed.

    Outside changes that a watcher recorded while the command ran are attributed to the command too.
    """
    named = replace(_draft(), command=command, task=task, agent=agent)
    with capture.automatic_checkpoint(gate, root, CheckpointReason.COMMAND):
        found = _scan_and_record(gate, root, named)
    with gate.db.transaction(durable=False):
        watched = [
            gate.changes.put(replace(change, command=command, task=task, agent=agent))
            for change in changes_touching_root(gate, root, gate.apply_log.found_since(since))
            if not change.command
        ]
    return [*watched, *found]


def _draft(reason: str = "") -> Change:
    return Change(
        agent=AGENT,
        tool=AGENT,
        kind=Kind.OUTSIDE,
        state="applied",
        created=time.time(),
        reason=reason,
        plan=Plan(()),
    )


def _scan_and_record(
    gate: Gate,
    root: str,
    draft: Change,
    occasion: CheckpointReason | None = None,
    *,
    always: bool = False,
) -> list[ChangeSummary]:
    """Scan the root, record its outside changes, and make the scanned state the new baseline.

    With an `occasion`, also take a checkpoint if the state has changed or `always` is set.
    """
    while True:
        with take_snapshot(
            gate, root, settled=True, renew_large=occasion == CheckpointReason.WATCH
        ) as now:
            baseline = gate.checkpoints.baseline(root)
            latest = gate.checkpoints.latest(root)
            due = (
                occasion and now.tree.top and (always or not _have_same_content(latest, now.state))
            )
            if not due and baseline and _is_baseline_current(gate, baseline, now.state):
                return []
            changes = list(_changes_since(gate, baseline, now, draft)) if baseline else []
            with gate.db.transaction():
                if _was_recorded_by_another_scan(gate, now.state):
                    continue
                found: list[ChangeSummary] = [gate.changes.put(change) for change in changes]
                for entry in found:
                    gate.apply_log.record(entry.id, root)
                gate.checkpoints.set_baseline(now.state)
                if occasion and due:
                    capture.store_checkpoint(gate, now, occasion)
                else:
                    now.store(gate)
            return found


def _have_same_content(one: Checkpoint | None, other: Checkpoint) -> bool:
    return one is not None and one.content == other.content


def _is_baseline_current(gate: Gate, baseline: Checkpoint, now: Checkpoint) -> bool:
    """Return True if the baseline is recent, and nothing has changed in the root since."""
    fresh = now.created < baseline.created + RENEWAL_SECONDS
    return (
        fresh
        and _have_same_content(baseline, now)
        and not gate.apply_log.since(baseline.version, now.root)
    )


def _was_recorded_by_another_scan(gate: Gate, state: Checkpoint) -> bool:
    """Return True if another scan has recorded changes in this root since `state` was scanned.

    A root that contains this root, or lies inside it, has its own lock and may be scanned at the
    same time.
    """
    entries = map(gate.changes.entry, gate.apply_log.found_since(state.version))
    return any(overlap(entry.paths, [state.root]) for entry in entries)


def _changes_since(
    gate: Gate, baseline: Checkpoint, now: Snapshot, draft: Change
) -> Iterator[Change]:
    """Yield the changes made outside the gate since the baseline.

    There is only one, unless the gate changed a path between two outside changes to that path.
    """
    root = baseline.root

    def source(path: str, digest: str) -> str:
        return gate.blobs.path(digest)

    replay = Replay(root, gate.checkpoints.archive(root).tree(baseline), now.tree)
    changes = list(changes_touching_root(gate, root, gate.apply_log.since(baseline.version, root)))
    rounds = [[d for d in replay.apply(change) if _is_saved(gate, d)] for change in changes]
    extras = None
    if baseline.extras and baseline.extras != now.state.extras:
        extras = gate.checkpoints.archive(root).extras(baseline)
    moved = moved_repositories(root, replay.top, now.tree.top, extras)
    trees: Sides = moved.before, now.tree.top
    if moved.extras:
        trees = _with_deleted_extras(gate, root, moved.extras, trees, changes)
    # A new `.git` is compared with nothing, or its config would look moved from a deleted one.
    created = new_git_dirs(*trees)
    rest = replace_entries(trees[1], dict.fromkeys(each.path for each in created))
    rounds.append(
        [*moved.moves, *differences(trees[0], rest, similar=_similarity_test(gate)), *created]
    )
    databases, is_relevant = RootDatabases(root, source), _relevance_filter(draft, now.tree)
    for found in _join_rounds(rounds):
        if found := databases.relevant_differences(found, trees, is_relevant):
            plan = Plan.of(steps_of(found, root, source, source), "utf-8")
            kept = [f"An undo leaves the new {d.path} in place." for d in created if d in found]
            reason = " ".join(
                filter(None, (draft.reason, _describe_unsaved(found), *kept[:_MOST_NAMES]))
            )
            change = replace(draft, decided=time.time(), reason=reason)
            # An undo needs the change's root to exist, and this root may itself have been created
            # or deleted.
            shown_from = root if root not in plan.paths else nearest_folder(os.path.dirname(root))
            yield with_summary(change, plan, (shown_from,))


def _with_deleted_extras(
    gate: Gate, root: str, extras: Dir | Leaf, trees: Sides, gated: list[Change]
) -> Sides:
    """Return the trees before and after, with the deleted ignored paths and git dirs added.

    No other change to those paths is recorded, so an undo can only bring them back.
    """
    ignored = SavedIgnoredPaths(root, removed_on_purpose=removed_by(gated, root), only_missing=True)
    before, after = ignored.fill(*trees, extras)
    history = GitRestore(root, before, gate.blobs)
    history.add_all(extras, after, lambda path: not entry_at(after, path))
    gate.blobs.save(map(File.of, history.content.made.values()))
    with_history = TreeBuilder(before, like=extras)
    for path, entry in history.additions.items():
        with_history.put(path, entry)
    return with_history.top, after


def _join_rounds(rounds: list[list[Difference]]) -> Iterator[list[Difference]]:
    """Join each round to the rounds before it, unless it overlaps one of their paths."""
    joined: list[Difference] = []
    footprint = Footprint()
    for found in rounds:
        ends = [f"/{end}" for d in found for end in (d.path, d.source or d.path)]
        if footprint.overlaps(ends):
            yield joined
            joined, footprint = [], Footprint()
        joined += found
        footprint.add(ends)
    yield joined


def _is_saved(gate: Gate, found: Difference) -> bool:
    """Return True if the new content is still saved.

    What a change replaced may have been pruned.
    """
    leaves = (entry for _, entry in entries_in(found.now) if isinstance(entry, Leaf))
    return all(gate.blobs.renew(leaf.content.hex()) for leaf in leaves if leaf.is_file)


def _relevance_filter(draft: Change, now: Tree) -> Callable[[Difference], bool]:
    """Return a test for whether a difference is worth recording.

    A growing log file is not, and would only get in the way of an undo. An ignored file counts if
    it is deleted, if its path would be marked, or if an agent's shell command changed it.
    """
    ignores = cache(lambda: LiveExclusions(now.rules.top, now.rules, whole=False))

    def is_noise(d: Difference) -> bool:
        if d.source or isinstance(d.was, Dir) or isinstance(d.now, Dir):
            return False
        if EDITORS_TEMP.fullmatch(os.path.basename(d.path)):
            return True
        if not d.now or detect.path_marks([f"/{d.path}"]):
            return False
        return ignores().matches(d.path, False) and not ignores().is_tracked(d.path)

    return lambda difference: bool(draft.command) or not is_noise(difference)


def _describe_unsaved(found: list[Difference]) -> str:
    """Return a sentence that names the paths which an undo cannot bring back, or ""."""
    gaps = [
        f"git's history in {os.path.dirname(path)}" if entry.skip_reason == SkipReason.GIT else path
        for d in found
        if not d.source
        for path, entry in entries_in(d.was, d.path)
        if entry.skip_reason
    ]
    names = ", ".join(sorted(gaps)[:_MOST_NAMES])
    if len(gaps) > _MOST_NAMES:
        names += f" and {len(gaps) - _MOST_NAMES:,} more"
    return f"An undo cannot bring back what was not saved: {names}." if gaps else ""


def _similarity_test(gate: Gate) -> Similar:
    def read(digest: bytes) -> bytes:
        with suppress(OSError), open(gate.blobs.path(digest.hex()), "rb") as blob:
            return blob.read()
        return b""

    return similar_by_lines(read)
