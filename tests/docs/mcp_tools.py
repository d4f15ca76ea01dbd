"""Describe each tool and prompt of the server, from the tables of the dialects."""

import json

from proxy.config.schema import Settings
from proxy.server import dialects, resources
from tests.docs.markdown import paragraphs, prose, table

_DIALECTS = ("standard", "atlas", "file-manager", "plain")
_SWITCHES = ("read_only", "no_delete", "no_move", "fixed_roots")
_ANY_PATH = "Absolute, or relative to the first allowed directory"  # The page says this once.


def parts():
    found, described = {}, {}
    for name in _DIALECTS:
        sections = []
        for tool in dialects.named(name).tools.values():
            text = _description(tool)
            if text in described:
                text = f"The same as {described[text]}."
            else:
                described[text] = f"`{tool.name}` in the {name} dialect"
            sections.append(f"### `{tool.name}`\n\n{text}")
        found[name] = paragraphs(*sections)
    prompts = ((f"`{name}`", prompt.description) for name, prompt in resources.PROMPTS.items())
    return found | {"prompts": table(("Prompt", "What it asks of the model"), prompts)}


def _description(tool):
    sentences = [prose(tool.description)]
    rows = list(_arguments(tool.schema))
    paths = [row for row in rows if row[2:] == ("required", _ANY_PATH)]
    rows = [row for row in rows if row not in paths]
    if paths:
        sentences.append(f"It requires {' and '.join(name for name, *_ in paths)}.")
    if tool.changes and tool.effect != "wait":
        sentences.append("**Needs approval.**")
    if tool.forbidden_by(Settings()):
        sentences.append("It is offered only with `--stage`.")
    forbidding = (tool.forbidden_by(Settings(stage=True, **{name: True})) for name in _SWITCHES)
    if flags := [f"`{flag}`" for flag in forbidding if flag]:
        sentences.append(f"Removed by {' or '.join(flags)}.")
    headings = ("Argument", "Type", "Default", "Meaning")
    return paragraphs(" ".join(sentences), rows and table(headings, rows))


def _arguments(schema, prefix=""):
    for name, argument in schema["properties"].items():
        items = argument.get("items", {})
        kind = f"list of {items['type']}" if items else argument["type"]
        kind = " or ".join(f"`{choice}`" for choice in argument.get("enum", ())) or kind
        default = f"`{json.dumps(argument['default'])}`" if "default" in argument else ""
        default = "required" if name in schema.get("required", ()) else default
        yield f"`{prefix}{name}`", kind, default, prose(argument["description"])
        if "properties" in items:
            yield from _arguments(items, f"{name}[].")
