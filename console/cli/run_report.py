"""What a person is told around a run. All of it goes to standard error."""

import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from console.cli.common import warn
from proxy.paths import relative
from proxy.run.copy import Progress
from proxy.run.ending import Ending
from proxy.units import count

_PATIENCE = 0.7  # seconds
_MOST_NAMED = 20


def report(ending: Ending) -> None:
    for line in lines(ending):
        warn(line)


def lines(ending: Ending) -> Iterator[str]:
    record, remains = ending.record, ending.remains
    yield from ending.remarks
    if remains.folders:
        names = _listed(relative(path, record.root) + "/" for path in sorted(remains.folders))
        yield f"Changed in the copy, and not part of the review: {names}."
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
    yield _totals(ending)


def _about_git(ending: Ending) -> Iterator[str]:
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


def _totals(ending: Ending) -> str:
    waiting, parts = ending.waiting, []
    if waiting:
        added, removed = sum(e.added for e in waiting), sum(e.removed for e in waiting)
        verb = "waits" if len(waiting) == 1 else "wait"
        parts.append(f"{count(len(waiting), 'change')} {verb} for review (+{added:,} −{removed:,})")
    for number, what in (
        (sum(bool(entry.warnings) for entry in waiting), "marked"),
        (sum(entry.conflict for entry in waiting), "in conflict"),
        (ending.allowed, "applied by your rules and grants"),
        (ending.denied, "rejected by your rules"),
    ):
        parts += [f"{number:,} {what}"] * bool(number)
    advice = " Review with `writegate`." * bool(waiting)
    return f"Task {ending.record.task}: {', '.join(parts) or 'nothing to review'}.{advice}"


def _listed(names: Iterable[str]) -> str:
    """Folders of one name, such as `__pycache__`, count as one."""
    alike: dict[str, list[str]] = {}
    for name in names:
        alike.setdefault(name.split("/")[-2], []).append(name)
    shown = [
        ", ".join(paths) if len(paths) < 3 else f"{name}/ in {len(paths):,} places"
        for name, paths in alike.items()
    ]
    more = f" and {len(shown) - _MOST_NAMED:,} more" if len(shown) > _MOST_NAMED else ""
    return ", ".join(shown[:_MOST_NAMED]) + more


def _days(ending: Ending) -> str:
    return f"{ending.keep_days:g} day{'s' * (ending.keep_days != 1)}"


@contextmanager
def progress_bar(work: str) -> Iterator[Progress]:
    """Shown on a terminal once the work has taken a while, and wiped afterwards."""
    state, done = [0, 0], threading.Event()

    def advance(so_far: int, total: int) -> None:
        state[:] = so_far, total

    def draw() -> None:
        if done.wait(_PATIENCE):
            return
        from rich import console, progress

        columns = "writegate: {task.description}", progress.BarColumn(), "{task.fields[files]}"
        with (
            suppress(OSError),
            progress.Progress(
                *columns,
                console=console.Console(stderr=True),
                transient=True,
                auto_refresh=False,
                redirect_stdout=False,
            ) as bar,
        ):
            while True:
                so_far, total = state
                files = f"{so_far:,} of {total:,}" if total else f"{so_far:,}" * bool(so_far)
                for old in bar.task_ids:  # a total cannot be made unknown again
                    bar.remove_task(old)
                bar.add_task(work, completed=so_far, total=total or None, files=files)
                if done.wait(0.1):
                    return

    with ExitStack() as cleanup:
        if sys.stderr and sys.stderr.isatty():
            (thread := threading.Thread(target=draw, daemon=True)).start()
            cleanup.callback(thread.join)
            cleanup.callback(done.set)
        yield advance
