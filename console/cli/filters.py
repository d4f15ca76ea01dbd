"""Define the `--task` and `--root` options, which limit a command to some of the changes."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import click

from console.cli.common import ChangeId

F = TypeVar("F", bound=Callable[..., Any])


class TaskId(ChangeId):
    """A click parameter type for a task's number."""

    name = "N"
    unknown = "is not a task's number. See `writegate tasks`."


def _resolve_folder(_: click.Context, __: click.Parameter, given: str | None) -> str:
    """Return the folder's real path. The folder need not exist, because its history remains."""
    if given == "":
        raise click.BadParameter("It is empty.")
    return os.path.realpath(os.path.expanduser(given)) if given else ""


def task_option(help: str = "Only this task's changes.", **more: Any) -> Callable[[F], F]:
    return click.option("--task", type=TaskId(), metavar="N", help=help, **more)


root_option = click.option(
    "--root", metavar="DIR", callback=_resolve_folder, help="Only changes under this folder."
)
