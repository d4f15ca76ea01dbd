"""Define `writegate serve`, which runs the MCP file server, and the options that others reuse."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import click

from console.cli.common import imports_without_gc, open_gate, print_logs_escaped
from console.cli.values import NameChoice
from proxy.gate.enclosing_run import enclosing_run

F = TypeVar("F", bound=Callable[..., Any])


def _switch(name: str, help: str) -> Any:
    return click.option(name, is_flag=True, default=None, help=help)


_OPTIONS = [
    _switch("--read-only", "Offer no tool that changes a file, and take no checkpoint."),
    _switch("--no-delete", "Refuse deletes, and moves or copies that would overwrite a file."),
    _switch("--no-move", "Refuse moves."),
    _switch("--fixed-roots", "Let the agent add no directory while it is connected."),
    click.option(
        "--hold", metavar="SECONDS", help="How many seconds a call waits for you.  [default: 45]"
    ),
    _switch("--stage", "Answer each call at once, and keep the changes for review as one set."),
    click.option(
        "--max-file-size",
        metavar="SIZE",
        help="The largest file that may be written, copied or read whole.  [default: 100MB]",
    ),
    click.option(
        "--max-roots",
        metavar="N",
        help="The most directories that one agent may have.  [default: 50]",
    ),
    click.option(
        "--max-path-length",
        metavar="N",
        help="The most characters that a path may have.  [default: 4096; 260 on Windows]",
    ),
    click.option(
        "--max-pending",
        metavar="N",
        help="The most changes that one agent may have waiting.  [default: 10000]",
    ),
    click.option(
        "--max-reply",
        metavar="CHARACTERS",
        help="Cut a tool's reply to this many characters. 0 means no limit.",
    ),
]


def serve_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def given_flags(options: dict[str, Any]) -> dict[str, Any]:
    """Return the settings given on the command line, validated by the same model as the config."""
    with imports_without_gc():
        from pydantic import ValidationError

        from proxy.config.schema import UserSettings

    given = {name: value for name, value in options.items() if value not in (None, ())}
    try:
        return UserSettings.model_validate(given).model_dump(include=set(given))
    except ValidationError as error:
        first = error.errors()[0]
        flag = "--" + str(first["loc"][0]).replace("_", "-")
        raise click.BadParameter(
            first["msg"].removeprefix("Value error, "), param_hint=flag
        ) from None


def with_model_reply_limit(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options with a --max-reply that suits a model, unless the user has set one."""
    from proxy.config.file import ConfigFile
    from proxy.config.schema import MODEL_MAX_REPLY
    from proxy.util.paths import state_folder

    if options["max_reply"] or "max_reply" in ConfigFile(state_folder()).current().model_fields_set:
        return options
    return options | {"max_reply": str(MODEL_MAX_REPLY)}


class WrappingCommand(click.Command):
    """A command that stores the words after `--` in `ctx.meta["command"]`.

    Click would otherwise take those words for more directories.
    """

    no_command = "A server's command must follow `--`."

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        if args[end:] == ["--"]:
            ctx.fail(self.no_command)
        ctx.meta["command"] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


@click.command(cls=WrappingCommand)
@click.argument("folders", metavar="[DIR]...", nargs=-1)
@serve_options
@click.option(
    "--dialect",
    type=NameChoice(["standard", "atlas", "file-manager"]),
    help="The file server whose tool names and replies to use.  [default: standard]",
)
@click.option(
    "--deny-read",
    metavar="GLOB",
    multiple=True,
    help="Never let the agent read the paths that match.",
)
@click.option(
    "--hold-tool",
    metavar="NAME",
    multiple=True,
    help="Hold this tool of a wrapped server for approval.",
)
@click.option(
    "--pass-tool", metavar="NAME", multiple=True, help="Never hold this tool of a wrapped server."
)
@click.pass_context
def serve(ctx: click.Context, /, folders: tuple[str, ...], **options: Any) -> None:
    """Be an agent's MCP file server, over stdio.

    The agent can reach each DIR; with none, its client's MCP Roots. With a COMMAND, that MCP server
    does the work, and whatever it would change waits for you first. Every flag is also a key of
    config.toml.
    """
    import signal

    flags, command = given_flags(options), ctx.meta["command"]
    if not command and flags.keys() & {"hold_tool", "pass_tool"}:
        ctx.fail("--hold-tool and --pass-tool are for a wrapped server: add `-- COMMAND`.")
    if command and flags.get("max_reply"):
        ctx.fail("--max-reply is for our own tools: a wrapped server's replies pass as they are.")
    folders, flags = with_atlas_settings(folders, flags, os.environ)
    with imports_without_gc():
        from proxy.gate.inside_run import InnerGate
        from proxy.server import app

    print_logs_escaped()
    # Ctrl-C in a client's terminal reaches this process too. A KeyboardInterrupt would cancel the
    # held calls and withdraw their changes, which must stay pending after the agent has gone.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if run := enclosing_run():
        inner = InnerGate(run)
        app.serve(inner, inner.map_to_workspace(folders), flags, command)
    else:
        app.serve(open_gate(), folders, flags, command)


def with_atlas_settings(
    folders: Sequence[str], flags: dict[str, Any], environment: Mapping[str, str]
) -> tuple[tuple[str, ...], dict[str, Any]]:
    """Return the folders and flags, with those from the variables that atlas-mcp-files reads."""
    named = map(str.strip, environment.get("ATLAS_FILES_ROOTS", "").split(os.pathsep))
    if not folders and (folders := tuple(filter(None, named))):
        flags = {"dialect": "atlas"} | flags
    if environment.get("ATLAS_FILES_READONLY") == "1":
        flags = flags | {"read_only": True}
    return tuple(folders), flags
