"""Looking at what waits: `pending`, `show` and `export`."""

import click

from console.cli.common import ChangeId, json_option, open_gate, print_json_array, warn
from proxy.errors import Refusal


@click.command()
@json_option
def pending(as_json: bool) -> None:
    """List the changes that wait for you, oldest first."""
    from console.cli import printing
    from proxy.gate.queue import refresh_queue

    gate = open_gate()
    problems = refresh_queue(gate)
    entries = gate.changes.entries(["pending"])
    connected = {agent.id for agent in gate.agents.connected()}
    if as_json:
        print_json_array(
            printing.as_json(entry, connected) | {"problem": problems.get(entry.id)}
            for entry in entries
        )
    else:
        click.echo("\n".join(printing.table(entries, connected, problems)) or "Nothing is waiting.")


@click.command()
@click.argument("number", metavar="ID", type=ChangeId())
def show(number: int) -> None:
    """Print a change's diff.

    Piped, it is exact, and `git apply` in the change's root accepts it.
    """
    import sys

    from console.cli import printing
    from proxy.gate.review import look

    review = look(open_gate(), [number])
    change = review.members[-1]
    needs = [member.id for member in review.members[:-1]]
    for line in printing.heading(change, review.problem, needs):
        click.echo(line, err=not sys.stdout.isatty())
    printing.print_patch(change)


@click.command()
@click.argument("numbers", metavar="[ID]...", nargs=-1, type=ChangeId())
@click.option("--agent", metavar="NAME", help="Only this agent's changes.")
def export(numbers: tuple[int, ...], agent: str | None) -> None:
    """Print the pending changes as one patch.

    Give it to `git apply` in a copy, to test them before you approve.
    """
    from console.cli import printing
    from proxy.gate.queue import pending
    from proxy.gate.tasks import dependencies
    from proxy.gate.tasks.export import combined

    gate = open_gate()
    chosen = {
        n for number in numbers for n in dependencies.group_of(gate, [pending(gate, number).id])
    }
    ids = [
        entry.id
        for entry in gate.changes.entries(["pending"])
        if (entry.id in chosen or not numbers) and agent in (None, entry.agent)
    ]
    if not ids:
        warn(f"Nothing is waiting{f' from {agent}' * bool(agent)}.")
        return
    change = combined(gate, ids)
    if not change.undoable:
        raise Refusal("These changes delete more than a patch can hold.")
    warn(f"Apply it in a copy of {change.root}")
    printing.print_patch(change)
