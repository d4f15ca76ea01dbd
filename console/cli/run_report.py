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
    """List the changes by path, with the marked ones first and the generated ones last."""

    def order(entry: ChangeSummary) -> tuple[bool, bool, str]:
        path = entry.paths[-1] if entry.paths else ""
        return not _mark(entry), is_generated(path, entry.root), tree_order(path)

    listed = sorted(waiting, key=order)[:_MOST_LISTED]
    width = min(max(len(describe.subject(entry)) for entry in listed), _LONGEST_ALIGNED)
    for entry in listed:
        effect = _effect(entry)
        label = click.style(f"{effect:<7}", fg=_COLOURS[effect])
        mark = _mark(entry) and click.style(f"  {_mark(entry)}", fg="yellow")
        subject = describe.subject(entry).ljust(width)
        yield f"{label}  {subject}  {describe.totals(entry)}{mark}".rstrip()
    if len(waiting) > len(listed):
        yield f"and {len(waiting) - len(listed):,} more"


def _effect(entry: ChangeSummary) -> str:
    if entry.has_source_and_target:
        return "moved"
    if entry.removal:
        return "deleted"
    return "new" if entry.creation else "changed"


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
