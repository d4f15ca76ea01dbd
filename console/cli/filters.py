"""`--task` and `--root`, which narrow what a command is about."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import click

from console.cli.common import ChangeId

F = TypeVar("F", bound=Callable[..., Any])


class TaskId(ChangeId):
    name = "N"
    unknown = "is not a task's number. See `writegate tasks`."


def _folder(_: click.Context, __: click.Parameter, given: str | None) -> str:
    """It need not exist any more: its history does."""
    if given == "":
        raise click.BadParameter("It is empty.")
    return os.path.realpath(os.path.expanduser(given)) if given else ""


def task_option(help: str = "Only this task's changes.", **more: Any) -> Callable[[F], F]:
    return click.option("--task", type=TaskId(), metavar="N", help=help, **more)


root_option = click.option(
    "--root", metavar="DIR", callback=_folder, help="Only changes under this folder."
)
