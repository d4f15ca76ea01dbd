"""Define the commands for review comments: `comment`, `comments` and `request-changes`."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from console.cli.common import ChangeId, is_at_terminal, json_option, open_gate, print_json_array
from console.cli.filters import task_option
from console.cli.values import WholeNumber
from console.text import delivery
from console.text.escape import visible, visible_lines
from console.text.warnings import warn
from proxy.util.bounded_read import read_stream
from proxy.util.errors import Refusal
from proxy.util.units import MB, count

if TYPE_CHECKING:
    from proxy.change.comments import PlacedComment
    from proxy.queue.state import Gate

_LOCATION = re.compile(r"(.+?)(?::([0-9]{1,18})(?:-([0-9]{1,18}))?)?", re.DOTALL)


def _parse_location(_: click.Context, __: click.Parameter, given: str) -> tuple[str, range]:
    """Parse PATH[:LINE[-LINE]] into a path and a range, which is empty if no line is given."""
    if not (found := _LOCATION.fullmatch(given)):
        raise click.BadParameter("give PATH, PATH:LINE or PATH:FIRST-LAST")
    path, first, last = found.groups()
    lines = range(int(first), int(last or first) + 1) if first else range(0)
    if first and not lines:
        raise click.BadParameter(f"line {last} comes before line {first}")
    return path, lines


@click.command()
@click.argument("number", metavar="ID", type=ChangeId())
@click.argument("place", metavar="PATH[:LINE[-LINE]]", callback=_parse_location)
@click.argument("text")
def comment(number: int, place: tuple[str, range], text: str) -> None:
    """Comment on a line, a range or a file of a change.

    PATH is from the root, and LINE is in the new text. A TEXT of - is read from standard input.
    The comment goes to the agent with your decision, or with request-changes.
    """
    from proxy.change.text.encoding import decode
    from proxy.gate import decisions
    from proxy.review import comments

    if text == "-":
        text = decode(read_stream(sys.stdin.buffer, MB, "The comment")).text
    saved = comments.add_by_name(
        open_gate(), number, *place, text, decisions.user_label("command line")
    )
    click.echo(f"Comment {saved.id} is saved, in task {saved.task}")


@click.command()
@task_option("This task's comments, even if it is finished.")
@click.option("--prompt", is_flag=True, help="The latest comments, as a prompt for an agent.")
@click.option("--remove", metavar="N", type=WholeNumber(1), help="Remove this comment.")
@json_option
def comments(task: int | None, prompt: bool, remove: int | None, as_json: bool) -> None:
    """Print the comments on unfinished tasks.

    Each comment is shown with the current number of its line.
    """
    from proxy.frontend import reviews
    from proxy.review import outbox

    if sum((prompt, as_json, remove is not None)) > 1:
        raise click.UsageError("Give only one of --prompt, --remove and --json.")
    gate = open_gate()
    if remove is not None:
        reviews.remove_comment(gate, remove)
        click.echo(f"Removed comment {remove}")
        return
    by_task = reviews.comments_by_task(gate, task)
    if as_json:
        print_json_array(_as_json(placed) for found in by_task for placed in found)
    elif not by_task:
        (warn if prompt else click.echo)("There are no comments.")
    elif prompt:
        prompts = (outbox.as_prompt(outbox.latest_round(found)) for found in by_task)
        click.echo(visible_lines("\n\n".join(prompts)))
    else:
        click.echo("\n\n".join("\n".join(_format_comment(p)) for found in by_task for p in found))


@click.command("request-changes")
@task_option("The task whose comments to send.", required=True)
@click.option("--reason", default="", metavar="TEXT", help="The agent reads this first.")
def request_changes(task: int, reason: str) -> None:
    """Send a task back to its agent, with your comments.

    An agent that has ended is resumed in the background, in the same conversation and workspace.
    If it left no change, --reason is its next prompt. A held call cannot be amended, so it is
    rejected.
    """
    from console.text import describe
    from proxy.frontend import changes, reviews
    from proxy.gate import decisions

    gate = open_gate()
    request, way = reviews.send_back(gate, task, decisions.user_label("command line"), reason)
    click.echo(delivery.outcome(way, task, request.comments))
    for number in request.rejected:
        click.echo(f"Rejected {describe.name(changes.summary(gate, number))}")
    if request.kept and way.way != "nobody":
        click.echo(f"Kept {count(request.kept, 'staged change')} for it to amend")
    if way.cause:
        warn(delivery.nobody_advice(way.cause, task))


def confirm_if_sent_back(gate: "Gate", task: int) -> None:
    """Ask before a set that was sent back is approved. With no terminal, only warn."""
    from proxy.frontend import reviews

    if reviews.is_sent_back(gate, task):
        warn(delivery.SENT_BACK.format(task=task))
        if is_at_terminal() and not click.confirm("Take its work as it is?", err=True):
            raise Refusal("Nothing was written.")


@contextmanager
def warn_if_agent_stopped(gate: "Gate") -> Iterator[None]:
    """Warn, after the enclosed decision, if it has comments for an agent that has stopped."""
    from proxy.frontend import reviews

    listeners = reviews.ConnectedTasks(gate)
    yield
    for task in listeners.tasks_with_no_reader():
        can_resume = reviews.expected_delivery(gate, task).way == "resume"
        for line in delivery.after_decision(task, can_resume).splitlines():
            warn(line)


def _display_path(placed: "PlacedComment") -> str:
    from proxy.util.paths import relative, within

    root = placed.comment.root
    return relative(placed.path, root) if within(placed.path, root) else placed.path


def _format_comment(placed: "PlacedComment") -> Iterator[str]:
    from proxy.review import outbox

    comment, author = placed.comment, visible(placed.comment.author)
    yield f"Comment {comment.id}, task {comment.task}, by {author}, {comment.state}"
    for line in (*outbox.place_of(placed, comment.root), *comment.text.split("\n")):
        yield f"  {visible(line.expandtabs(4))}"


def _as_json(placed: "PlacedComment") -> dict[str, Any]:
    from console.text import describe

    comment = placed.comment
    return {
        "id": comment.id,
        "task": comment.task,
        "change": comment.change,
        "root": comment.root,
        "path": _display_path(placed) or None,
        "line": placed.first or None,
        "last_line": placed.last or None,
        "side": "old" if comment.removed else "new",
        "line_text": placed.without_secrets().quote if placed.first else None,
        "outdated": placed.outdated,
        "reverted": placed.reverted,
        "text": comment.text,
        "author": comment.author,
        "created": describe.timestamp(comment.created),
        "sent": describe.timestamp(comment.sent) if comment.sent and not comment.waiting else None,
        "waiting": comment.waiting,
    }
