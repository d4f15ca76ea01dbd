"""Write the summary that the user sees when a run has ended."""

import os
from collections.abc import Iterable, Iterator

from proxy.run.finish import RunResult
from proxy.util.paths import relative
from proxy.util.units import count

_MOST_NAMED, _MOST_STRAYS = 20, 5


def notes(result: RunResult) -> Iterator[str]:
    """Yield a message for each thing that the run did and that the review will not show."""
    record, unreviewed = result.record, result.unreviewed
    yield from result.remarks
    if unreviewed.folders:
        names = _list_folders(
            relative(path, record.root) + "/" for path in sorted(unreviewed.folders)
        )
        ignored = any(os.path.basename(path) != ".git" for path in unreviewed.folders)
        fate = " What the command did in ignored folders is dropped." if ignored else ""
        yield f"Changed in the copy, and not part of the review: {names}.{fate}"
    if unreviewed.strays:
        names = _list_first(unreviewed.strays, _MOST_STRAYS)
        yield f"Changed outside the project, and dropped: {names}. Use --write to allow a path."
    for causes, wording in (
        (unreviewed.unqueued, "{} was not queued: {}."),
        (unreviewed.not_removed, "{} is gone from the copy, and stays in the project: {}."),
    ):
        for path, cause in sorted(causes.items())[:_MOST_NAMED]:
            yield wording.format(relative(path, record.root) or path, cause.rstrip("."))
        if len(causes) > _MOST_NAMED:
            yield f"The same goes for {len(causes) - _MOST_NAMED:,} more."
    if record.unqueued:
        yield f"What was not queued is kept for {_days(result)} in {result.place}."
    yield from _git_notes(result)


def _git_notes(result: RunResult) -> Iterator[str]:
    task, root = result.record.task, result.record.root
    for work_tree, refs in result.unreviewed.refs.items():
        if work_tree != root:
            place = os.path.join(result.place, name := relative(work_tree, root), ".git")
            yield f"The command's commits in {name} are kept for {_days(result)} in {place}."
            continue
        if refs != ["refs/stash"]:
            yield (
                f"The command made commits, which are kept for {_days(result)}. "
                f"To approve and commit its work: writegate land --task {task}"
            )
        if "refs/stash" in refs:
            yield (
                f"The command left a stash, which is kept for {_days(result)}. "
                f"To bring it back: writegate run --resume {task} -- git stash pop"
            )


def totals(result: RunResult) -> str:
    """Return the line that counts the run's changes by what happened to them."""
    waiting, parts = result.waiting, []
    if waiting:
        verb = "waits" if len(waiting) == 1 else "wait"
        parts.append(f"{count(len(waiting), 'change')} {verb} for review{_amounts(*result.totals)}")
    for number, what in (
        (sum(bool(entry.warnings) for entry in waiting), "marked"),
        (sum(entry.conflict for entry in waiting), "in conflict"),
        (result.allowed, "applied by your rules and grants"),
        (result.denied, "rejected by your rules"),
        (len(result.unreviewed.unqueued), "not queued"),
    ):
        if number:
            parts.append(f"{number:,} {what}")
    advice = " Review with `writegate`." if waiting else ""
    return f"Task {result.record.task}: {', '.join(parts) or 'nothing to review'}.{advice}"


def _amounts(added: int, removed: int, files: int) -> str:
    parts = []
    if added or removed:
        parts.append(f"+{added:,} −{removed:,}")
    if files:
        parts.append(f"{count(files, 'file')} in removed folders")
    return f" ({', and '.join(parts)})" if parts else ""


def _list_folders(names: Iterable[str]) -> str:
    """Join folder names for a message. Three or more with the same name are shown as a count."""
    by_name: dict[str, list[str]] = {}
    for name in names:
        by_name.setdefault(name.split("/")[-2], []).append(name)
    shown = [
        ", ".join(paths) if len(paths) < 3 else f"{name}/ in {len(paths):,} places"
        for name, paths in by_name.items()
    ]
    return _list_first(shown, _MOST_NAMED)


def _list_first(names: list[str], most: int) -> str:
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def _days(result: RunResult) -> str:
    unit = "day" if result.keep_days == 1 else "days"
    return f"{result.keep_days:g} {unit}"
