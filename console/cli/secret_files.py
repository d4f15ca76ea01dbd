"""Ask, once for each project, whether its runs may read its untracked secret files."""

import click

from console.text.escape import visible
from proxy.change.access import Access
from proxy.queue.state import Gate
from proxy.run import secret_question

_MOST_NAMED = 10


def ask_once(gate: Gate, root: str, given: Access) -> None:
    """Ask, if there is something to ask. The caller has made sure that there is a terminal."""
    # An answer opens only what the question named.
    if not (paths := secret_question.to_ask_about(gate, root, given)[:_MOST_NAMED]):
        return
    names = visible(", ".join(paths))
    click.echo(f"This project has secret files, which its tests may need: {names}.", err=True)
    is_opened = click.confirm("Let commands in this project read them?", default=False, err=True)
    kept_in = secret_question.remember(gate, root, paths if is_opened else [])
    click.echo(visible(f"To be asked again, delete {kept_in}."), err=True)
