"""Define `writegate land` and `writegate branch`, which turn a task's work into commits."""

from typing import TYPE_CHECKING

import click

from console.cli.comments import confirm_if_sent_back, warn_if_agent_stopped
from console.cli.common import open_gate
from console.cli.decide import HERE_ADVICE
from console.cli.filters import task_option
from console.cli.values import WholeNumber
from console.text.escape import visible
from console.text.warnings import warn
from proxy.util.errors import Refusal
from proxy.util.units import count

if TYPE_CHECKING:
    from proxy.queue.state import Gate


@click.command()
@task_option("The task to land.", required=True)
@click.option("--squash", is_flag=True, help="Make one commit of it all.")
@click.option(
    "-m",
    "--message",
    metavar="TEXT",
    help="For the squashed commit, or the work that the agent left uncommitted.",
)
@click.option(
    "--revision",
    type=WholeNumber(1),
    metavar="R",
    help="Confirm a merged or edited diff, by the number that `show --task` prints.",
)
@click.option("--here", is_flag=True, help="Merge a task of another branch into this one.")
def land(task: int, squash: bool, message: str | None, revision: int | None, here: bool) -> None:
    """Approve a task's set, and commit it on your branch.

    The commits hold exactly the approved work, with the agent's messages. Your own uncommitted and
    staged work stays as it is. No git hook runs.
    """
    from console.text import describe, landings
    from console.text.installs import install_advice
    from proxy.gate import decisions
    from proxy.gate.here import move_here
    from proxy.landing import land as landing
    from proxy.landing.draft import CommitOptions

    if here and revision is not None:
        raise click.UsageError("--here makes a new diff, so it goes with no --revision.")
    options = CommitOptions(squash, message)
    gate, decider = open_gate(), decisions.user_label("command line")
    landing.require_repository(gate, task)
    merged = move_here(gate, task) if here else {}
    waiting = landing.waiting_set(gate, task)
    latest = landing.revision_of(gate, task)
    if revision is not None and revision > latest:
        raise Refusal(f"Task {task} has no revision {revision}: it is at {latest}.")
    # A clean merge is what --here asks for, so it counts as what was proposed.
    if revision != latest and any(e.revision > 1 and e.id not in merged for e in waiting):
        raise _stale(gate, task)
    for entry in waiting:
        if entry.too_large:
            raise Refusal(f"Change {entry.id} {describe.CANNOT_BE_UNDONE}. Approve it by its id.")
        for caution in describe.cautions(entry):
            warn(f"Change {entry.id} {caution}.")
    if waiting:
        confirm_if_sent_back(gate, task)
    with warn_if_agent_stopped(gate):
        try:
            landed = landing.land(gate, task, {e.id: e.revision for e in waiting}, decider, options)
        except decisions.OnAnotherBranch as away:
            raise Refusal(f"{away} {HERE_ADVICE}") from None
        except decisions.Stale:
            raise _stale(gate, task) from None
        for change in landed.changes:
            click.echo(f"Applied {describe.name(change)}")
        click.echo(visible(landings.outcome(task, landed)))
        for subject in landed.subjects:
            click.echo(visible(f"  {subject}"))
        for line in install_advice(landed.changes):
            click.echo(line)
        for note in landed.notes:
            warn(note)


def _stale(gate: "Gate", task: int) -> Refusal:
    from console.text import describe
    from proxy.landing import land as landing

    waiting = landing.waiting_set(gate, task)
    revised = describe.numbers([entry.id for entry in waiting if entry.revision > 1])
    conflicts = " It has a conflict." if any(entry.conflict for entry in waiting) else ""
    viewer = "show" if all(entry.staged for entry in waiting) else "export"
    return Refusal(
        f"Task {task} is stale or was edited, in {revised}, so nothing was written.{conflicts} "
        f"See `writegate {viewer} --task {task}`, "
        f"then `writegate land --task {task} --revision {landing.revision_of(gate, task)}`."
    )


@click.command()
@click.argument("name")
@task_option("The task whose work the branch gets.", required=True)
@click.option("--from", "origin", metavar="BRANCH", help="Take this branch of the run as it is.")
def branch(name: str, task: int, origin: str | None) -> None:
    """Put a task's work on a new branch of your repository.

    The commits are those that `land` would make, of what is pending or approved. Your files, your
    index and your HEAD stay as they are.
    """
    from proxy.landing.branch import create_branch

    created = create_branch(open_gate(), task, name, origin or "")
    distance = f"{count(created.ahead, 'commit')} ahead of HEAD"
    if created.behind:
        distance += f" and {created.behind:,} behind"
    click.echo(visible(f"Branch {name} is at {created.commit[:10]}, {distance}."))
    for note in created.notes:
        warn(note)
