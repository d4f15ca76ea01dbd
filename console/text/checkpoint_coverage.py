"""What a checkpoint covers and what a restore would leave, the same in the console and printed."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from console.text import describe, git_history
from console.text.escape import visible
from proxy.change.checkpoints import Checkpoint, CheckpointReason
from proxy.change.trees import SkipReason, absolute
from proxy.checkpoints.capture import not_covered
from proxy.disk.scan import project_tree
from proxy.util.units import count, format_size

if TYPE_CHECKING:
    from proxy.checkpoints.restore.compare import Comparison
    from proxy.checkpoints.restore.origins import Origin
    from proxy.history.restore import Restoration

_NAMED = 5
_CAUSES = {
    SkipReason.IGNORED_FOLDER: "ignored folders",
    SkipReason.IGNORED_FILE: (
        f"ignored: over {format_size(project_tree.LARGEST_IGNORED)}, or in an ignored folder"
    ),
    SkipReason.GIT: "git's own, restored only with the whole .git",
    SkipReason.HIDDEN: "a rule denies reading, or Writegate's own",
    SkipReason.SPECIAL: "pipes, sockets or devices",
    SkipReason.UNREADABLE: "not readable",
    SkipReason.TOO_LARGE: f"over {format_size(project_tree.LARGEST_FILE)}",
    SkipReason.TOO_DEEP: f"over {project_tree.DEEPEST} folders deep",
    SkipReason.CHANGING: "changed each time it was read",
    SkipReason.GENERATED: "generated",
    SkipReason.OVER_BUDGET: "past the budget",
    SkipReason.NO_ROOM: "the state folder's disk was nearly full",
    SkipReason.NOT_RENEWED: (
        "large, ignored and changed; an earlier checkpoint has an older version"
    ),
}


def occasion(checkpoint: Checkpoint) -> str:
    return (
        visible(checkpoint.message)
        or {
            CheckpointReason.ASKED: "",
            CheckpointReason.TASK: f"before task {checkpoint.task}",
            CheckpointReason.WATCH: "when watching started",
            CheckpointReason.COMMAND: "before a shell command",
        }[checkpoint.occasion]
    )


def extent(checkpoint: Checkpoint) -> str:
    return count(checkpoint.files, "file") + f", {checkpoint.missed:,} not covered" * bool(
        checkpoint.missed
    )


def by_cause(gaps: Mapping[str, SkipReason], opening: str) -> Iterator[str]:
    grouped = defaultdict[SkipReason, list[str]](list)
    for path, why in gaps.items():
        grouped[why].append(path)
    return (f"{opening} ({_CAUSES[why]}): {some(paths)}" for why, paths in grouped.items())


def some(paths: Iterable[str]) -> str:
    names = sorted(paths)
    more = f" and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)
    return visible(", ".join(name or "." for name in names[:_NAMED])) + more


def remarks(restoration: "Restoration") -> Iterator[str]:
    """What is in neither the diff nor the restore."""
    yield from (visible(not_covered(failed)) for failed in restoration.failed)
    for comparison in restoration.comparisons:
        left = comparison.left
        yield from _about_git(comparison)
        if left.ignored:
            names = some(left.ignored)
            yield f"Ignored paths differ too, and are left unless you name them: {names}"
        if left.blocked:
            yield f"Gone, and cannot come back into a read-only folder: {some(left.blocked)}"
        yield from by_cause(left.unsaved_gone, "Gone, and was not saved")
        yield from by_cause(left.out_of_reach, "Left as it is now")
        if left.open_databases:
            yield f"A database is left while a program has it open: {some(left.open_databases)}"
        if left.split_databases:
            names = some(left.split_databases)
            yield f"A database is left, since its files can go back only together: {names}"
        if left.other_tasks:
            yield f"What task {', '.join(map(str, sorted(left.other_tasks)))} applied is left."
        if left.earlier:
            yield (
                f"Task {restoration.task} had applied changes before its checkpoint was taken. "
                f"They are left, and `writegate undo` takes them back: "
                f"{describe.numbers(left.earlier)}"
            )
        if left.not_the_tasks:
            yield (
                f"Task {restoration.task} ran in a sandbox, so what else has changed since "
                f"checkpoint {comparison.checkpoint.id} is not its work, and is left: "
                f"{some(left.not_the_tasks)}"
            )
        if left.pruned:
            yield f"Left, since what they did has been pruned: {describe.numbers(left.pruned)}"
        if left.entangled:
            who = "someone else" if comparison.is_sandboxed else "another task"
            yield f"Left whole, since {who} changed the same part: {some(left.entangled)}"


def history_remarks(comparison: "Comparison") -> Iterator[str]:
    for report in comparison.history.reports:
        cause = _CAUSES[report.unsaved] if report.unsaved else ""
        yield from git_history.remarks(report, comparison.root, cause)


def _about_git(comparison: "Comparison") -> Iterator[str]:
    yield from history_remarks(comparison)
    history, left = comparison.history, comparison.left
    for path in set(left.git_gone) - {report.path for report in history.reports}:
        gone = describe.short_path(absolute(comparison.root, path))
        yield (
            f"{gone} is gone, and git's history is not saved in this checkpoint. Its hooks and "
            "config are, and come back if you name them."
        )
    if names := some(set(left.git_settings) - history.additions.keys()):
        yield f"Git's hooks or config differ too, and are left unless you name them: {names}"


def unchanged(restoration: "Restoration") -> str:
    """Beside remarks, "nothing" would not be true."""
    return f"Nothing{' else' * any(remarks(restoration))} has changed since {restoration.name}."


def own_work(
    restoration: "Restoration", root: str, among: Container[str] | None = None
) -> Iterator[str]:
    """Warnings that a restore may take the person's own work with it."""
    meant = (path for path in restoration.late if among is None or path in among)
    if late := [describe.short_path(path, root) for path in meant]:
        yield (
            f"By the files' times, {count(len(late), 'path')} changed outside the gate after task "
            f"{restoration.task} was last active, so that may be your own work: {some(late)}"
        )


def route(origin: "Origin") -> str:
    """What there is to add to "through the gate" or "outside the gate"."""
    numbers = describe.numbers(origin.changes)
    routes = [f"by `{describe.first_line(command)[:60]}`" for command in origin.commands[-1:]]
    routes += [numbers if origin.gated else f"also through the gate: {numbers}"] * bool(numbers)
    return "; ".join(routes)
