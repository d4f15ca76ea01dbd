"""Define `writegate hosts`, which lists, adds and takes back the answers about hosts."""

from typing import TYPE_CHECKING, Any

import click

from console.cli.common import json_option, open_gate, print_json_array
from console.cli.filters import task_option
from console.text.escape import visible
from proxy.util.errors import Refusal

if TYPE_CHECKING:
    from proxy.change.hosts import HostAnswer
    from proxy.queue.state import Gate


@click.command()
@click.option("--allow", metavar="HOST[:PORT]", help="Allow it, by default for this project.")
@click.option("--forget", metavar="HOST[:PORT]", help="Take back the answers about it.")
@task_option("For this task. Alone, it also lists what the task reached.")
@click.option("--root", metavar="DIR", help="For this project.")
@click.option("--everywhere", is_flag=True, help="For every project.")
@json_option
def hosts(
    allow: str | None,
    forget: str | None,
    task: int | None,
    root: str | None,
    everywhere: bool,
    as_json: bool,
) -> None:
    """List your remembered answers about hosts, or change them.

    A command that is running follows at once. `--allow localhost:5432 --task 7` opens that service
    of yours to task 7.
    """
    from console.text import describe
    from proxy.gate import host_answers
    from proxy.run import project_root

    if allow is not None and forget is not None:
        raise click.UsageError("Give either --allow or --forget.")
    if (task is not None) + (root is not None) + everywhere > 1:
        raise click.UsageError("Give only one of --task, --root and --everywhere.")
    gate = open_gate()
    is_for_project = root is not None or (allow is not None and task is None and not everywhere)
    project = project_root.choose_root(gate, root) if is_for_project else ""
    if allow is not None:
        answer = host_answers.allow(gate, allow, task=task, project=project)
        click.echo(f"Allowed {answer.pattern} {describe.answer_scope(answer)}.")
        return
    answers = _chosen_answers(gate, task, project, everywhere)
    if forget is not None:
        _forget(gate, forget, [answer for answer in answers if task in (None, answer.task)])
    elif as_json:
        print_json_array(map(_as_json, answers))
    else:
        _print(gate, answers, task)


def _chosen_answers(
    gate: "Gate", task: int | None, project: str, everywhere: bool
) -> list["HostAnswer"]:
    from proxy.frontend import hosts

    if task is not None:
        return hosts.answers_for(gate, task)
    answers = hosts.all_answers(gate)
    if everywhere:
        return [answer for answer in answers if answer.scope == "everywhere"]
    return [answer for answer in answers if project in ("", answer.project)]


def _forget(gate: "Gate", text: str, answers: list["HostAnswer"]) -> None:
    from console.text import describe
    from proxy.change.hosts import HostPattern
    from proxy.gate import host_answers

    try:
        pattern = str(HostPattern.parse(text))
    except ValueError as cause:
        raise click.BadParameter(str(cause), param_hint="--forget") from None
    if not (answers := [answer for answer in answers if answer.pattern == pattern]):
        raise Refusal(f"No such answer about {pattern} is remembered. See `writegate hosts`.")
    host_answers.forget(gate, answers)
    for answer in answers:
        verb = "allowed" if answer.allowed else "refused"
        click.echo(f"{pattern} is no longer {verb} {describe.answer_scope(answer)}.")


def _print(gate: "Gate", answers: list["HostAnswer"], task: int | None) -> None:
    from console.cli import printing
    from console.text import describe
    from proxy.frontend import hosts
    from proxy.run.network.summary import advice, traffic_lines

    rows = [
        [
            answer.pattern,
            "allowed" if answer.allowed else "refused",
            describe.answer_scope(answer),
            visible(answer.reason),
        ]
        for answer in answers
    ]
    click.echo("\n".join(printing.aligned(rows)) or "No answer is remembered.")
    if task is not None:
        traffic = hosts.traffic(gate, task)
        unanswered = hosts.unanswered(gate, task)
        for line in (*traffic_lines(traffic, len(traffic)), *advice(unanswered, task)):
            click.echo(line)


def _as_json(answer: "HostAnswer") -> dict[str, Any]:
    from console.text import describe

    return {
        "host": answer.pattern,
        "allowed": answer.allowed,
        "scope": answer.scope,
        "task": answer.task or None,
        "root": answer.project or None,
        "reason": answer.reason or None,
        "time": describe.timestamp(answer.time),
    }
