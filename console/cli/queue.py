"""Define the commands that print pending changes: `pending`, `show` and `export`."""

import sys

import click

from console.cli.common import ChangeId, json_option, open_gate, print_json_array
from console.cli.filters import root_option, task_option
from console.text.escape import visible
from console.text.warnings import warn
from proxy.util.errors import Refusal


@click.command()
@json_option
@task_option()
@root_option
def pending(as_json: bool, task: int | None, root: str) -> None:
    """List the changes that wait for you, oldest first."""
    from console.cli import printing
    from proxy.frontend import agents, changes
    from proxy.queue.pending import refresh_queue

    gate = open_gate()
    selection, problems = changes.select(gate, task, root), refresh_queue(gate)
    entries = changes.waiting(gate, selection)
    if as_json:
        connected = agents.reachable(gate)
        print_json_array(
            printing.as_json(entry, connected) | {"problem": problems.get(entry.id)}
            for entry in entries
        )
    else:
        lines = printing.table(entries, agents.not_marked_gone(gate), problems)
        click.echo("\n".join(lines) or visible(f"Nothing is waiting{selection}."))


@click.command()
@click.argument("number", metavar="(ID | --task N)", type=ChangeId(), required=False)
@task_option("Print this task's story, and then its whole set.")
@click.option("--exact", is_flag=True, help="On a terminal: a notebook as its JSON, not its cells.")
def show(number: int | None, task: int | None = None, exact: bool = False) -> None:
    """Print a change's diff, or a task's story and set.

    Piped, it is exact, and `git apply` in the change's root accepts it.
    """
    from console.cli import printing
    from proxy.frontend import hosts
    from proxy.review.pending_change import load_review
    from proxy.run.network.summary import traffic_lines
    from proxy.workspace import run_folders

    if task is not None and number is None:
        from console.cli.story import print_task

        print_task(open_gate(), task, exact=exact)
        return
    if task is not None or number is None:
        raise click.UsageError("Give either a change's ID or --task N.")
    gate = open_gate()
    review = load_review(gate, [number])
    change = review.members[-1]
    run_folders.note_shown(gate, change)
    needs = [member.id for member in review.members[:-1]]
    traffic = hosts.traffic(gate, change.task)
    for line in (*printing.heading(change, review.problem, needs), *traffic_lines(traffic)):
        click.echo(line, err=not sys.stdout.isatty())
    printing.print_patch(change, readable=not exact)
    for line in printing.whole_file_hunk_lines(change):
        click.secho(line, fg="cyan", err=not sys.stdout.isatty())


@click.command()
@click.argument("numbers", metavar="[ID]...", nargs=-1, type=ChangeId())
@click.option("--agent", metavar="NAME", help="Only this agent's changes.")
@task_option()
@root_option
def export(numbers: tuple[int, ...], agent: str | None, task: int | None, root: str) -> None:
    """Print the pending changes as one patch.

    Give it to `git apply` in a copy, to test them before you approve.
    """
    from console.cli import printing
    from proxy.frontend import changes
    from proxy.queue import dependencies
    from proxy.queue.export import as_git_would, combine_changes, empty_folder_remarks
    from proxy.queue.pending import get_pending

    gate = open_gate()
    selection = changes.select(gate, task, root, numbers)
    chosen = {
        n for number in numbers for n in dependencies.group_of(gate, [get_pending(gate, number).id])
    }
    entries = [
        entry
        for entry in changes.waiting(gate)
        if (entry.id in chosen if numbers else entry in selection) and agent in (None, entry.agent)
    ]
    if not entries:
        from_agent = f" from {agent}" if agent else ""
        warn(f"Nothing is waiting{from_agent}{selection}.")
        return
    groups = dependencies.decision_groups(entries, (entry.id for entry in entries))
    change = combine_changes(
        gate, sorted(n for group in groups for n in dependencies.group_of(gate, group))
    )
    if not change.undoable:
        raise Refusal("These changes delete more than a patch can hold.")
    warn(f"Apply it in a copy of {change.root}")
    if len(roots := sorted({entry.root for entry in entries if entry.paths})) > 1:
        warn(f"It spans {' and '.join(roots)}. For one of them, add --root DIR or --task N.")
    printing.print_patch(as_git_would(gate, change))
    if not sys.stdout.isatty():
        printing.print_exactly(empty_folder_remarks(change))
