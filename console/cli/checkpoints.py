"""Define the commands for saved project states: `checkpoint`, `checkpoints`, `diff`, `restore`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from console.cli.common import json_option, open_gate, print_json_array
from console.cli.filters import task_option
from console.text.escape import visible
from console.text.warnings import warn
from proxy.util.errors import Refusal
from proxy.util.units import count

if TYPE_CHECKING:
    from proxy.history.restore import Restoration
    from proxy.queue.state import Gate

_MAX_LISTED_PATHS = 50


def _checkpoint_arguments(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the arguments that choose a checkpoint or a task, and the paths to compare."""
    arguments = click.argument("arguments", metavar="(CHECKPOINT | --task N) [PATH]...", nargs=-1)
    task = task_option("Compare with this task's start, leaving other tasks' work alone.")
    return arguments(task(command))


@click.command()
@click.argument("folder", metavar="[DIR]", default=".")
@click.option(
    "--message", "-m", default="", metavar="TEXT", help="A description of the checkpoint."
)
def checkpoint(folder: str, message: str) -> None:
    """Save a folder's state, and print the checkpoint's id.

    It covers git's history and ignored files too, but not generated folders such as node_modules.
    """
    from console.text import checkpoint_coverage
    from proxy.change.checkpoints import CheckpointReason
    from proxy.checkpoints import capture
    from proxy.checkpoints.snapshot import take_snapshot
    from proxy.disk.scan.project_tree import ProjectTooLarge
    from proxy.disk.scope import real_folder

    root, gate = real_folder(folder), open_gate()
    try:
        with take_snapshot(gate, root) as snapshot:
            saved = capture.store_checkpoint(
                gate, snapshot, CheckpointReason.ASKED, message=message
            )
    except ProjectTooLarge as error:
        advice = "Have git ignore its largest folders, or name a smaller folder."
        raise Refusal(f"No checkpoint was taken. {error} {advice}") from None
    for line in checkpoint_coverage.lines_by_skip_reason(snapshot.missed, "Not covered"):
        warn(line)
    click.echo(saved.id)


@click.command()
@json_option
def checkpoints(as_json: bool) -> None:
    """List the checkpoints, newest first."""
    from console.text import checkpoint_coverage, describe
    from proxy.checkpoints.capture import not_covered_message
    from proxy.frontend.checkpoints import list_checkpoints

    saved, failed = list_checkpoints(open_gate())
    for attempt in failed:
        warn(not_covered_message(attempt))
    if as_json:
        print_json_array(
            {"id": c.id, "root": c.root, "created": describe.timestamp(c.created)}
            | {"occasion": c.occasion, "message": c.message or None, "task": c.task or None}
            | {"files": c.files, "not_covered": c.missed}
            for c in saved
        )
        return
    for each in saved:
        cells = (
            describe.local_datetime(each.created),
            describe.short_path(each.root),
            checkpoint_coverage.describe_size(each),
        )
        click.echo(
            "  ".join([f"{each.id:>4}", *cells, checkpoint_coverage.describe_reason(each)]).rstrip()
        )
    if not saved:
        click.echo("No checkpoints.")


@click.command()
@_checkpoint_arguments
def diff(arguments: tuple[str, ...], task: int | None) -> None:
    """Show what has changed since a checkpoint.

    Piped, it is a patch that `git apply` takes.
    """
    from console.cli import printing
    from console.text import checkpoint_coverage
    from proxy.frontend import changes

    gate = open_gate()
    restoration = _load_restoration(gate, arguments, task)
    change = restoration.since()
    printing.print_patch(change)
    for remark in checkpoint_coverage.remarks(restoration):
        warn(remark)
    if task is not None and (waiting := changes.waiting(gate, changes.select(gate, task))):
        lead = "This is only what is on disk." if change.plan.steps else "Nothing is on disk yet."
        pending = f"Task {task} has {count(len(waiting), 'change')} waiting for you"
        warn(f"{lead} {pending}: writegate show --task {task}")
    elif not change.plan.steps:
        warn(checkpoint_coverage.unchanged_message(restoration))


