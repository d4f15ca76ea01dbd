"""Define `undo`, which takes an approval or a rejection back."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from console.cli.common import ChangeId, is_at_terminal, open_gate
from console.cli.filters import task_option
from console.text.escape import visible
from console.text.warnings import warn
from proxy.change.records import ChangeSummary
from proxy.util.errors import Refusal

if TYPE_CHECKING:
    from proxy.queue.state import Gate


@click.command()
@click.argument("numbers", metavar="[ID]...", nargs=-1, type=ChangeId())
@click.option("--dry-run", is_flag=True, help="Print the undo's diff, and change nothing.")
@click.option("--left-out", is_flag=True, help="Queue what was left out when ID was approved.")
@click.option("--to-review", is_flag=True, help="With --task: queue the undone work again.")
@task_option("Undo all that this task applied. If nothing was, put back what you rejected.")
def undo(
    numbers: tuple[int, ...], dry_run: bool, left_out: bool, to_review: bool, task: int | None
) -> None:
    """Take an approval or a rejection back.

    Applied changes are all undone, newest first, or none. Later work in the same files is kept.
    Where it cannot be, the undo is refused. Landed commits come off too, if they are still the
    branch's tip and were not pushed.

    A rejected change returns with all that the same rejection took, and waits for your approval.
    """
    from proxy.gate import decisions
    from proxy.history import undo_applied, undo_rejection

    if bool(numbers) == (task is not None):
        raise click.UsageError("Give either one or more IDs, or --task.")
    if left_out and len(numbers) != 1:
        raise click.UsageError("--left-out goes with exactly one ID.")
    if to_review and (task is None or dry_run):
        raise click.UsageError("--to-review goes with --task, and with no --dry-run.")
    gate, decider = open_gate(), decisions.user_label("command line")
    if task is not None and to_review:
        if applied := undo_applied.applied_by(gate, task, or_none=True):
            _undo_applied(gate, applied, decider, dry_run, task)
        _back_to_review(gate, task, decider)
        return
    chosen = numbers if task is None else _undoable_in(gate, task)
    if left_out:
        _put_back_left_out(gate, numbers[0], decider, dry_run)
    elif undo_rejection.are_rejections(gate, chosen):
        _put_back(gate, chosen, decider, dry_run)
    elif landed_task := _undo_applied(gate, chosen, decider, dry_run, task):
        _offer_review(gate, landed_task, decider)


def _undoable_in(gate: "Gate", task: int) -> Sequence[int]:
    """Return the task's applied changes, or its rejected changes if none can be undone.

    One undo never both removes applied work from the disk and returns rejected work to the queue.
    """
    from console.text import describe
    from proxy.frontend import changes
    from proxy.history import undo_applied, undo_rejection

    changes.select(gate, task)  # This refuses a task that does not exist.
    rejected = undo_rejection.rejected_in(gate, task)
    try:
        applied = undo_applied.applied_by(gate, task)
    except Refusal:
        if rejected:
            return rejected
        raise
    if rejected:
        names = describe.numbers(rejected)
        warn(f"What you rejected stays rejected, unless you name it to `writegate undo`: {names}")
    return applied


def _undo_applied(
    gate: "Gate", numbers: Sequence[int], decider: str, dry_run: bool, task: int | None
) -> int:
    """Undo the changes. If they had been landed, return their task, and otherwise 0."""
    from console.cli import printing
    from console.text import describe, landings
    from proxy.change.marks.concerns import Concern
    from proxy.frontend import changes
    from proxy.history import already_done, undo_applied
    from proxy.landing import undo as undo_landed

    try:
        preview = undo_applied.preview(gate, numbers)
    except undo_applied.FileInTheWay as refusal:
        if task is None:
            raise
        raise Refusal(
            f"{refusal} `writegate restore --task {task}` puts files back as they were before the "
            "task, whatever has happened since."
        ) from None
    commits = undo_landed.preview_commits(gate, preview)
    _print_authors([changes.summary(gate, number) for number in preview.covers])
    for mark in preview.warnings:
        if mark.concern in (Concern.ADOPTED, Concern.DATABASE_LEFT):
            warn(f"This undo {mark}.")
    if dry_run:
        for sentence in landings.commits_undone(commits, done=False):
            warn(sentence)
        printing.print_patch(preview)
        return 0
    relying = [each.id for each in already_done.relying_on(gate, preview)]
    change = undo_landed.undo(gate, numbers, decider, preview, commits)
    taken_back = ", ".join(f"#{number}" for number in change.covers)
    if change.is_marked(Concern.DATABASE_LEFT):
        taken_back += " except for the open database"
    click.echo(f"Undid {taken_back}, as #{change.id}: {describe.subject(change)}")
    for sentence in landings.commits_undone(commits, done=True):
        click.echo(visible(sentence))
    for entry in (changes.summary(gate, number) for number in relying):
        if entry.state == "pending":
            name = _describe_queued(entry)
            click.echo(f"Task {entry.task} made the same change, which waits again: {name}")
    return commits.task


def _offer_review(gate: "Gate", task: int, decider: str) -> None:
    if not is_at_terminal():
        click.echo(f"To put it back in review: writegate undo --task {task} --to-review")
    elif click.confirm(f"Put task {task} back in review?", default=False, err=True):
        _back_to_review(gate, task, decider)


def _back_to_review(gate: "Gate", task: int, decider: str) -> None:
    from proxy.history.back_to_review import back_to_review

    returned = back_to_review(gate, task, decider)
    click.echo(f"Task {task} is back in review:")
    for change in returned:
        click.echo(f"  {_describe_queued(change)}")


def _put_back(gate: "Gate", numbers: Sequence[int], decider: str, dry_run: bool) -> None:
    """Return rejected changes to the queue, and exit.

    A change that cannot return does not stop the others, but makes the exit status 1.
    """
    from console.cli import printing
    from proxy.history import undo_rejection

    act = undo_rejection.preview if dry_run else undo_rejection.put_back
    plan = act(gate, numbers, decider)
    _print_authors(plan.rejected)
    if dry_run:
        printing.print_patch(plan.as_one(gate))
    else:
        for change in plan.returning:
            click.echo(f"Put back {_describe_queued(change)}")
        for change in plan.replanned:
            if change.stale:
                click.echo(f"Planned again {_describe_queued(change)}")
    for number, cause in plan.staying.items():
        warn(f"Change {number} cannot be put back. {cause}")
    click.get_current_context().exit(1 if plan.staying else 0)


def _put_back_left_out(gate: "Gate", number: int, decider: str, dry_run: bool) -> None:
    """Queue the part of a change that a partial approval left out."""
    from console.cli import printing
    from proxy.frontend import changes
    from proxy.history import undo_rejection

    act = undo_rejection.preview_left_out if dry_run else undo_rejection.put_back_left_out
    change = act(gate, number, decider)
    _print_authors([changes.summary(gate, number)])
    if dry_run:
        printing.print_patch(change)
    else:
        click.echo(f"Put back what was left out of #{number}, as {_describe_queued(change)}")


def _describe_queued(change: ChangeSummary) -> str:
    """Return the change's name, with its revision if the change is stale."""
    from console.text import describe

    stale = f" (stale: its diff is new, at revision {change.revision})" if change.stale else ""
    return describe.name(change) + stale


def _print_authors(entries: Sequence[ChangeSummary]) -> None:
    """Print the changes' projects and agents on standard error, to keep a piped patch clean."""
    from console.text import provenance

    for line in provenance.of_changes(entries):
        click.echo(line, err=True)
