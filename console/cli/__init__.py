"""Define the `writegate` command, and import each subcommand only when it runs."""

import importlib
import io
import keyword
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from console.text.escape import visible_lines
from console.text.warnings import warn
from proxy import __version__
from proxy.util.errors import EXPECTED, explain

# This maps each command's name to the module that defines a function of that name.
COMMANDS = {
    "console": "open_console",
    "demo": "open_console",
    "start": "start",
    "stop": "start",
    "run": "run",
    "include": "include",
    "try": "try_command",
    "serve": "serve",
    "pending": "queue",
    "show": "queue",
    "approve": "decide",
    "reject": "decide",
    "land": "land",
    "branch": "land",
    "comment": "comments",
    "comments": "comments",
    "request-changes": "comments",
    "export": "queue",
    "propose": "propose",
    "tasks": "tasks",
    "hosts": "hosts",
    "log": "history",
    "undo": "history",
    "checkpoint": "checkpoints",
    "checkpoints": "checkpoints",
    "diff": "checkpoints",
    "restore": "checkpoints",
    "prune": "history",
    "watch": "live",
    "roots": "live",
    "rules": "rules",
    "chat": "chat",
    "install": "install",
    "uninstall": "uninstall",
    "doctor": "doctor",
    "hook": "hook",
}


@contextmanager
def _escape_usage_errors() -> Iterator[None]:
    """Escape control characters in click's usage errors.

    Click quotes what was typed unchanged, and a file's name may contain an escape sequence.
    """
    try:
        yield
    except click.UsageError as error:
        raise click.UsageError(visible_lines(error.format_message()), error.ctx) from None


class Writegate(click.Group):
    """The command group, which loads subcommands lazily and prints expected errors plainly."""

    def main(self, *args: Any, **options: Any) -> Any:
        # Windows gives a pipe or a file its old code page, which lacks most characters.
        use_utf8 = sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING")
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(
                    encoding="utf-8" if use_utf8 else None, errors="backslashreplace"
                )
        # On Windows, click would expand the % and * in a reason, a glob or a wrapped command.
        return super().main(*args, **options, windows_expand_args=False)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"console.cli.{COMMANDS[cmd_name]}")
        name = cmd_name.replace("-", "_")
        if keyword.iskeyword(name):
            name += "_"
        command: click.Command = getattr(module, name)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or args[0] not in (*COMMANDS, "--help", "-h", "--version"):
            args = ["console", *args]
        with _escape_usage_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        if os.environ.get("NO_COLOR"):
            ctx.color = False
        try:
            with _escape_usage_errors():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except EXPECTED as error:
            warn(explain(error))
            ctx.exit(1)


@click.group(
    "writegate",
    cls=Writegate,
    subcommand_metavar="[DIR]... | COMMAND [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="writegate", message="%(prog)s %(version)s")
def main() -> None:
    """A gate between an AI agent and your disk: every write waits for your approval.

    With no command, opens the console. Exit status: 0 done, 1 refused, 2 usage.
    """
