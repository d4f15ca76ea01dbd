"""Define `writegate propose`, which queues a patch from a file or standard input for review."""

import os
import sys
from contextlib import closing
from typing import BinaryIO

import click

from console.cli.common import open_gate
from console.text.warnings import warn
from proxy.util.bounded_read import read_stream
from proxy.util.errors import Refusal


@click.command()
@click.argument("file", metavar="(FILE | -)", type=click.File("rb"))
@click.option(
    "--root",
    metavar="DIR",
    help="Where its paths start.  [default: git's top level, else this folder]",
)
def propose(file: BinaryIO, root: str | None) -> None:
    """Queue a patch for review, and print its id.

    It takes git's patches, `diff -u` and the `*** Begin Patch` form, as in
    `git diff main..topic | writegate propose -`.
    """
    from proxy.change.intents import Patch
    from proxy.change.marks.concerns import Concern
    from proxy.change.records import Agent
    from proxy.change.text.encoding import decode
    from proxy.disk.git.dirs import project_of
    from proxy.disk.scope import real_folder
    from proxy.gate.session import Session

    if file.isatty():
        raise click.UsageError("Name a FILE, or pipe a patch in.")
    folder = real_folder(root) if root is not None else project_of(os.getcwd())
    agent = Agent(name="propose", roots=(folder,))
    with closing(Session(open_gate(), agent, {"stage": False}, way="propose")) as session:
        data = read_stream(file, session.settings.max_file_size, "The patch", "max_file_size")
        if not data.strip():
            raise Refusal("The patch is empty.")
        working_folder = os.getcwd() if root is None else ""
        change = session.propose("propose", Patch(decode(data).text, working_folder=working_folder))
    if not change.id:
        warn("The patch changes nothing, so nothing was queued.")
        return
    click.echo(change.id)
    for mark in change.warnings:
        if mark.concern is Concern.CUT_SHORT:
            warn(f"Change {change.id} {mark}.")
    if change.state == "rejected":
        raise Refusal(f"Change {change.id} was rejected. {change.reason}")
    if change.state == "applied":
        warn(f"Change {change.id} was applied at once, by {change.decided_by}.")
    elif sys.stderr.isatty():
        warn(f"Change {change.id} waits. Review it with `writegate`.")
