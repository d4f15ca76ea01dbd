"""`--task` and `--root`, which narrow what a command is about."""

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from console.cli.common import ChangeId
from proxy.util.errors import Refusal

if TYPE_CHECKING:
    from proxy.queue.filters import Selection
    from proxy.queue.state import Gate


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


def selected(gate: "Gate", task: int | None, root: str, named: Iterable[int] = ()) -> "Selection":
    """Refuses a task that does not exist, and a `named` change that is not in the selection."""
    from proxy.queue.filters import Selection

    selection = Selection(None if task is None else gate.tasks.get(task).id, root)
    for number in named if selection else ():
        if gate.changes.entry(number) not in selection:
            raise Refusal(f"Change {number} is not{selection}. Nothing was done.")
    return selection
