"""Define the commands that open the full-screen console: `console` and `demo`."""

import gc
import os
import sys
import threading

import click

from console.cli.common import git_project_at, imports_without_gc, open_gate, working_folder
from proxy.system.signals import on_ending_signals
from proxy.util.errors import Refusal

# At Python's default of 700, every few changes to a large set cause a full collection.
_ALLOCATIONS_PER_COLLECTION = 10_000


def _require_terminal() -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Refusal("The console needs a terminal. In a script, use `writegate pending`.")


@click.command()
@click.argument("folders", metavar="[DIR]...", nargs=-1)
@click.option("--no-watch", is_flag=True, help="Do not watch the disk for activity.")
def console(folders: tuple[str, ...], no_watch: bool) -> None:
    """Review what waits. This is what `writegate` alone does.

    Shows and watches the folders of every connected agent, and each DIR. With no DIR, that is the
    git project that you are in.
    """
    # A usage error points to the top-level help, which lists the commands.
    root_context = click.get_current_context().find_root()
    for folder in folders:
        if not os.path.isdir(os.path.expanduser(folder)):
            raise click.UsageError(
                f"{folder!r} is neither a command nor a directory.", root_context
            )
    _require_terminal()
    with imports_without_gc():
        from console.app.app import ConsoleApp
        from console.look import hangup
        from proxy.disk.scope import real_folder

    here = working_folder()
    projects = [real_folder(folder) for folder in folders] or git_project_at(here)
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    app = ConsoleApp(open_gate(), projects, not no_watch, here)
    hangup.run(app)
    sys.exit(app.return_code)


@click.command()
@click.option("--part", type=click.Choice(["tour", "agent"], case_sensitive=False), hidden=True)
@click.option("--prompt", hidden=True, expose_value=False)
def demo(part: str | None) -> None:
    """Learn the console in a few guided steps.

    A scripted agent works on a sample project. You allow a host, comment, read the second round,
    land it and undo it. No real host is reached, and the project is removed afterwards.
    """
    from console.demo import background_agent, scratch

    if not part:
        _require_terminal()
        sys.exit(scratch.run_in_scratch_home())
    if not scratch.is_current_home():
        raise Refusal("Only `writegate demo` itself can give --part.")
    if part == "agent":
        background_agent.work()
    else:
        _show_tour()


def _show_tour() -> None:
    signalled = threading.Event()
    on_ending_signals(signalled.set)
    with imports_without_gc():
        from console.demo.tour import closing_words, tour
        from console.look import hangup

    with tour() as app:
        hangup.run(app, signalled)
    if not app.return_code:
        click.echo(closing_words(app.machine))
    sys.exit(app.return_code)
