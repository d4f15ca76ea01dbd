"""Define `writegate hook`, which an agent runs before and after its own tool calls."""

import sys

import click

from console.cli.values import HoldSeconds, NameChoice
from proxy.agents.registry import AGENTS
from proxy.agents.spec import DEFAULT_HOLD


@click.command()
@click.argument("agent_name", metavar="|".join(AGENTS), type=NameChoice(AGENTS))
@click.option(
    "--hold",
    metavar="SECONDS",
    type=HoldSeconds(),
    default=DEFAULT_HOLD,
    help=f"When to deny. Keep it 10 under the hook's timeout.  [default: {DEFAULT_HOLD}]",
)
def hook(agent_name: str, hold: float) -> None:
    """Hold an agent's own edits, and record its commands.

    The agent runs this, with a tool call on standard input. `writegate install CLIENT --hooks`
    sets that up.
    """
    if sys.stdin.isatty():
        raise click.UsageError(
            f"The agent runs this. Try `writegate install {agent_name} --hooks`."
        )
    from proxy.hooks.process import answer_and_exit

    answer_and_exit(AGENTS[agent_name], hold)
