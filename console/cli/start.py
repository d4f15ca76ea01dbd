"""Define `writegate start` and `writegate stop`, for agents that work in the background."""

import sys
from typing import TYPE_CHECKING

import click

from console.cli.access_options import opening_options
from console.cli.common import imports_without_gc, is_at_terminal, open_gate, silence_libraries
from console.cli.filters import TaskId, task_option
from console.text.warnings import warn
from proxy.change.access import Access
from proxy.util.errors import Refusal
from proxy.util.units import count

if TYPE_CHECKING:
    from collections.abc import Sequence


class _StartCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Take a sentence that starts with a dash for the prompt, even with no `--` before it."""
        options = {name for parameter in self.params for name in parameter.opts}

        def is_sentence(word: str) -> bool:
            has_space = any(map(str.isspace, word))
            return word.startswith("-") and has_space and word.partition("=")[0] not in options

        if "--" not in args and (prompts := [*filter(is_sentence, args)]):
            args = [*(word for word in args if word not in prompts), "--", *prompts]
        return super().parse_args(ctx, args)


@click.command(cls=_StartCommand)
@click.argument("words", metavar="PROMPT", nargs=-1)
@click.option("--agent", metavar="NAME", help="The agent.  [default: default_agent, or ask]")
@click.option("--root", metavar="DIR", help="The project.  [default: git's top level, or here]")
@opening_options
@click.option("--supervise", type=TaskId(), hidden=True)
def start(
    words: tuple[str, ...],
    agent: str | None,
    root: str | None,
    access: Access,
    supervise: int | None,
) -> None:
    """Give an agent a task to do in the background.

    It works in a private copy of the project, in the sandbox, and goes on when this terminal is
    closed. The task's number is printed. With - as the PROMPT, it is read from standard input.
    """
    if supervise is not None:
        _supervise(supervise)
        return
    if not words:
        raise click.UsageError('Say what to do, as in `writegate start "Add VAT to invoices"`.')
    with imports_without_gc():
        from proxy.background import launch
        from proxy.background.choice import AgentNotChosen
        from proxy.run import project_root

    prompt = _read_prompt(launch.LONGEST_PROMPT) if words == ("-",) else " ".join(words)
    gate = open_gate()
    if is_at_terminal():
        from console.cli.secret_files import ask_once

        ask_once(gate, project_root.choose_root(gate, root), access)
    try:
        task = launch.start(gate, prompt, agent, root, access)
    except AgentNotChosen as several:
        if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
            raise
        task = launch.start(gate, prompt, _ask_for_agent(several.names), root, access)
    click.echo(task)
    if sys.stderr and sys.stderr.isatty():
        warn(f"Task {task} is working. Follow it with `writegate`, or `writegate tasks`.")


@click.command()
@task_option("The task to end.", required=True)
def stop(task: int) -> None:
    """End a task's agent, and keep its work for review.

    A task that has failed or was stopped, and has nothing to review, becomes done.
    """
    from proxy.frontend import tasks

    gate = open_gate()
    if tasks.stop(gate, task):
        waiting = tasks.status_of(gate, task).open_changes
        work = f"Its work is kept: {count(waiting, 'change')}." if waiting else "It left no change."
        click.echo(f"Stopped task {task}. {work}")
    elif tasks.dismiss(gate, task):
        click.echo(f"Task {task} had ended with nothing to review. It is now done.")
    elif (now := tasks.status_of(gate, task)).connected:
        raise Refusal(f"Writegate did not start task {task}'s agent. End it where it runs.")
    else:
        click.echo(f"Task {task} has ended already. Its status is {now.status}.")


def _supervise(task: int) -> None:
    with imports_without_gc():
        from proxy.background.supervisor import Supervisor

    silence_libraries()
    Supervisor(open_gate(), task).carry_out()


def _read_prompt(longest: int) -> str:
    data = sys.stdin.buffer.read(longest + 1) if sys.stdin else b""
    if len(data) > longest:
        raise Refusal(f"The prompt has more than {longest:,} bytes, which is the limit.")
    return data.decode(errors="replace")


def _ask_for_agent(names: "Sequence[str]") -> str:
    warn("Several agents are installed. To skip this question, set default_agent in the config.")
    name: str = click.prompt("Agent", type=click.Choice(names), default=names[0], err=True)
    return name
