"""Ask once for each project whether runs may read its secret files, and take the answer back."""

from typing import TYPE_CHECKING

import click

from console.cli.common import json_option, open_gate, print_json_array
from console.text.escape import visible
from proxy.change.access import Access

if TYPE_CHECKING:
    from proxy.queue.state import Gate

_MOST_NAMED = 10


@click.command()
@click.option("--root", metavar="DIR", help="The project.  [default: git's top level, or here]")
@click.option("--forget", is_flag=True, help="Take back your answer. The next run asks again.")
@json_option
def secrets(root: str | None, forget: bool, as_json: bool) -> None:
    """List a project's secret files, or hide them again.

    These are the files such as .env that git does not track. One is hidden from runs, trials and
    the check, unless your answer or `read` in the config has opened it.
    """
    from proxy.run import project_root, secret_question

    gate = open_gate()
    project = project_root.choose_root(gate, root)
    if forget:
        was_answered = secret_question.forget(gate, project)
        done = "Forgot your answer" if was_answered else "There is no answer to forget"
        click.echo(visible(f"{done} about the secret files of {project}."), err=True)
    files = secret_question.secret_files(gate, project)
    if as_json:
        print_json_array({"path": path, "open": is_open} for path, is_open in files.items())
        return
    for path, is_open in files.items():
        click.echo(f"{'open' if is_open else 'hidden':6}  {visible(path)}")
    if not files:
        click.echo(visible(f"{project} has no untracked secret files."))


def ask_once(gate: "Gate", root: str, given: Access) -> None:
    """Ask, if there is something to ask. The caller has made sure that there is a terminal."""
    from proxy.run import secret_question

    # An answer opens only what the question named.
    if not (paths := secret_question.to_ask_about(gate, root, given)[:_MOST_NAMED]):
        return
    names = visible(", ".join(paths))
    click.echo(f"This project has secret files, which its tests may need: {names}.", err=True)
    is_opened = click.confirm("Let commands in this project read them?", default=False, err=True)
    secret_question.remember(gate, root, paths if is_opened else [])
    click.echo("To be asked again, run `writegate secrets --forget`.", err=True)
