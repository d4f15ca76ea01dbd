"""How each change since a checkpoint came about. Some may be the person's own work."""

from dataclasses import dataclass, replace

from proxy.change.kinds import Kind
from proxy.change.plans import touched
from proxy.change.tree_diff import Difference, differing
from proxy.change.trees import Dir, absolute, entries_in
from proxy.checkpoints.replay import Replay
from proxy.checkpoints.restore.compare import Comparison
from proxy.disk.files import DISK
from proxy.system import file_status
from proxy.util.paths import ancestors


@dataclass(frozen=True)
class Origin:
    path: str
    changes: tuple[int, ...]  # those that came through the gate
    commands: tuple[str, ...]  # hooked agents' shell commands
    unexplained: bool  # by either of those
    time: float  # of its last change; for what is gone, of its folder's

    @property
    def gated(self) -> bool:
        return not (self.unexplained or self.commands)


def origins(comparison: Comparison) -> list[Origin]:
    """One for each file, link or folder that differs by itself."""
    root = comparison.root
    with_ignored = comparison.all_saved if isinstance(comparison.all_saved, Dir) else None
    replay = Replay(root, replace(comparison.saved, top=with_ignored), comparison.found)
    changes: dict[str, dict[int, None]] = {}
    commands: dict[str, dict[str, None]] = {}
    unexplained: list[Difference] = []
    for change in comparison.changes:
        if change.kind != Kind.OUTSIDE or change.command:
            unexplained += replay.apply(change)
            for path in (path for step in change.plan.steps for path in touched(step)):
                if change.command:
                    commands.setdefault(path, {})[change.command] = None
                else:
                    changes.setdefault(path, {})[change.id] = None
    # The scan has only gaps for ignored paths, so the comparison says what they hold now.
    ignored = (d for d in differing(replay.top, comparison.now) if _is_ignored(comparison, d.path))
    outside = {absolute(root, name) for name in _names([*unexplained, *replay.rest(), *ignored])}
    return [
        Origin(
            path,
            tuple(changes.get(path, ())),
            tuple(commands.get(path, ())),
            not comparison.is_sandboxed
            and (path in outside or not (path in changes or path in commands)),
            _last_changed(path),
        )
        for path in sorted(absolute(root, name) for name in _names(comparison.since))
    ]


def _is_ignored(comparison: Comparison, path: str) -> bool:
    entry = comparison.found.at(path) or comparison.saved.at(path)
    return bool(entry and entry.why)


def _names(found: list[Difference]) -> set[str]:
    return {
        path
        for d in found
        for top, side in ((d.source or d.path, d.was), (d.path, d.now))
        for path, entry in entries_in(side, top)
        if not entry.why and not (isinstance(entry, Dir) and entry.entries)
    }


def _last_changed(path: str) -> float:
    return (
        file_status.change_time(next(filter(None, map(DISK.stat, (path, *ancestors(path)))))) / 1e9
    )
