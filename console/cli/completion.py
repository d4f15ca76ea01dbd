"""Define `writegate completion`, and tell the shell what each argument and option can be.

Click completes commands, flags and choices by itself. For any other value it offers nothing, not
even the file names that the shell would offer, so those are added here by the value's metavar.
"""

from collections.abc import Callable, Iterable
from typing import Any

import click
from click.shell_completion import CompletionItem, get_completion_class

from console.cli.values import NameChoice
from proxy.agents.registry import AGENTS
from proxy.util.paths import state_folder

Completer = Callable[[click.Context, str], list[CompletionItem]]


@click.command()
@click.argument("shell", metavar="bash|zsh|fish", type=NameChoice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands in a shell.

    \b
    Add one line to your shell's start-up file:
      ~/.bashrc    eval "$(writegate completion bash)"
      ~/.zshrc     eval "$(writegate completion zsh)"    (after compinit)
      config.fish  writegate completion fish | source
    """
    script = get_completion_class(shell)
    assert script
    root = click.get_current_context().find_root().command
    click.echo(script(root, {}, "writegate", "_WRITEGATE_COMPLETE").source())


class _Completed(click.ParamType[Any]):
    """Stands in for a parameter's type while a command line is completed."""

    name = "value"

    def __init__(self, completer: Completer) -> None:
        self._completer = completer

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        return self._completer(ctx, incomplete)


def add_completions(command: click.Command) -> None:
    """Make the command's paths and agents completable. The command cannot be run afterwards."""
    for parameter in command.params:
        if completer := _completer_for(parameter):
            parameter.type = _Completed(completer)


def _completer_for(parameter: click.Parameter) -> Completer | None:
    shown = parameter.metavar or parameter.human_readable_name
    if parameter.name == "agent":
        return _agents
    if "COMMAND" in shown:
        return _programs
    if "DIR" in shown:
        return folders
    return _files if "PATH" in shown or "FILE" in shown else None


def folders(_: click.Context, incomplete: str) -> list[CompletionItem]:
    return [CompletionItem(incomplete, type="dir")]


def _files(_: click.Context, incomplete: str) -> list[CompletionItem]:
    return [CompletionItem(incomplete, type="file")]


def _agents(context: click.Context, incomplete: str) -> list[CompletionItem]:
    """Offer the known agents and, to `start`, those that the config describes."""
    names = list(AGENTS)
    if context.command.name == "start":
        from proxy.config.file import ConfigFile

        names += ConfigFile(state_folder()).current().agent
    return _starting_with(incomplete, dict.fromkeys(names))


def _programs(context: click.Context, incomplete: str) -> list[CompletionItem]:
    """Offer the agents' programs as the first word of a command, and otherwise files."""
    programs = filter(None, (agent.client().program for agent in AGENTS.values()))
    found = [] if context.params.get("command") else _starting_with(incomplete, programs)
    return found or _files(context, incomplete)


def _starting_with(incomplete: str, words: Iterable[str]) -> list[CompletionItem]:
    return [CompletionItem(word) for word in words if word.startswith(incomplete)]
