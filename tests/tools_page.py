"""Write docs/reference/mcp-tools.md from the tables of the dialects."""

import json
import sys

from proxy.config.schema import Settings
from proxy.server import dialects, resources

INTRODUCTION = """\
# Tools

<!-- Generated from the code: python -m tests.tools_page > docs/reference/mcp-tools.md -->

What an agent can call. `--dialect` chooses one of the three sets of tools. The resources, the
prompts and the plain JSON-RPC methods are served beside each. [Switching](switching.md) compares
them with the servers that they replace.

A read answers at once. Every other call is held until you decide, or staged under `--stage`. A path
is absolute, starts with `~` or `file://`, or is relative to the first allowed directory.

## Arguments as models send them

| Sent | Taken as |
|---|---|
| `dry_run`, `StartLine` | The argument of that name, whatever its case and underscores. |
| `"2"`, `"true"`, a list or an object as JSON text | The number, boolean, list or object. |
| One item where a list is wanted | A list of one. |
| `null` or `""` for an optional argument | Not given. |
| `head: 0` or `tail: 0` beside another range | Not given. |
| `dryRun`, `preview`, `check`, `append`, `mode` or `encoding`, where a change cannot \
honour it | An error. |
| `overwrite: false` or `createOnly` in a write | An error if the file exists. |
| `offset`, `limit` | In a read, the first line's number and how many lines. In a search or the \
standard dialect's listings, how many results to skip and to return. |
| `depth`, `maxDepth` | How many levels a search, a tree or `list_directory` goes down. |
| `ignoreCase`, `-i`, `caseSensitive` | Whether case matters in a search. |
| An argument that clients add, such as `sessionId` or `explanation` | Ignored. |
| Any other unknown argument | Ignored, and a note in the reply names it. |

## Long replies

Under `--max-reply`, a tool's reply is cut to that many characters, and a note says how to get the
rest. Media, resources, plain JSON-RPC methods, a wrapped server's replies and news of your
decisions are not cut.

| Reply | Is cut |
|---|---|
| A read | After a whole line, with the `startLine` to go on from. A `tail` keeps its end. |
| A listing or a search | Between results. |
| `directory_tree` | Below the deepest level that fits whole. It stays JSON. |
| The atlas dialect's | Within `entries` or `content`. It stays JSON, and gains a `note`. |

## Documents, encodings and media

A Word, Excel or other zipped document, an older Office file and a PDF are known by their first
bytes. They are not read or searched as text, and a write, an append or an edit is refused. A PDF
can be replaced by another PDF, or patched.

| A whole-file write with | Is saved as |
|---|---|
| No `encoding` | The file's byte order mark says, with that mark. Else UTF-8. |
| `utf-8`, `utf-8-sig` | UTF-8, without a mark and with one. |
| `utf-16` | UTF-16 with a mark. |
| `utf-16le`, `utf-16be` | That, with a mark only if the file had the same one. |
| `windows-1252`, `shift_jis` and so on | That. A character that it lacks is an error. |

`read_media_file` goes by the bytes. PNG, JPEG, GIF and WebP come as images, and MP3, WAV, Ogg and
FLAC as audio. All else is an embedded resource.

## Protocol errors

A line that does not parse gets -32700, with the request's `id` if that can be made out, and else
`"id": null`. MCP's schema would leave that `id` out, but JSON-RPC and MCP's Python SDK require it.
A missing resource gets -32602 under MCP 2026-07-28 and -32002 under earlier versions, with its
`uri` in `data`.
"""
SECTIONS = {
    "standard": (
        "The standard dialect",
        "A reply is text, repeated in `structuredContent.content` except for [the agents that "
        "would pass both to their model](clients.md#what-the-model-receives). A failure is an "
        "`isError` result that says what to do next.",
    ),
    "atlas": (
        "The atlas dialect",
        "A reply is one text block that holds a JSON object. It gains `note` when there is more "
        "to say, such as that only some hunks were approved, and `staged` under `--stage`.",
    ),
    "file-manager": ("The file-manager dialect", "A reply is one text block."),
    "plain": (
        "Plain JSON-RPC methods",
        "They need no MCP handshake. Arguments go in `params.arguments`, and a failure is the "
        "JSON-RPC error -32602. A result gains `note` and `staged` as in the atlas dialect, and "
        "`notice` for news of staged changes. When the hold runs out, repeat the request on the "
        "same connection to hear how it ended.",
    ),
}
SWITCHES = ("read_only", "no_delete", "no_move", "fixed_roots")


def page():
    parts = [INTRODUCTION]
    for name, (title, text) in SECTIONS.items():
        parts.append(f"## {title}\n\n{text}\n")
        parts += map(_tool, dialects.named(name).tools.values())
    prompts = "".join(f"| `{name}` | {p.description} |\n" for name, p in resources.PROMPTS.items())
    parts.append(
        "## Resources and prompts\n\n"
        f"The template `{resources.TEMPLATE}` gives a file: as `text`, or as a `blob` if it is "
        "binary or does not decode. Each prompt takes a `path` and includes that file's content. "
        "Both complete paths, and obey the same roots, rules and limits as the tools.\n\n"
        f"| Prompt | Asks the model to |\n|---|---|\n{prompts}"
    )
    return "\n".join(parts)


def _tool(tool):
    facts = ["Held." if tool.changes else "Read."] if tool.effect != "wait" else []
    if tool.forbidden_by(Settings()):
        facts.append("Only under `--stage`.")
    forbidding = [tool.forbidden_by(Settings(stage=True, **{name: True})) for name in SWITCHES]
    if flags := [f"`{flag}`" for flag in forbidding if flag]:
        facts.append(f"Not under {' or '.join(flags)}.")
    text = f"### `{tool.name}`\n\n{_plain(tool.description)}\n\n{' '.join(facts)}\n"
    rows = "".join(_rows(tool.schema))
    return text + (rows and f"\n| Argument | Type | Default | Meaning |\n|---|---|---|---|\n{rows}")


def _rows(schema, prefix=""):
    for name, argument in schema["properties"].items():
        items = argument.get("items", {})
        kind = f"list of {items['type']}" if items else argument["type"]
        kind = " or ".join(f"`{choice}`" for choice in argument.get("enum", ())) or kind
        default = f"`{json.dumps(argument['default'])}`" if "default" in argument else "none"
        default = "required" if name in schema.get("required", ()) else default
        yield f"| `{prefix}{name}` | {kind} | {default} | {_plain(argument['description'])} |\n"
        if "properties" in items:
            yield from _rows(items, f"{name}[].")


def _plain(text):
    return text.replace("*", "\\*")


if __name__ == "__main__":
    sys.stdout.buffer.write(page().encode())
