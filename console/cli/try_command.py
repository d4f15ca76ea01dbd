"""Define `writegate try`, which runs a command on a copy of the project with pending changes."""

from typing import TYPE_CHECKING

import click

from console.cli.access_options import access_options
from console.cli.common import ChangeId, is_at_terminal, open_gate
from console.cli.filters import task_option
from console.cli.serve import WrappingCommand
from console.text.warnings import warn
from proxy.change.access import Access
from proxy.util.errors import Refusal
from proxy.util.paths import within
from proxy.util.units import count

if TYPE_CHECKING:
    from proxy.change.records import ChangeSummary
    from proxy.queue.state import Gate


class _TryCommand(WrappingCommand):
    no_command = "The command to try must follow `--`."


@click.command("try", cls=_TryCommand)
@click.argument("numbers", metavar="[ID]...", nargs=-1, type=ChangeId())
@task_option("Try this task's set.")
@click.option("--root", metavar="DIR", help="The project.  [default: the changes', or this one]")
@access_options
@click.pass_context
def try_(
    ctx: click.Context,
    numbers: tuple[int, ...],
    task: int | None,
    root: str | None,
    access: Access,
) -> None:
    """Run a command on the project as approval would leave it.

    With no ID and no task, on all that is pending for this project. With no COMMAND, it is the
    config's `check`. The command runs in the sandbox, and what it writes is dropped. The exit
    status is the command's.
    """
    from contextlib import ExitStack
    from dataclasses import replace

    from console.cli.network_alerts import terminal_listener
    from console.cli.progress_bar import progress_bar
    from console.cli.run import exit_as
    from console.cli.secret_files import ask_once
    from console.text import describe
    from proxy.run import project_root, task_access
    from proxy.run.confinement import Confinement
    from proxy.run.trial import Trial, check_command, in_shell
    from proxy.sandbox.backend import Launch

    if ctx.meta["command"][:1] == [""]:  # An unset shell variable gives an empty command.
        ctx.fail(_TryCommand.no_command)
    gate = open_gate()
    project, entries = _choose_changes(gate, numbers, task, root)
    ids = [entry.id for entry in entries]
    command = ctx.meta["command"] or in_shell(check_command(gate, project))
    tasks = (entry.task for entry in entries)
    flags, access = access, task_access.for_trial(gate, access, command, tasks)
    if notice := task_access.inherited_notice(flags, access):
        warn(notice)
    if is_at_terminal():
        ask_once(gate, project, access)
    confinement = Confinement.sandboxed(gate, project, access)
    trial = Trial.of(replace(confinement, listener=terminal_listener(gate)), ids)
    where = describe.short_path(project)
    if ids:
        warn(f"Trying {count(len(trial.revisions), 'change')} in {where}.")
    else:
        warn(f"Nothing is waiting in {where}, so it is tried as it is.")
    with ExitStack() as cleanup:
        with progress_bar("Copying the project") as progress:
            workspace = cleanup.enter_context(trial.copied(warn, progress))
        if notice := trial.confinement.hidden_notice(workspace, command):
            warn(notice)
        here = workspace.starting_place(project_root.working_folder(project))
        outcome = trial.run(workspace, Launch(command, here), "writegate try")
    for remark in outcome.remarks:
        warn(remark)
    exit_as(outcome.status)


def _choose_changes(
    gate: "Gate", numbers: tuple[int, ...], task: int | None, named_root: str | None
) -> tuple[str, list["ChangeSummary"]]:
    """Return the project's root, and the changes to try there."""
    from proxy.frontend import changes
    from proxy.queue.pending import get_pending
    from proxy.run import project_root

    selection = changes.select(gate, task, "", numbers)
    entries: list[ChangeSummary] = [get_pending(gate, number) for number in numbers]
    entries = entries or changes.waiting(gate, selection)
    if task is not None and not entries:
        raise Refusal(f"Nothing is waiting{selection}.")
    if named_root is None and (numbers or task):
        named_root = project_root.root_of_changes(gate, entries)
    root = project_root.choose_root(gate, named_root)
    entries = [entry for entry in entries if any(within(path, root) for path in entry.paths)]
    if (numbers or task) and not entries:
        raise Refusal(f"None of these changes is in {root}.")
    return root, entries
