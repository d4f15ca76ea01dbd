"""What has been decided: `log`, `undo` and `prune`."""

from dataclasses import replace
from itertools import islice
from typing import Any, get_args

import click

from console.cli.common import ChangeId, json_option, open_gate, print_json_array, warn
from console.cli.narrowing import root_option, selected, task_option
from proxy.change.records import Entry, State
from proxy.errors import Refusal
from proxy.units import count, format_size, parse_moment


def _moment(_: click.Context, __: click.Parameter, text: str | None) -> float:
    try:
        return 0 if text is None else parse_moment(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command()
@json_option
@click.option("--path", default="", help="Only at or under this path, or matching this glob.")
@click.option("--agent", default="", metavar="NAME", help="Only this agent's.")
@click.option("--state", type=click.Choice(get_args(State)), help="Only in this state.")
@click.option("--diff/--no-diff", "-p", default=None, help="With diffs.  [default: only in JSON]")
@click.option("--limit", "-n", type=click.IntRange(0), help="Only the newest N.")
@task_option()
@root_option
@click.option(
    "--since", metavar="WHEN", callback=_moment, help="Such as 2h, 3d, 14:30 or 2026-12-01."
)
@click.option("--outside", is_flag=True, help="What went around the gate, instead.")
def log(
    as_json: bool,
    path: str,
    agent: str,
    state: str | None,
    diff: bool | None,
    limit: int | None,
    task: int | None,
    root: str,
    since: float,
    outside: bool,
) -> None:
    """List every change, and who decided it.

    The newest comes first, each with when and why. With --json, it is the audit export.
    """
    from console.cli import printing
    from console.render import words
    from proxy.gate.history import Filter

    gate = open_gate()
    wanted = Filter(path, agent, state or "", selected(gate, task, root), since, outside)
    entries = islice(wanted.entries(gate), limit)
    connected = gate.agents.answered_for() if as_json else printing.not_missed(gate)

    def audited(entry: Entry) -> dict[str, Any]:
        record = printing.as_json(entry, connected)
        if diff is False:
            return record
        try:
            patch = b"".join(printing.exact_patch(gate.changes.get(entry.id), decode=True))
        except Refusal:  # pruned
            return record | {"diff": None}
        return record | {"diff": patch.decode(errors="backslashreplace")}

    if as_json:
        print_json_array(map(audited, entries))
        return
    entry = None
    for entry in entries:
        click.echo(f"{printing.line(entry, connected)}\n      {words.decision(entry)}")
        if entry.note:
            click.echo(f"      {words.first_line(entry.note)}")
        try:
            if diff:
                printing.print_patch(gate.changes.get(entry.id))
        except Refusal as refusal:
            warn(f"Change {entry.id}: {refusal}")
    if entry is None:
        click.echo("No changes.")
    if task and not outside and (around := len([*replace(wanted, outside=True).entries(gate)])):
        warn(f"Its shell commands made {count(around, 'change')}, which --outside lists.")


@click.command()
@click.argument("numbers", metavar="[ID]...", nargs=-1, type=ChangeId())
@click.option("--dry-run", is_flag=True, help="Only print the undo's diff.")
@task_option("All that this task has applied.")
def undo(numbers: tuple[int, ...], dry_run: bool, task: int | None) -> None:
    """Take applied changes back.

    All of them are undone, newest first, or none. Later work in the same files is kept. Where it
    cannot be, the undo is refused.
    """
    from console.cli import printing
    from console.render import words
    from proxy.change.concerns import Concern, Mark
    from proxy.gate import deciding, undoing

    if bool(numbers) == (task is not None):
        raise click.UsageError("Give either one or more IDs, or --task.")
    gate = open_gate()
    numbers = numbers if task is None else tuple(undoing.applied_by(gate, task))
    shown = undoing.preview(gate, numbers)
    for mark in (mark for mark in shown.warnings if Mark.of(mark).concern == Concern.ADOPTED):
        warn(f"This undo {mark}.")
    if dry_run:
        printing.print_patch(shown)
        return
    change = undoing.undo(gate, numbers, deciding.person("command line"), shown)
    taken_back = ", ".join(f"#{number}" for number in change.covers)
    click.echo(f"Undid {taken_back}, as #{change.id}: {words.subject(change)}")


@click.command()
def prune() -> None:
    """Drop old saved content and checkpoints.

    keep_days and keep_size say how much is kept. The history stays.
    """
    from proxy.gate import upkeep

    pruned = upkeep.prune(open_gate())
    if pruned.checkpoints:
        warn(f"Dropped {count(pruned.checkpoints, 'old checkpoint')}.")
    click.echo(
        f"Removed {count(pruned.files, 'saved file')} ({format_size(pruned.freed)}). "
        f"{format_size(pruned.kept)} is kept."
    )
