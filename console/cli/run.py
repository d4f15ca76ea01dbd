"""Define `writegate run`, which runs a command in a workspace."""

import errno
import os
import shutil
import signal
import sys
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NoReturn

import click

from console.cli.access_options import access_options
from console.cli.common import imports_without_gc, is_at_terminal, open_gate, silence_libraries
from console.cli.filters import TaskId
from console.text.warnings import warn
from proxy.change.access import Access
from proxy.util.errors import Refusal

if TYPE_CHECKING:
    from proxy.queue.state import Gate
    from proxy.run.confinement import Confinement

_NO_SANDBOX = (
    "With --no-sandbox the command works in a copy, and nothing stops a write to the real project."
)


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", metavar="-- COMMAND...", nargs=-1, type=click.UNPROCESSED)
@click.option("--root", metavar="DIR", help="The project.  [default: git's top level, or here]")
@access_options
@click.option(
    "--resume",
    type=TaskId(),
    metavar="TASK",
    help="Go on with this task. With no command, reopen its agent or repeat its command.",
)
@click.option("--no-sandbox", is_flag=True, help="Only give it the copy. Nothing confines it.")
def run(
    command: tuple[str, ...],
    root: str | None,
    access: Access,
    resume: int | None,
    no_sandbox: bool,
) -> None:
    """Run any command, such as an agent, behind the gate.

    It works in a private copy of the project, and what it changes there waits for your review as
    one task. The exit status is the command's.
    """
    with imports_without_gc():
        from console.cli.progress_bar import progress_bar
        from console.cli.run_report import report, report_comments
        from proxy.frontend import reviews, screens, tasks
        from proxy.run import conversation, project_root, task_access
        from proxy.run.confinement import Confinement
        from proxy.run.run import Run

    reopens = resume is not None and not command
    if not (reopens or (command and command[0])):
        raise click.UsageError("Give the command to run, as in `writegate run -- claude`.")
    if no_sandbox and (access.write or access.network in ("ask", "none")):
        raise click.UsageError(
            "--write, --allow-host and --no-network need the sandbox. Drop --no-sandbox."
        )
    gate = open_gate()
    project = project_root.choose_root(gate, root, resume)
    if not resume:  # A resumed task's workspace may have the program, though the project has not.
        _require_program(command[0], project_root.working_folder(project))
    flags = access
    if resume and reopens:
        task = tasks.status_of(gate, resume).task
        command = tuple(conversation.command_to_reopen(task))
        access = task_access.remembered(task) | flags
        with suppress(OSError):  # Agents file their conversations by folder.
            os.chdir(task.folder or project)
    else:
        access = task_access.for_run(gate, flags, command, resume)
    if not no_sandbox and (notice := task_access.inherited_notice(flags, access)):
        warn(notice)
    if is_at_terminal():
        from console.cli.secret_files import ask_once

        ask_once(gate, project, access)
    if no_sandbox:
        confinement = Confinement.none(gate, project, access)
    else:
        confinement = _require_sandbox(gate, project, access)
    silence_libraries()
    result = Run(confinement, command, resume, warn, progress_bar).carry_out()
    comments = reviews.count_waiting(gate, result.record.task)
    sent_back = reviews.send_back_after_run(gate, result.record.task)
    with suppress(OSError):  # The terminal may have closed, which may be what ended the command.
        report(result)
        report_comments(result.record.task, comments, sent_back)
        is_ready = result.waiting and not sent_back
        if is_ready and is_at_terminal() and not screens.is_console_open(gate):
            _offer_review(gate, project)
    exit_as(result.status)


def _require_program(program: str, folder: str) -> None:
    """Exit as a shell would if there is no such program, so that a slip makes no task."""
    places = [""] if os.path.dirname(program) else os.get_exec_path()
    paths = (os.path.join(folder, place, program) for place in places)
    # On Windows, only `which` tries the extensions of programs.
    on_path = shutil.which(os.path.join(folder, program) if os.path.dirname(program) else program)
    if not (on_path or any(map(os.path.lexists, paths))):
        warn(f"Cannot run {program!r}: {os.strerror(errno.ENOENT)}.")
        sys.exit(127)


def _require_sandbox(gate: "Gate", root: str, access: Access) -> "Confinement":
    from console.cli.network_alerts import terminal_listener
    from proxy.run.confinement import Confinement
    from proxy.sandbox.linux.bubblewrap import NoSandbox

    try:
        return replace(Confinement.sandboxed(gate, root, access), listener=terminal_listener(gate))
    except NoSandbox as missing:
        raise Refusal(f"{missing} {_NO_SANDBOX}") from None


def _offer_review(gate: "Gate", root: str) -> None:
    if sys.platform != "win32":
        import termios

        # Discard input that was typed for the command, so that it does not answer the prompt.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    try:
        if not click.confirm("Review it now?", default=True, err=True):
            return
    except click.Abort:
        click.echo(err=True)
        return
    from console.cli.open_console import console

    with suppress(SystemExit):
        click.get_current_context().invoke(console, folders=(root,))


def exit_as(status: int) -> NoReturn:
    """Exit with a child process's status, where a negative status is the signal that killed it.

    SIGINT is raised again, because a shell ends a loop on Ctrl-C only if its child died of SIGINT.
    """
    if status == -signal.SIGINT:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    sys.exit(status if status >= 0 else 128 - status)
