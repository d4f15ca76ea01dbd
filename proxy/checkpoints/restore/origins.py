"""Find what caused each difference since a checkpoint: the gate, a shell command, or neither.

A difference with no known cause may be the user's own work.
"""

from dataclasses import dataclass, replace

from proxy.change.kinds import Kind
from proxy.change.plans import paths_touched_by
from proxy.change.tree_diff import Difference, differing
from proxy.change.trees import Dir, absolute, entries_in
from proxy.checkpoints.replay import Replay
from proxy.checkpoints.restore.compare import Comparison
from proxy.disk.files import DISK
from proxy.system import file_status
from proxy.util.paths import ancestors


@dataclass(frozen=True)
class Origin:
    """The known causes of the difference at one path."""

    path: str
    changes: tuple[int, ...]  # These changes to the path came through the gate.
    commands: tuple[str, ...]  # These shell commands of agents changed the path.
    unexplained: bool  # If True, the path also changed in some other way.
    time: float  # This is when the path last changed, or its folder if the path is gone.

    @property
    def gated(self) -> bool:
        return not (self.unexplained or self.commands)


def origins(comparison: Comparison) -> list[Origin]:
    """Return the origin of each file, link or empty folder that differs."""
    root = comparison.root
    with_ignored = comparison.all_saved if isinstance(comparison.all_saved, Dir) else None
    replay = Replay(root, replace(comparison.saved, top=with_ignored), comparison.found)
    changes: dict[str, dict[int, None]] = {}
    commands: dict[str, dict[str, None]] = {}
    unexplained: list[Difference] = []
    for change in comparison.changes:
        if change.kind != Kind.OUTSIDE or change.command:
            unexplained += replay.apply(change)
            for path in (path for step in change.plan.steps for path in paths_touched_by(step)):
                if change.command:
                    commands.setdefault(path, {})[change.command] = None
                else:
                    changes.setdefault(path, {})[change.id] = None
    # The scan has only gaps for ignored paths, so the comparison says what they hold now.
    ignored = (d for d in differing(replay.top, comparison.now) if _is_ignored(comparison, d.path))
    outside = {
        absolute(root, name) for name in _differing_paths([*unexplained, *replay.rest(), *ignored])
    }
    return [
        Origin(
            path,
            tuple(changes.get(path, ())),
            tuple(commands.get(path, ())),
            not comparison.is_sandboxed
            and (path in outside or not (path in changes or path in commands)),
            _last_changed(path),
        )
        for path in sorted(absolute(root, name) for name in _differing_paths(comparison.since))
    ]


def _is_ignored(comparison: Comparison, path: str) -> bool:
    entry = comparison.found.at(path) or comparison.saved.at(path)
    return bool(entry and entry.skip_reason)


def _differing_paths(found: list[Difference]) -> set[str]:
    return {
        path
        for d in found
        for top, side in ((d.source or d.path, d.was), (d.path, d.now))
        for path, entry in entries_in(side, top)
        if not entry.skip_reason and not (isinstance(entry, Dir) and entry.entries)
    }


def _last_changed(path: str) -> float:
    statuses = map(DISK.stat, (path, *ancestors(path)))
    nearest = next(filter(None, statuses))
    return file_status.change_time(nearest) / 1e9
