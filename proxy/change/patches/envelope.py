"""Parse the `*** Begin Patch` format that Codex writes, whose hunks have no line numbers."""

import re
from collections.abc import Iterator

from proxy.change.patches.model import MIXED, FilePatch, ParsedPatch, PatchHunk, PatchLine, encoded
from proxy.util.errors import Refusal

NumberedLines = list[tuple[int, str]]

_BOUNDARY = re.compile(r"\*\*\* (Begin|End) Patch[ *]*\s*")
_FILE = re.compile(r"\*\*\* (Add|Delete|Update) File: *(\S.*?)\s*")
_MOVE = re.compile(r"\*\*\* Move to: *(\S.*?)\s*")
_END_OF_FILE = "*** End of File"
_ENVIRONMENT = "*** Environment ID:"  # Codex may write this line before the first file.


def parse(lines: list[str], before: int) -> ParsedPatch:
    """Parse a patch's lines. `before` is the number of lines that precede them in the text."""
    files: list[tuple[str, str, NumberedLines]] = []
    inside = False
    for number, line in enumerate(lines, before + 1):
        if _BOUNDARY.fullmatch(line):
            inside = "Begin" in line
        elif header := _FILE.fullmatch(line):
            files.append((header[1], header[2], []))
            inside = True
        elif inside and files:
            files[-1][2].append((number, line))
        elif inside and line.strip() and not line.startswith(_ENVIRONMENT):
            raise _unexpected_line(
                number, line, "`*** Add File:`, `*** Update File:` or `*** Delete File:`"
            )
        elif line.lstrip().startswith(("diff --git ", "@@")):
            raise Refusal(f"The patch {MIXED}. Line {number}: {line.strip()[:200]}")
    if inside:
        raise Refusal("The patch has no `*** End Patch`, so it may have been cut short.")
    return ParsedPatch(tuple((_parse_file(*file),) for file in files), is_envelope=True)


def _parse_file(action: str, name: str, body: NumberedLines) -> FilePatch:
    while body and body[-1][1] == "\n":
        body.pop()
    if action == "Delete":
        if body:
            raise _unexpected_line(*body[0], "the next file, since a deleted one has no lines")
        return FilePatch(name, None)
    if action == "Add":
        for number, line in body:
            if line[0] not in "+\n":
                raise _unexpected_line(number, line, "a line that starts with +")
        added = tuple(PatchLine("+", encoded(line.removeprefix("+"))) for _, line in body)
        return FilePatch(None, name, (PatchHunk(added, 0),))
    move = _MOVE.fullmatch(body[0][1]) if body else None
    if move:
        body = body[1:]
    if re.match(r"--- .*\n\+\+\+ .*\n@@", "".join(line for _, line in body[:3])):
        body = body[2:]  # Models add a unified diff's file names out of habit.
    hunks = tuple(_parse_hunks(body))
    if not (hunks or move):
        raise Refusal(f"The patch updates {name}, but has no hunk for it.")
    return FilePatch(name, move[1] if move else name, hunks)


def _parse_hunks(body: NumberedLines) -> Iterator[PatchHunk]:
    anchors: list[bytes] = []
    lines: list[PatchLine] = []
    for number, line in [*body, (0, "@@")]:
        at_end = line.rstrip() == _END_OF_FILE
        if line.startswith("@@") or at_end:
            if lines:
                yield PatchHunk(tuple(lines), None, tuple(anchors), at_end)
                anchors, lines = [], []
            # Models put a unified header here too, whose numbers they cannot know.
            anchor = "" if at_end else re.sub(r"^@@( -\d.*?@@| ?@@)?", "", line).strip()
            if anchor:
                anchors.append(encoded(anchor))
        elif line[0] in " +-":
            lines.append(PatchLine(line[0], encoded(line[1:])))
        elif line != "\n":
            raise _unexpected_line(number, line, "a line that starts with a space, + or -")
        elif lines:
            lines.append(PatchLine(" ", b"\n"))


def _unexpected_line(number: int, line: str, expected: str) -> Refusal:
    return Refusal(f"Line {number} of the patch is {line.rstrip()[:200]!r}. Expected {expected}.")
