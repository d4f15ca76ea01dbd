"""Define `writegate approve` and `writegate reject`, which decide pending changes."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from console.cli.comments import confirm_if_sent_back, warn_if_agent_stopped
from console.cli.common import ChangeId, open_gate
from console.cli.filters import root_option, task_option
from console.cli.progress_bar import progress_bar
from console.cli.values import WholeNumber
from console.text.escape import visible
from console.text.warnings import warn
from proxy.util import write_progress
from proxy.util.errors import Refusal
from proxy.util.units import count

if TYPE_CHECKING:
    from proxy.change.hosts import AnswerScope
    from proxy.change.records import ChangeSummary
    from proxy.gate.decisions import Stale
    from proxy.queue.filters import ChangeFilter
    from proxy.queue.state import Gate

ids_argument = click.argument("numbers", metavar="[ID]...", nargs=-1, type=ChangeId())

HERE_ADVICE = "Go back to that branch, or add --here to merge the task where you are."


_always_option = click.option(
    "--always", is_flag=True, help="For a host: remember the answer for the whole project."
)
_everywhere_option = click.option(
    "--everywhere", is_flag=True, help="For a host: remember the answer for every project."
)


def _parse_hunks(_: click.Context, __: click.Parameter, text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(part) for part in text.split(",") if part.strip()]
    except ValueError:
        raise click.BadParameter("give numbers from 1, such as 1,3") from None


@click.command()
@ids_argument
@click.option(
    "--all", "everything", is_flag=True, help="Approve everything that waits and can be undone."
)
@click.option(
    "--hunks",
    metavar="1,3",
    callback=_parse_hunks,
    help="Apply only these hunks, as `show` numbers them.",
)
@click.option(
    "--revision",
    type=WholeNumber(1),
    metavar="R",
    help="The revision to apply, if the change went stale or was edited.",
)
@click.option("--here", is_flag=True, help="Merge a task of another branch into this one.")
@task_option("Approve everything that waits in this task.")
@root_option
@_always_option
@_everywhere_option
def approve(
    numbers: tuple[int, ...],
    everything: bool,
    hunks: list[int] | None,
    revision: int | None,
    here: bool,
    task: int | None,
    root: str,
    always: bool,
    everywhere: bool,
) -> None:
    """Apply changes.

    Each is applied as it was first proposed, unless --revision names a later diff.
    """
    from console.text import describe
    from console.text.installs import install_advice
    from proxy.frontend import changes
    from proxy.gate import decisions
    from proxy.gate.here import move_here
    from proxy.queue import task_branch

    everything = _means_all(numbers, everything, task)
    scope = _answer_scope(everything, always, everywhere)
    if here and (hunks is not None or revision is not None):
        raise click.UsageError("--here makes a new diff, so it goes with no --hunks or --revision.")
    if (hunks is not None or revision is not None) and len(numbers) != 1:
        raise click.UsageError("--hunks and --revision go with exactly one ID.")
    gate, decider = open_gate(), decisions.user_label("command line")

    def approve_group(chosen: list[int]) -> None:
        first = changes.summary(gate, chosen[0])
        is_set = first.staged and first.state == "pending"
        merged = move_here(gate, first.task) if here and is_set else {}
        if is_set and (cause := task_branch.away(gate, first.task)):
            raise Refusal(f"Nothing was written. {cause} {HERE_ADVICE}")
        entries = changes.approved_together(gate, chosen)
        if (entries[0].host or scope != "task") and not everything:
            question = decisions.allow_host(gate, chosen[0], decider, scope)
            where = describe.scope_words(scope, question.task, question.root)
            click.echo(f"Allowed {describe.subject(question)} {where}.")
            return
        if already_done := [entry for entry in entries if entry.was_already_done]:
            click.echo("\n".join(f"Already done: {describe.name(entry)}" for entry in already_done))
            if not (entries := [entry for entry in entries if entry not in already_done]):
                return
        if needed := [str(entry.id) for entry in entries if entry.id not in chosen]:
            if hunks is not None:
                raise Refusal(f"It builds on change {', '.join(needed)}. Decide on that first.")
            click.echo(f"It builds on change {', '.join(needed)}, approved with it.")
        if everything:
            # A clean merge is what --here asks for, so it counts as what was proposed.
            as_proposed = [replace(e, revision=1) if e.id in merged else e for e in entries]
            _require_ready_for_bulk(gate, as_proposed)
            if is_set:
                confirm_if_sent_back(gate, first.task)
        for entry in entries:
            if entry.id in chosen and revision is not None and revision > entry.revision:
                raise Refusal(
                    f"Change {entry.id} has no revision {revision}: it is at {entry.revision}."
                )
            if everything or entry.id not in chosen:
                for caution in describe.cautions(entry):
                    warn(f"Change {entry.id} {caution}.")
        revisions = {
            e.id: revision if revision is not None and e.id in chosen else merged.get(e.id, 1)
            for e in entries
        }
        try:
            with progress_bar("Writing") as advance, write_progress.reported_to(advance):
                change = decisions.approve(gate, revisions, decider, hunks)
        except decisions.Stale as stale:
            raise _with_next_step(stale) from None
        name = describe.name(change)
        if hunks:
            name = f"{count(len(set(hunks)), 'hunk')} of {name}"
        forwarded = f"Approved {name}, which the other program now carries out"
        applied = "Already done:" if decisions.has_nothing_to_do(change) else "Applied"
        click.echo(forwarded if change.forwarded else f"{applied} {name}")
        for line in install_advice([change]):
            click.echo(line)

    _decide_and_exit(
        gate,
        _decision_groups(gate, numbers, changes.select(gate, task, root, numbers)),
        approve_group,
    )


@click.command()
@ids_argument
@click.option("--all", "everything", is_flag=True, help="Reject everything that waits.")
@click.option("--reason", default="", metavar="TEXT", help="Tell the agent why.")
@task_option("Reject everything that waits in this task.")
@root_option
@_always_option
@_everywhere_option
def reject(
    numbers: tuple[int, ...],
    everything: bool,
    reason: str,
    task: int | None,
    root: str,
    always: bool,
    everywhere: bool,
) -> None:
    """Reject changes. Nothing is written."""
    from console.text import describe
    from proxy.frontend import changes
    from proxy.gate import decisions

    everything = _means_all(numbers, everything, task)
    scope = _answer_scope(everything, always, everywhere)
    gate, decider = open_gate(), decisions.user_label("command line")

    def reject_group(chosen: list[int]) -> None:
        rejected, withdrawn = changes.reject_and_report(gate, chosen, decider, reason, scope)
        for change in rejected:
            click.echo(f"Rejected {describe.name(change)}")
        for entry in withdrawn:
            click.echo(f"Withdrew {describe.name(entry)}, which needed it")

    _decide_and_exit(
        gate,
        _decision_groups(gate, numbers, changes.select(gate, task, root, numbers)),
        reject_group,
    )


def _means_all(numbers: tuple[int, ...], everything: bool, task: int | None) -> bool:
    """Return True if --all or --task was given without IDs, and refuse an invalid combination."""
    if (numbers and everything) or not (numbers or everything or task is not None):
        raise click.UsageError("Give either one or more IDs, or --all, or --task.")
    return not numbers


def _answer_scope(everything: bool, always: bool, everywhere: bool) -> "AnswerScope":
    if everything and (always or everywhere):
        raise click.UsageError("--always and --everywhere go with the ID of a host's question.")
    if everywhere:
        return "everywhere"
    return "project" if always else "task"


def _require_ready_for_bulk(gate: "Gate", entries: list["ChangeSummary"]) -> None:
    from console.text import describe
    from proxy.frontend import changes
    from proxy.gate import bulk, decisions

    obstacles = bulk.split_by_policy([entries], bulk.BulkPolicy.AS_PROPOSED).obstacles
    for entry, obstacle in obstacles.items():
        if obstacle is bulk.Obstacle.QUESTION:
            raise Refusal(f"Change {entry.id} {obstacle}. Approve it by its id.")
        if obstacle is bulk.Obstacle.TOO_LARGE:
            raise Refusal(f"Change {entry.id} {describe.CANNOT_BE_UNDONE}. Approve it by its id.")
        raise _with_next_step(decisions.Stale(changes.with_plan(gate, entry.id)))


def _with_next_step(stale: "Stale") -> Refusal:
    """Return a refusal for a stale change that says how to see and approve the new revision."""
    number, latest = stale.change.id, stale.change.revision
    return Refusal(
        f"{stale} See `writegate show {number}`, "
        f"then `writegate approve {number} --revision {latest}`."
    )


def _decision_groups(
    gate: "Gate", numbers: tuple[int, ...], selection: "ChangeFilter"
) -> list[list[int]]:
    """Return the named changes, or else the selected ones, in groups that are decided together."""
    from proxy.frontend import changes
    from proxy.queue import dependencies

    queue = changes.waiting(gate)
    if not (ids := numbers or [entry.id for entry in queue if entry in selection]):
        click.echo(visible(f"Nothing is waiting{selection}."))
    return dependencies.decision_groups(queue, ids)


def _decide_and_exit(
    gate: "Gate", groups: Iterable[list[int]], decide: Callable[[list[int]], None]
) -> None:
    """Decide each group, and exit. A refusal does not stop the others, but the status is 1."""
    refused = False
    with warn_if_agent_stopped(gate):
        for group in groups:
            try:
                decide(group)
            except Refusal as refusal:
                warn(str(refusal))
                refused = True
    click.get_current_context().exit(int(refused))
