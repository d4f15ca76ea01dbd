"""Print a run's summary on standard error: its files, the next step, and then the rest."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import click

from console.text import delivery, describe
from console.text.generated_files import is_generated
from console.text.warnings import warn
from proxy.change.records import ChangeSummary
from proxy.run import summary
from proxy.run.finish import RunResult
from proxy.util.paths import tree_order
from proxy.util.units import count

if TYPE_CHECKING:
    from proxy.background.send_back import Delivery

_MOST_LISTED = 10
_LONGEST_ALIGNED = 48  # A longer path does not push the other rows' totals to the right.
_COLOURS = {"new": "green", "changed": "blue", "moved": "magenta", "deleted": "red"}


def report(result: RunResult) -> None:
    warn(summary.totals(result))
    if result.waiting:
        for line in (*_file_lines(result.waiting), _next_step(result)):
            click.echo(f"  {line}", err=True)
    is_land_named = bool(result.waiting and result.record.head)
    for line in summary.notes(result, advise_landing=not is_land_named):
        warn(line)


def report_comments(task: int, waiting: int, way: "Delivery | None") -> None:
    """Say what has become of the `waiting` comments that the agent did not get during its run."""
    if way and way.way == "resume":
        warn(f"{delivery.outcome(way, task, waiting)} that it had not read, in the background.")
    elif waiting:
        cause = f"{count(waiting, 'comment')} did not reach the agent. {way.cause if way else ''}"
        warn(delivery.nobody_advice(cause.rstrip(), task))


def _file_lines(waiting: Sequence[ChangeSummary]) -> Iterator[str]:
    """List each file once, with the marked ones first and the generated ones last."""
    by_subject: dict[str, list[ChangeSummary]] = {}
    for entry in waiting:
        by_subject.setdefault(describe.subject(entry), []).append(entry)

    def order(subject: str) -> tuple[bool, bool, str]:
        entry = (entries := by_subject[subject])[0]
        path = entry.paths[-1] if entry.paths else ""
        return not any(map(_mark, entries)), is_generated(path, entry.root), tree_order(path)

    listed = sorted(by_subject, key=order)[:_MOST_LISTED]
    width = min(max(map(len, listed)), _LONGEST_ALIGNED)
    for subject in listed:
        effect = _effect(entries := by_subject[subject])
        label = click.style(f"{effect:<7}", fg=_COLOURS[effect])
        size = count(len(entries), "change") if entries[1:] else describe.totals(entries[0])
        mark = next(filter(None, map(_mark, entries)), "")
        shown_mark = click.style(f"  {mark}", fg="yellow") if mark else ""
        yield f"{label}  {subject.ljust(width)}  {size}{shown_mark}".rstrip()
    if len(by_subject) > len(listed):
        yield f"and {len(by_subject) - len(listed):,} more"


def _effect(entries: Sequence[ChangeSummary]) -> str:
    """Say what the changes to one file, oldest first, do to that file together."""
    if entries[-1].has_source_and_target:
        return "moved"
    if entries[-1].removal:
        return "deleted"
    return "new" if entries[0].creation else "changed"


def _mark(entry: ChangeSummary) -> str:
    if entry.conflict:
        return "conflict"
    cautions = describe.cautions(entry)
    # To keep the row short, the clause that explains a warning is left to the review.
    return f"! {cautions[0].partition(', which ')[0]}" if cautions else ""


def _next_step(result: RunResult) -> str:
    task, is_repository = result.record.task, bool(result.record.head)
    take = f"land --task {task}` commits" if is_repository else f"approve --task {task}` applies"
    return f"{click.style('Next:', bold=True)} review with `writegate`. Then `writegate {take} it."
