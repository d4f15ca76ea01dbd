"""Define `writegate include`, which adds work from outside a task's review to its set."""

import os

import click

from console.cli.common import open_gate
from console.cli.filters import task_option
from console.text.warnings import warn


@click.command()
@task_option("The task whose work it is.", required=True)
@click.argument("paths", metavar="[PATH]...", nargs=-1)
def include(task: int, paths: tuple[str, ...]) -> None:
    """Add ignored work of a task to its set.

    A folder stands for all that the task wrote in it. With no PATH, list what is not in the review.
    """
    from console.text import describe, not_in_review
    from proxy.frontend import agents, outside_review
    from proxy.run import include as inclusion

    if "" in paths:
        raise click.BadParameter("It is empty.", param_hint="PATH")
    gate = open_gate()
    root = agents.project_of(gate, task, "")
    if not paths:
        lines = not_in_review.as_lines(outside_review.of_task(gate, task))
        click.echo("\n".join(lines) or f"Task {task} keeps nothing outside its review.")
        return
    done = inclusion.include(gate, task, [_real_path(path, root) for path in paths])
    for change in done.changes:
        click.echo(f"Included {describe.name(change)}")
    for problem in done.problems:
        warn(problem)
    click.get_current_context().exit(int(bool(done.problems)))


def _real_path(given: str, root: str) -> str:
    """Resolve a path from the working folder, or from the task's root if that is elsewhere.

    No link inside the project is followed, since the workspace may have something else there.
    """
    from proxy.util.paths import ancestors, relative, within

    start = os.getcwd() if within(os.path.realpath(os.getcwd()), root) else root
    path = os.path.normpath(os.path.join(start, os.path.expanduser(given)))
    for top in reversed([path, *ancestors(path)]):
        if os.path.realpath(top) == root:
            return os.path.normpath(os.path.join(root, relative(path, top)))
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
