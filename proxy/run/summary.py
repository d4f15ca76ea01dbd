"""Write the summary that the user sees when a run has ended."""

import math
import os
from collections.abc import Iterable, Iterator

from proxy.queue.dependencies import Footprint
from proxy.run.finish import RunResult
from proxy.util.paths import relative
from proxy.util.units import count
from proxy.workspace.outside_review import folded

_MOST_NAMED, _MOST_STRAYS = 20, 5


def notes(result: RunResult, *, advise_landing: bool = True) -> Iterator[str]:
    """Yield a message for each thing that the run did and that the review will not show.

    A caller that has named the command to land the task passes False for `advise_landing`.
    """
    record, unreviewed = result.record, result.unreviewed
    yield from result.remarks
    yield from _outside_notes(result)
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
    yield from _git_notes(result, advise_landing)


def _outside_notes(result: RunResult) -> Iterator[str]:
    record, unreviewed, outside = result.record, result.unreviewed, result.unreviewed.outside

    def as_folder(path: str) -> str:
        return relative(path, record.root) + "/"

    if outside.generated:
        names = _list_folders(map(as_folder, outside.generated))
        yield f"Generated, and kept until the task is finished: {names}."
    files = (file.path for file in outside.files)
    git_dirs = (os.path.join(top, ".git") for top in unreviewed.refs)  # These get their own notes.
    listed = Footprint([*outside.generated, *outside.included, *files, *git_dirs])
    if others := sorted(path for path in unreviewed.folders if not listed.overlaps([path])):
        names = _list_folders(map(as_folder, others))
        yield f"Changed in the copy, and not part of the review: {names}."
    if outside.files:
        paths = [
            relative(path, record.root)
            if files[0].path == path
            else f"{as_folder(path)} ({count(len(files), 'file')})"
            for path, files in folded(outside.files, record.root).items()
        ]
        yield (
            f"Not in the review, and kept for {_days(result)}: {_list_first(paths, _MOST_NAMED)}. "
            f"To add one: writegate include --task {record.task} PATH"
        )
    if unreviewed.strays:
        names = _list_first([*unreviewed.strays], _MOST_STRAYS)
        yield (
            f"Written outside the project, and kept for {_days(result)}: {names}. "
            f"To see where: writegate include --task {record.task}"
        )


def _git_notes(result: RunResult, advise_landing: bool) -> Iterator[str]:
    task, root = result.record.task, result.record.root
    for work_tree, refs in result.unreviewed.refs.items():
        if work_tree != root:
            place = os.path.join(result.place, name := relative(work_tree, root), ".git")
            yield (
                f"The command's commits in {name} are kept for {_days(result)} in {place}. "
                f"If it is a submodule, `writegate land --task {task}` takes them."
            )
            continue
        if refs != ["refs/stash"]:
            made = f"The command made commits, which are kept for {_days(result)}."
            advice = f"To approve and commit its work: writegate land --task {task}"
            yield f"{made} {advice}" if advise_landing else made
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
    return f"Task {result.record.task}: {', '.join(parts) or 'nothing to review'}."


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
    """Return the words that complete "kept for …"."""
    if math.isinf(result.keep_days):
        return "ever"
    unit = "day" if result.keep_days == 1 else "days"
    return f"{result.keep_days:g} {unit}"
