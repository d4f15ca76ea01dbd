"""Define the commands for the history of changes: `log` and `prune`."""

from dataclasses import replace
from itertools import islice
from typing import Any, get_args

import click

from console.cli.common import json_option, open_gate, print_json_array
from console.cli.filters import root_option, task_option
from console.cli.values import NameChoice, WholeNumber
from console.text.warnings import warn
from proxy.change.records import ChangeSummary, State
from proxy.change.secrets.files import is_secret_file
from proxy.util.errors import Refusal
from proxy.util.units import count, format_size, parse_moment


def _parse_since(_: click.Context, __: click.Parameter, text: str | None) -> float:
    try:
        return 0 if text is None else parse_moment(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command()
@json_option
@click.option("--path", default="", help="Only at or under this path, or matching this glob.")
@click.option("--agent", default="", metavar="NAME", help="Only this agent's changes.")
@click.option("--state", type=NameChoice(get_args(State)), help="Only changes in this state.")
@click.option(
    "--diff/--no-diff",
    "-p",
    default=None,
    help="Print each change's diff.  [default: only in JSON]",
)
@click.option("--limit", "-n", type=WholeNumber(0), help="Only the newest N.")
@task_option()
@root_option
@click.option(
    "--since",
    metavar="WHEN",
    callback=_parse_since,
    help="Only changes since then: 90m, 3d, 14:30, yesterday or 2026-12-01.",
)
@click.option("--outside", is_flag=True, help="List changes made outside the gate instead.")
@click.option("--show-secrets", is_flag=True, help="Do not mask the values in secret files.")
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
    show_secrets: bool,
) -> None:
    """List every change, and who decided it.

    The newest comes first, with its time and reason. With --json, it is the audit export.
    """
    from console.cli import printing
    from console.text import describe
    from proxy.frontend import agents, changes
    from proxy.history.lookup import Filter

    gate = open_gate()
    wanted = Filter(path, agent, state or "", changes.select(gate, task, root), since, outside)
    entries = islice(wanted.entries(gate), limit)
    connected = agents.reachable(gate) if as_json else agents.not_marked_gone(gate)

    def audit_record(entry: ChangeSummary) -> dict[str, Any]:
        record = printing.as_json(entry, connected)
        # An earlier release put the diff of the person's edit in the note.
        if entry.note and not show_secrets and any(map(is_secret_file, entry.paths)):
            record["note"] = entry.note.partition("\n")[0]
        if diff is False:
            return record
        try:
            change = changes.with_plan(gate, entry.id)
            patch = b"".join(printing.exact_patch(change, decode=True, masked=not show_secrets))
        except Refusal:  # The content has been pruned.
            return record | {"diff": None}
        return record | {"diff": patch.decode(errors="backslashreplace")}

    if as_json:
        print_json_array(map(audit_record, entries))
        return
    entry = None
    for entry in entries:
        click.echo(f"{printing.line(entry, connected)}\n      {describe.decision(entry)}")
        if entry.note:
            click.echo(f"      {describe.first_line(entry.note)}")
        try:
            if diff:
                printing.print_patch(changes.with_plan(gate, entry.id), masked=not show_secrets)
        except Refusal as refusal:
            warn(f"Change {entry.id}: {refusal}")
    if entry is None:
        click.echo("No changes.")
    if task and not outside:
        made_outside = len(list(replace(wanted, outside=True).entries(gate)))
        if made_outside:
            warn(f"Its shell commands made {count(made_outside, 'change')}, which --outside lists.")


@click.command()
def prune() -> None:
    """Drop old saved content and checkpoints.

    keep_days and keep_size say how much is kept. The history stays.
    """
    from proxy.gate import startup

    pruned = startup.prune(open_gate())
    if pruned.checkpoints:
        warn(f"Dropped {count(pruned.checkpoints, 'old checkpoint')}.")
    if pruned.workspaces:
        warn(f"Dropped {count(pruned.workspaces, 'workspace')} of finished tasks.")
    click.echo(
        f"Removed {count(pruned.files, 'saved file')} ({format_size(pruned.freed)}). "
        f"{format_size(pruned.kept)} is kept."
    )
