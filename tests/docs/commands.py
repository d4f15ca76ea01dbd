"""Describe each command and flag, from the text that `--help` prints."""

import inspect
import re
import textwrap

import click

from console.cli import GROUPS, main
from tests.docs.markdown import paragraphs, prose, table

_TOP = click.Context(main, info_name="writegate")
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
    rows = [_row(option, context) for option in flags_of(name).values()]
    return paragraphs(
        f"### writegate {name}",
        f"```text\n{usage if rows else usage.replace(' [OPTIONS]', '')}\n```",
        *map(_paragraph, inspect.cleandoc(command.help).split("\n\n")),
        prose(command.epilog or ""),
        rows and table(("Flag", "Meaning"), rows),
    )


def _paragraph(text):
    if text.startswith("\b"):  # Click prints such a paragraph line by line.
        lines = textwrap.dedent(text.partition("\n")[2])
        return f"```text\n{lines}\n```"
    return prose(text)


def _row(option, context):
    spelled, help_text = option.get_help_record(context)
    default = _DEFAULT.search(help_text)
    notes = (
        meaning(option),
        default and f"Default: {prose(default[1])}.",
        option.required and "Required.",
        option.multiple and "Can be repeated.",
    )
    return f"`{spelled}`", " ".join(filter(None, notes))
