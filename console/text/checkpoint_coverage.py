"""Describe in words what a checkpoint covers, and which paths a restore leaves alone.

The console and the commands use the same wording.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from console.text import describe, git_history
from console.text.escape import visible
from proxy.change.checkpoints import Checkpoint, CheckpointReason
from proxy.change.trees import SkipReason, absolute
from proxy.checkpoints.capture import not_covered_message
from proxy.disk.scan import project_tree
from proxy.util.units import count, format_size

if TYPE_CHECKING:
    from proxy.checkpoints.restore.compare import Comparison
    from proxy.checkpoints.restore.origins import Origin
    from proxy.history.restore import Restoration

_MAX_NAMES = 5
_SKIP_REASONS = {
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


def describe_reason(checkpoint: Checkpoint) -> str:
    """Return the checkpoint's message, or else why it was taken automatically."""
    return (
        visible(checkpoint.message)
        or {
            CheckpointReason.ASKED: "",
            CheckpointReason.TASK: f"before task {checkpoint.task}",
            CheckpointReason.WATCH: "when watching started",
            CheckpointReason.COMMAND: "before a shell command",
        }[checkpoint.occasion]
    )


def describe_size(checkpoint: Checkpoint) -> str:
    """Return, in words, how many files the checkpoint saved and how many paths it missed."""
    files = count(checkpoint.files, "file")
    return f"{files}, {checkpoint.missed:,} not covered" if checkpoint.missed else files


def lines_by_skip_reason(gaps: Mapping[str, SkipReason], opening: str) -> Iterator[str]:
    """Return one line for each reason why paths were skipped. Each line starts with `opening`."""
    grouped = defaultdict[SkipReason, list[str]](list)
    for path, reason in gaps.items():
        grouped[reason].append(path)
    return (
        f"{opening} ({_SKIP_REASONS[reason]}): {list_paths(paths)}"
        for reason, paths in grouped.items()
    )


def list_paths(paths: Iterable[str]) -> str:
    """Return the first few paths in sorted order, and a count of the rest, as one line."""
    names = sorted(paths)
    more = f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
    return visible(", ".join(name or "." for name in names[:_MAX_NAMES])) + more


def remarks(restoration: "Restoration") -> Iterator[str]:
    """Yield lines about the differences that the diff does not show and the restore leaves."""
    yield from (visible(not_covered_message(failed)) for failed in restoration.failed)
    for comparison in restoration.comparisons:
        left = comparison.left
        yield from _git_remarks(comparison)
        if left.ignored:
            names = list_paths(left.ignored)
            yield f"Ignored paths differ too, and are left unless you name them: {names}"
        if left.blocked:
            yield f"Gone, and cannot come back into a read-only folder: {list_paths(left.blocked)}"
        yield from lines_by_skip_reason(left.unsaved_gone, "Gone, and was not saved")
        yield from lines_by_skip_reason(left.out_of_reach, "Left as it is now")
        if left.open_databases:
            names = list_paths(left.open_databases)
            yield f"A database is left while a program has it open: {names}"
        if left.split_databases:
            names = list_paths(left.split_databases)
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
                f"{list_paths(left.not_the_tasks)}"
            )
        if left.pruned:
            yield f"Left, since what they did has been pruned: {describe.numbers(left.pruned)}"
        if left.built_on_by_others:
            who = "someone else" if comparison.is_sandboxed else "another task"
            paths = list_paths(left.built_on_by_others)
            yield f"Left whole, since {who} changed the same part: {paths}"


def history_remarks(comparison: "Comparison") -> Iterator[str]:
    """Yield lines about what the restore adds to git's history, and what it cannot add."""
    for report in comparison.history.reports:
        cause = _SKIP_REASONS[report.unsaved] if report.unsaved else ""
        yield from git_history.remarks(report, comparison.root, cause)


def _git_remarks(comparison: "Comparison") -> Iterator[str]:
    yield from history_remarks(comparison)
    history, left = comparison.history, comparison.left
    for path in set(left.git_gone) - {report.path for report in history.reports}:
        gone = describe.short_path(absolute(comparison.root, path))
        yield (
            f"{gone} is gone, and git's history is not saved in this checkpoint. Its hooks and "
            "config are, and come back if you name them."
        )
    if names := list_paths(set(left.git_settings) - history.additions.keys()):
        yield f"Git's hooks or config differ too, and are left unless you name them: {names}"


def unchanged_message(restoration: "Restoration") -> str:
    """Return the message for an empty diff, which says "Nothing else" if there are remarks."""
    nothing = "Nothing else" if any(remarks(restoration)) else "Nothing"
    return f"{nothing} has changed since {restoration.name}."


def own_work_warning(
    restoration: "Restoration", root: str, among: Container[str] | None = None
) -> Iterator[str]:
    """Yield a warning if the restore may undo the user's own work.

    If `among` is given, only those paths are considered.
    """
    chosen = (path for path in restoration.changed_after_task if among is None or path in among)
    if late := [describe.short_path(path, root) for path in chosen]:
        yield (
            f"By the files' times, {count(len(late), 'path')} changed outside the gate after task "
            f"{restoration.task} was last active, so that may be your own work: {list_paths(late)}"
        )


def describe_origin(origin: "Origin") -> str:
    """Return the shell command and the changes that altered a path, as far as they are known.

    The text adds detail to the heading "through the gate" or "outside the gate".
    """
    numbers = describe.numbers(origin.changes)
    routes = [f"by `{describe.first_line(command)[:60]}`" for command in origin.commands[-1:]]
    if numbers:
        routes.append(numbers if origin.gated else f"also through the gate: {numbers}")
    return "; ".join(routes)
