"""Define the `writegate` command, and import each subcommand only when it runs."""

import importlib
import io
import keyword
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from console.cli.common import imports_without_gc
from console.text.escape import visible_lines
from console.text.warnings import warn
from proxy import __version__
from proxy.util.errors import EXPECTED, explain

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# The help lists the commands in these groups. Each command is mapped to the module that defines a
# function of its name.
GROUPS = {
    "Everyday": {
        "start": "start",
        "run": "run",
        "console": "open_console",
        "tasks": "tasks",
        "show": "queue",
        "land": "land",
        "undo": "undo",
        "demo": "open_console",
    },
    "Reviewing": {
        "pending": "queue",
        "approve": "decide",
        "reject": "decide",
        "comment": "comments",
        "comments": "comments",
        "request-changes": "comments",
        "try": "try_command",
        "include": "include",
        "hosts": "hosts",
        "secrets": "secret_files",
        "stop": "start",
    },
    "Moving work": {
        "branch": "land",
        "export": "queue",
        "propose": "propose",
    },
    "History and checkpoints": {
        "log": "history",
        "diff": "checkpoints",
        "restore": "checkpoints",
        "checkpoint": "checkpoints",
        "checkpoints": "checkpoints",
        "watch": "live",
        "prune": "history",
    },
    "Setting up": {
        "doctor": "doctor",
        "completion": "completion",
        "install": "install",
        "uninstall": "uninstall",
        "rules": "rules",
        "roots": "live",
    },
    "Other ways to connect an agent": {
        "serve": "serve",
        "hook": "hook",
        "chat": "chat",
    },
}
COMMANDS = {name: module for group in GROUPS.values() for name, module in group.items()}


@contextmanager
def _escape_usage_errors() -> Iterator[None]:
    """Escape control characters in click's usage errors.

    Click quotes what was typed unchanged, and a file's name may contain an escape sequence.
    """
    try:
        yield
    except click.UsageError as error:
        raise click.UsageError(visible_lines(error.format_message()), error.ctx) from None


def _require_folder_or_option(word: str, ctx: click.Context) -> None:
    """Refuse a first word that the console cannot take either, and suggest a command."""
    if not (
        ctx.resilient_parsing or word.startswith("-") or os.path.isdir(os.path.expanduser(word))
    ):
        from console.cli.suggestions import did_you_mean

        problem = f"{word!r} is neither a command nor a directory.\n{did_you_mean(word, COMMANDS)}"
        raise click.UsageError(problem.rstrip(), ctx)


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
        with imports_without_gc():
            module = importlib.import_module(f"console.cli.{COMMANDS[cmd_name]}")
        name = cmd_name.replace("-", "_")
        if keyword.iskeyword(name):
            name += "_"
        command: click.Command = getattr(module, name)
        if ctx.resilient_parsing:  # The shell is asking how to complete a word.
            from console.cli.completion import add_completions

            add_completions(command)
        return command

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        from console.cli.completion import folders

        return super().shell_complete(ctx, incomplete) or folders(ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        room = formatter.width - width - 4
        for title, names in GROUPS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            rows = zip(names, (each.get_short_help_str(room) for each in commands), strict=True)
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in rows])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _escape_usage_errors():
            if args and args[0] not in (*COMMANDS, "--help", "-h", "--version"):
                _require_folder_or_option(args[0], ctx)
                args = ["console", *args]
            elif not (args or ctx.resilient_parsing):
                args = ["console"]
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
    epilog="Exit status: 0 done, 1 refused, 2 usage. Each command has its own --help.",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="writegate", message="%(prog)s %(version)s")
def main() -> None:
    """A gate between an AI agent and your disk: every write waits for your approval.

    \b
      writegate start "Add VAT to invoices"   an agent works in a private copy
      writegate                               you review what it did
      writegate land --task 1                 what you approve is committed
    """
