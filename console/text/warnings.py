"""Print a warning on standard error, with control characters escaped."""

import click

from console.text.escape import visible_lines


def warn(message: str) -> None:
    click.echo(f"writegate: {visible_lines(message)}", err=True)
