"""Describe each command and flag, from the text that `--help` prints."""

import inspect
import re
import textwrap

import click

from console.cli import GROUPS, main
from tests.docs.markdown import paragraphs, prose, table

_TOP = click.Context(main, info_name="writegate")
# These commands share many flags with another one, whose section alone describes those.
_SHARES_WITH = {"start": "run", "try": "run", "install": "serve", "chat": "serve"}
_DEFAULT = re.compile(r"\s*\[default: (.*)\]$")


def parts():
    index = [
        (title, ", ".join(f"[`{name}`](#writegate-{name})" for name in names))
        for title, names in GROUPS.items()
    ]
    groups = (paragraphs(f"## {title}", *map(_section, names)) for title, names in GROUPS.items())
    return {"index": table(("Group", "Commands"), index), "commands": paragraphs(*groups)}


def flags_of(name):
    """Return the command's visible options, by the name of the parameter that each sets."""
    options = (p for p in main.get_command(_TOP, name).params if isinstance(p, click.Option))
    return {option.name: option for option in options if not option.hidden}


def meaning(option):
    """Return the option's help, without the default that it may end with."""
    return prose(_DEFAULT.sub("", option.help))


def _section(name):
    command = main.get_command(_TOP, name)
    context = click.Context(command, info_name=name, parent=_TOP)
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    rows, shared = _rows(name), []
    if other := _SHARES_WITH.get(name):
        shared = [row for row in rows if row in _rows(other)]
    own = [row for row in rows if row not in shared]
    listed = ", ".join(f"{spelled.split()[0].rstrip('`')}`" for spelled, _ in shared)
    return paragraphs(
        f"### writegate {name}",
        f"```text\n{usage if rows else usage.replace(' [OPTIONS]', '')}\n```",
        *map(_paragraph, inspect.cleandoc(command.help).split("\n\n")),
        prose(command.epilog or ""),
        own and table(("Flag", "Meaning"), own),
        shared and f"It also takes these flags of [`{other}`](#writegate-{other}): {listed}.",
    )


def _paragraph(text):
    if text.startswith("\b"):  # Click prints such a paragraph line by line.
        lines = textwrap.dedent(text.partition("\n")[2])
        return f"```text\n{lines}\n```"
    return prose(text)


def _rows(name):
    return [_row(option) for option in flags_of(name).values()]


def _row(option):
    spelled, help_text = option.get_help_record(_TOP)
    default = _DEFAULT.search(help_text)
    notes = (
        meaning(option),
        default and f"Default: {prose(default[1])}.",
        option.required and "Required.",
        option.multiple and "Can be repeated.",
    )
    return f"`{spelled}`", " ".join(filter(None, notes))
