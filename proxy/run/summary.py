"""What a person is told of a run that has ended."""

import os
from collections.abc import Iterable, Iterator

from proxy.run.finish import RunResult
from proxy.util.paths import relative
from proxy.util.units import count

_MOST_NAMED, _MOST_STRAYS = 20, 5


def notes(ending: RunResult) -> Iterator[str]:
    """All that the review will not show."""
    record, remains = ending.record, ending.remains
    yield from ending.remarks
    if remains.folders:
        names = _listed(relative(path, record.root) + "/" for path in sorted(remains.folders))
        ignored = any(os.path.basename(path) != ".git" for path in remains.folders)
        fate = " What it did in ignored folders is dropped." * ignored
        yield f"Changed in the copy, and not part of the review: {names}.{fate}"
    if remains.strays:
        names = _some(remains.strays, _MOST_STRAYS)
        yield f"Changed outside the project, and dropped: {names}. --write opens a place."
    for causes, wording in (
        (remains.unqueued, "{} was not queued: {}."),
        (remains.not_removed, "{} is gone from the copy, and stays in the project: {}."),
    ):
        for path, cause in sorted(causes.items())[:_MOST_NAMED]:
            yield wording.format(relative(path, record.root) or path, cause.rstrip("."))
        if len(causes) > _MOST_NAMED:
            yield f"The same goes for {len(causes) - _MOST_NAMED:,} more."
    if record.unqueued:
        yield f"What was not queued is kept for {_days(ending)} in {ending.place}."
    yield from _about_git(ending)


def _about_git(ending: RunResult) -> Iterator[str]:
    task, root = ending.record.task, ending.record.root
    for work_tree, refs in ending.remains.refs.items():
        if work_tree != root:
            place = os.path.join(ending.place, name := relative(work_tree, root), ".git")
            yield f"Its commits in {name} are kept for {_days(ending)} in {place}."
            continue
        if refs != ["refs/stash"]:
            yield (
                f"It made commits, which are kept for {_days(ending)}. "
                f"To take them: writegate branch --task {task} NAME"
            )
        if "refs/stash" in refs:
            yield (
                f"It left a stash, which is kept for {_days(ending)}. "
                f"To bring it back: writegate run --resume {task} -- git stash pop"
            )


def totals(ending: RunResult) -> str:
    waiting, parts = ending.waiting, []
    if waiting:
        verb = "waits" if len(waiting) == 1 else "wait"
        parts.append(f"{count(len(waiting), 'change')} {verb} for review{_amounts(*ending.totals)}")
    for number, what in (
        (sum(bool(entry.warnings) for entry in waiting), "marked"),
        (sum(entry.conflict for entry in waiting), "in conflict"),
        (ending.allowed, "applied by your rules and grants"),
        (ending.denied, "rejected by your rules"),
        (len(ending.remains.unqueued), "not queued"),
    ):
        parts += [f"{number:,} {what}"] * bool(number)
    advice = " Review with `writegate`." * bool(waiting)
    return f"Task {ending.record.task}: {', '.join(parts) or 'nothing to review'}.{advice}"


def _amounts(added: int, removed: int, files: int) -> str:
    lines = [f"+{added:,} −{removed:,}"] * bool(added or removed)
    amounts = ", and ".join(lines + [f"{count(files, 'file')} in removed folders"] * bool(files))
    return f" ({amounts})" * bool(amounts)


def _listed(names: Iterable[str]) -> str:
    """Folders of one name, such as `__pycache__`, count as one."""
    alike: dict[str, list[str]] = {}
    for name in names:
        alike.setdefault(name.split("/")[-2], []).append(name)
    shown = [
        ", ".join(paths) if len(paths) < 3 else f"{name}/ in {len(paths):,} places"
        for name, paths in alike.items()
    ]
    return _some(shown, _MOST_NAMED)


def _some(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def _days(ending: RunResult) -> str:
    return f"{ending.keep_days:g} day{'s' * (ending.keep_days != 1)}"
