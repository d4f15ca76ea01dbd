"""Parse `@path` mentions and `/command` lines in the user's chat message."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

# An @ after a letter is part of an email address, and an @ between backticks is code.
_START = r"(?<![^\s(\[{,;:\"'“‘])(?<!\w[\"'])@"
_QUOTED = r"\"(?P<double>(?:\\\"|[^\"\n])+)\"|'(?P<single>[^'\n]+)'|“(?P<curly>[^”\n]+)”"
_WORD = r"(?:\\ |\S)+"
_MENTION = re.compile(rf"```.*?```|`[^`\n]*`|{_START}(?:{_QUOTED}|(?P<bare>{_WORD}))", re.DOTALL)
_BEING_TYPED = r"(?P<path>\"[^\"\n]*|(?!\")(?:\\ |\S)*)\Z"
_COMMAND = re.compile(r"/([\w-]+)(?:\s+(.*))?", re.DOTALL)
_PUNCTUATION = re.compile(r"(?:['’]s)?[.,;:!?)\]}\"'”’]*\Z")
_LONGEST_NAME = 255


@dataclass(frozen=True)
class Mention:
    name: str  # This is the name as it was typed, without quotes.
    path: str


def mentions(text: str, roots: Sequence[str]) -> list[Mention]:
    """Return each mentioned file once.

    An unquoted name is the longest run of words that names a file.
    """
    found: dict[str, Mention] = {}
    for match in _MENTION.finditer(text):
        if match["bare"]:
            names = [*_candidate_names(text, *match.span("bare"))]
        elif quoted := match["double"] or match["single"] or match["curly"]:
            names = [quoted.replace('\\"', '"')]
        else:
            continue
        if names:
            located = [Mention(name, locate(name, roots)) for name in names]
            mention = next((m for m in located[::-1] if os.path.lexists(m.path)), located[0])
            found.setdefault(mention.path, mention)
    return [*found.values()]


def _candidate_names(text: str, start: int, first_end: int) -> Iterator[str]:
    """Yield the names that an unquoted mention could mean, shortest first.

    Each step adds one word, first without and then with its trailing punctuation.
    """
    line = text[first_end : first_end + _LONGEST_NAME].partition("\n")[0]
    for end in (0, *(word.end() for word in re.finditer(r"\S+", line))):
        name = text[start : first_end + end].replace("\\ ", " ")
        if not (plain := _PUNCTUATION.sub("", name)):
            return
        yield from (plain, name)


def locate(name: str, roots: Sequence[str]) -> str:
    """Return the path of `name` in the first root that has it, or else in the first root."""
    paths = [os.path.join(root, os.path.expanduser(name)) for root in roots or [os.getcwd()]]
    return next(filter(os.path.lexists, paths), paths[0])


def command(text: str) -> tuple[str, str] | None:
    """Split `/name rest` into the name and the rest. `/etc/hosts is…` is not a command."""
    match = _COMMAND.fullmatch(text.strip())
    return (match[1], match[2] or "") if match else None


def unquoted(name: str) -> str:
    if len(name) > 1 and name[0] + name[-1] in ('""', "''", "“”"):
        return name[1:-1].replace('\\"', '"')
    return name.replace("\\ ", " ")


def quote_path(path: str) -> str:
    """Return the path as it must be typed. A folder's quote stays open for the rest of the path."""
    if not re.search(r"[\s\"'“]", path):
        return path
    closing_quote = "" if path.endswith("/") else '"'
    return '"' + path.replace('"', '\\"') + closing_quote


def path_being_typed(before_cursor: str, commands: Sequence[str]) -> tuple[int, str] | None:
    """Return the start and the text of a path being typed after an @ or one of `commands`."""
    argument = re.match(r"/([\w-]+) +@?(?P<path>[^\n]*)\Z", before_cursor)
    if argument and argument[1] in commands:
        match: re.Match[str] | None = argument
    else:
        match = re.search(_START + _BEING_TYPED, before_cursor)
    if not match:
        return None
    return match.start("path"), match["path"].removeprefix('"').replace("\\ ", " ")