@click.command()
@_checkpoint_arguments
@click.option("--dry-run", is_flag=True, help="Only show what it would do.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def restore(arguments: tuple[str, ...], task: int | None, dry_run: bool, yes: bool) -> None:
    """Put a project back as a checkpoint has it.

    Shows the diff, and asks. It is one change in the history, which `undo` takes back. Missing
    ignored files and missing parts of git's history come back. Other ignored files, and git's hooks
    and config, are changed only when a PATH names them.
    """
    from console.cli import printing
    from console.cli.confirm_config import refuse_on_abort
    from console.text import checkpoint_coverage, describe, provenance
    from proxy.gate import decisions

    gate = open_gate()
    restoration = _load_restoration(gate, arguments, task)
    change, saved = restoration.preview(), [c.checkpoint for c in restoration.comparisons]
    where = " and ".join(describe.short_path(each.root) for each in saved)
    files = restoration.without_history(change)
    printing.print_patch(files)
    if files.plan.steps:
        _print_origins(restoration, change.root)
    cautions = (f"This restore {caution}." for caution in describe.cautions(files))
    for line in (
        *checkpoint_coverage.remarks(restoration),
        *cautions,
        *checkpoint_coverage.own_work_warning(restoration, change.root),
    ):
        warn(line)
    if not change.plan.steps:
        click.echo(
            f"Nothing to restore in {where}. {checkpoint_coverage.unchanged_message(restoration)}",
            err=dry_run,
        )
    elif not dry_run:
        named_paths = arguments[1:] if task is None else arguments
        part = "these paths in " if named_paths else ""
        when = describe.local_datetime(saved[0].created)
        authors = provenance.authors(gate, restoration, *restoration.comparisons)
        undoing = f", undoing work {authors}" if authors else ""
        question = f"Put {part}{where} back to {restoration.name} ({when}){undoing}?"
        with refuse_on_abort():
            if not (yes or click.confirm(question, err=True)):
                raise Refusal("Nothing was changed.")
        applied = restoration.restore(decisions.user_label("command line"), change)
        paths = count(len(restoration.origins), "path")
        if files is change:
            what, undone = paths, "that"
        elif files.plan.steps:  # An undo does not take back git's history.
            what, undone = f"{paths} and git's history", "the paths"
        else:
            what, undone = "git's history", ""
        message = f"Restored {what} in {where} to {restoration.name}, as #{applied.id}."
        if undone and applied.undoable:
            message += f" `writegate undo {applied.id}` takes {undone} back."
        click.echo(message)


def _print_origins(restoration: "Restoration", root: str) -> None:
    """List the paths to restore, grouped by whether they changed through the gate.

    The list goes to standard error, so that piped output is only the patch.
    """
    from console.text import checkpoint_coverage, describe

    origins = restoration.origins
    for gated, heading in (
        (True, "Came through the gate"),
        (False, "Changed outside the gate, perhaps by you"),
    ):
        group = [o for o in origins if o.gated == gated]
        if group:
            click.echo(f"{heading}:", err=True)
        for origin in group[:_MAX_LISTED_PATHS]:
            path = describe.short_path(origin.path, root)
            click.echo(
                f"  {path}  {checkpoint_coverage.describe_origin(origin)}".rstrip(), err=True
            )
        if len(group) > _MAX_LISTED_PATHS:
            click.echo(f"  and {len(group) - _MAX_LISTED_PATHS:,} more", err=True)


def _load_restoration(gate: "Gate", arguments: Sequence[str], task: int | None) -> "Restoration":
    """Return the restore that the arguments ask for.

    Refuse a named path that was not saved, and any path whose saved content is lost, so that the
    user does not take the path for unchanged.
    """
    from console.text import checkpoint_coverage

    restoration = _restoration_from_arguments(gate, arguments, task)
    for comparison in restoration.comparisons:
        opening = f"Not saved in checkpoint {comparison.checkpoint.id}"
        for line in checkpoint_coverage.lines_by_skip_reason(comparison.named_gaps, opening):
            raise Refusal(line)
        if lost := comparison.files_without_content():
            raise Refusal(
                f"What was saved of {checkpoint_coverage.list_paths(lost)} is missing from the "
                "state folder. Other paths are not affected: name them."
            )
    return restoration


def _restoration_from_arguments(
    gate: "Gate", arguments: Sequence[str], task: int | None
) -> "Restoration":
    from proxy.history.restore import Restoration

    if task is not None:
        return Restoration.of_task(gate, task, arguments)
    if not arguments:
        raise click.UsageError("Name a checkpoint, or a task with --task.")
    number, *paths = arguments
    if not (number.isascii() and number.isdigit() and len(number) < 30):
        raise click.UsageError(
            f"{visible(number)!r} is not a checkpoint's number. See `writegate checkpoints`."
        )
    return Restoration.of_checkpoint(gate, int(number), paths)
