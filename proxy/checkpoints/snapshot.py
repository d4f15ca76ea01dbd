"""A root as it is now, with no change of the gate's half in it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from proxy.change.checkpoints import Checkpoint
from proxy.change.databases import files_of, main_file
from proxy.change.records import Agent
from proxy.change.tree_builder import replace_entries
from proxy.change.trees import Dir, IgnoreRules, SkipReason, Tree
from proxy.checkpoints.extras import saved_extras
from proxy.disk.scan.extras import missed_extras
from proxy.disk.scan.project_tree import Coverage, Keep, scan, survey
from proxy.queue.coverage import coverage
from proxy.queue.state import Gate
from proxy.store.saved_trees import Unsaved
from proxy.util.errors import Refusal
from proxy.util.paths import overlap, relative, within
from proxy.util.units import GB

# Gaps that nobody asked for, unlike what git ignores or a rule denies.
MISSED = (
    SkipReason.UNREADABLE,
    SkipReason.TOO_LARGE,
    SkipReason.TOO_DEEP,
    SkipReason.CHANGING,
    SkipReason.SPECIAL,
)
LARGEST_ROOT = 2 * GB  # or `keep_size`, if that is more


@dataclass(frozen=True)
class ScanResult:
    """One scan, and where it stands among the gate's changes."""

    tree: Tree
    version: int
    unsettled: tuple[str, ...]  # what another program is writing for the gate


@dataclass(frozen=True)
class Snapshot:
    """A root's state whose content is saved. It can be stored while the root's lock is held."""

    state: Checkpoint
    tree: Tree
    missed: dict[str, SkipReason]  # the paths that it should have covered, but could not
    unsaved: Unsaved

    def store(self, gate: Gate) -> None:
        """In the transaction that stores what refers to it."""
        gate.checkpoints.archive(self.state.root).listings.add(self.unsaved)


def checkpoint_coverage(gate: Gate, root: str, rules: IgnoreRules | None = None) -> Coverage:
    """Return what a checkpoint of `root` takes in."""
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
    """The gate's lock is taken only to look again at what the gate changed during the scan."""
    version = gate.db.version()
    tree = scan(root, previous, coverage, keep=keep)
    unsettled = _being_written(gate, root)
    applying = [path for attempt in gate.journal.attempts() for path in attempt.change.paths]
    if overlap(applying + _landed_paths(gate, version), [root]):
        with gate.exclusive():
            touched = inside(root, applying + _landed_paths(gate, version))
            version, unsettled = gate.db.version(), _being_written(gate, root)
            tree = scan(root, tree, coverage, keep=keep, touched=touched)
    return ScanResult(tree, version, unsettled)


@contextmanager
def present(
    gate: Gate, root: str, *, settled: bool = False, renew_large: bool = True
) -> Iterator[Snapshot]:
    """With `settled`, a path that cannot be judged yet stays as the baseline has it.

    Without `renew_large`, large ignored files that keep changing are not saved again.
    """
    archive, coverage = gate.checkpoints.archive(root), checkpoint_coverage(gate, root)
    with archive.lock.held():
        cached = archive.cache.load()
        if not cached:
            survey(root, coverage)  # past the limits, nothing is copied first
        for previous in (cached, None):  # content that the cache knows of may have been pruned
            started = time.time()
            with archive.intake() as intake:
                seen = scan_root(gate, root, previous, coverage, intake.keep)
                gaps = seen.tree.left_out()
                tree = _settled(gate, root, seen, gaps) if settled else seen.tree
                unsaved, rules = archive.listings.plan(tree.top, tree.rules)
                if intake.finish(unsaved.contents):
                    break
        else:
            raise Refusal(f"Saved content of {root} was removed while more was being saved.")
        if not cached or seen.tree != cached:
            archive.cache.save(seen.tree)
        state = Checkpoint(root=root, created=started, version=seen.version, rules=rules.hex())
        missed = {path: why for path, why in gaps.items() if why in MISSED}
        if top := tree.top:
            extras = saved_extras(
                gate, root, seen.tree, gaps, coverage, unsaved, renew_large=renew_large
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


def inside(root: str, paths: list[str]) -> list[str]:
    """Those that overlap a root, as its tree names them."""
    return [relative(p, root) if within(p, root) else "" for p in paths if overlap([p], [root])]


def _settled(gate: Gate, root: str, seen: ScanResult, gaps: dict[str, SkipReason]) -> Tree:
    passing = [
        path for path, why in gaps.items() if why in (SkipReason.CHANGING, SkipReason.UNREADABLE)
    ]
    changing = (path for path in passing if gaps[path] == SkipReason.CHANGING)
    # A database's files wait together, including those that are missing just now.
    together = [file for path in changing for file in files_of(main_file(path))]
    waiting = [*passing, *together, *seen.unsettled]
    if not (waiting and (baseline := gate.checkpoints.baseline(root))):
        return seen.tree
    before = gate.checkpoints.archive(root).tree(baseline)
    kept = {path: before.at(path) for path in waiting}
    top = replace_entries(seen.tree.top, kept)
    return replace(seen.tree, top=top if isinstance(top, Dir) else None)


def _landed_paths(gate: Gate, version: int) -> list[str]:
    numbers = gate.landings.since(version)
    return [path for number in numbers for path in gate.changes.entry(number).paths]


def _being_written(gate: Gate, root: str) -> tuple[str, ...]:
    running = (gate.changes.get(entry.id) for entry in gate.changes.entries(["running"]))
    paths = [path for c in running for path in (*c.paths, *(s.path for s in c.plan.steps))]
    return tuple(inside(root, paths))
