"""Predict where an agent places the hunks of an `apply_patch` call, and what it then writes."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from proxy.agents.tools.patch_parser import Changes, ParsedHunk, PatchParser
from proxy.agents.tools.text_edits import SavedText
from proxy.change.text.encoding import split_lines
from proxy.util.errors import Refusal

Spelling = Callable[[str], str]

# The clients treat this punctuation as ASCII when nothing else matches.
PLAIN_PUNCTUATION = {
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015", "-"),
    **dict.fromkeys("\u2018\u2019\u201a\u201b", "'"),
    **dict.fromkeys("\u201c\u201d\u201e\u201f", '"'),
    "\xa0": " ",
}


class Splice(NamedTuple):
    """New lines, with no endings yet, in place of `length` lines of the file from `start` on."""

    start: int
    length: int
    lines: list[str]


class PatchStyle:
    """The way of patching that the clients share. A client's subclass says where it differs."""

    parser = PatchParser()
    punctuation = PLAIN_PUNCTUATION
    sees_mark = False  # If True, a byte order mark is part of the first line.
    seeks_end = True  # If True, the client obeys `*** End of File`.
    # If True, a hunk may match the anchor of a preceding hunk that only adds lines.
    reuses_anchor = False
    adds_over_files = True

    def ending(self, text: str) -> str:
        """Return the line ending that the client gives to the lines that it adds to this text."""
        return "\n"

    def without_ending(self, line: str) -> str:
        return line.removesuffix("\n").removesuffix("\r")

    def spellings(self) -> Iterator[Spelling]:
        """Yield the ways to normalize lines for comparison, strictest first.

        Each is tried on the whole rest of the file before the next.
        """
        white_space, table = self.parser.white_space, str.maketrans(self.punctuation)
        yield lambda line: line
        yield lambda line: line.rstrip(white_space)
        yield lambda line: line.strip(white_space)
        yield lambda line: line.strip(white_space).translate(table)

    def insertion_place(self, lines: list[str], hunk: ParsedHunk, cursor: int) -> int:
        """Return where a hunk with no old lines goes. `cursor` is just past the hunk's anchor."""
        return len(lines)

    def find(self, lines: list[str], wanted: list[str], start: int) -> int | None:
        places = (first_place(lines, wanted, start, spelled) for spelled in self.spellings())
        return next((place for place in places if place is not None), None)

    def find_hunk(self, lines: list[str], wanted: list[str], start: int) -> int | None:
        """Return where a hunk's old lines are. Override this if hunks are found unlike anchors."""
        return self.find(lines, wanted, start)

    def forms(self, hunk: ParsedHunk) -> Iterator[Changes]:
        """Yield the hunk's lines, and then the same without the last old line if that is empty."""
        yield hunk.lines
        if old_lines(hunk.lines)[-1] == "":
            shorter = _without_last(hunk.lines, "-")
            yield _without_last(shorter, "+") if new_lines(shorter)[-1:] == [""] else shorter

    def splices(self, lines: list[str], start: int, changes: Changes) -> Iterator[Splice]:
        """Yield a splice for each run of changed lines, so that context lines stay unchanged."""
        for is_context, group in groupby(changes, key=lambda change: change[0] == " "):
            run = list(group)
            if not is_context:
                yield Splice(start, len(old_lines(run)), new_lines(run))
            start += len(old_lines(run))

    def finished(self, old: str, new: str) -> str:
        """Return the patched text after the client's final adjustments."""
        return new

    def created(self, lines: Sequence[str]) -> str:
        """Return the text of a new file."""
        return "".join(f"{line}\n" for line in lines)

    def patched(self, old: bytes, hunks: Sequence[ParsedHunk]) -> bytes:
        """Return the file's bytes after the client has applied the hunks."""
        saved = SavedText.of(old)
        if self.sees_mark:
            saved = SavedText(saved.mark + saved.text)
        ending, lines = self.ending(saved.text), split_lines(saved.text)
        splices = [*self._all_splices([*map(self.without_ending, lines)], hunks)]
        if lines and not lines[-1].endswith("\n"):
            lines[-1] += ending
        splices.sort(key=lambda splice: splice.start)
        for start, length, new in reversed(splices):
            lines[start : start + length] = [line + ending for line in new]
        return saved.encode_like(self.finished(saved.text, "".join(lines)))

    def _all_splices(self, lines: list[str], hunks: Sequence[ParsedHunk]) -> Iterator[Splice]:
        cursor = 0
        for hunk in hunks:
            if hunk.anchor:
                if (place := self.find(lines, [hunk.anchor], cursor)) is None:
                    raise _no_anchor(hunk.anchor)
                cursor = place + 1
            if not old_lines(hunk.lines):
                yield Splice(self.insertion_place(lines, hunk, cursor), 0, new_lines(hunk.lines))
                if hunk.anchor and self.reuses_anchor:
                    cursor -= 1
                continue
            start, changes = self._locate_hunk(lines, hunk, cursor)
            cursor = start + len(old_lines(changes))
            yield from self.splices(lines, start, changes)

    def _locate_hunk(self, lines: list[str], hunk: ParsedHunk, cursor: int) -> tuple[int, Changes]:
        """Return where the hunk starts, and the form of its lines that matches there."""
        for changes in self.forms(hunk):
            wanted, first = old_lines(changes), cursor
            if hunk.at_end and self.seeks_end and wanted:
                first = max(cursor, len(lines) - len(wanted))
            if (start := self.find_hunk(lines, wanted, first)) is not None:
                return start, changes
        raise Refusal(
            f"The lines from {old_lines(hunk.lines)[0][:200]!r} on are not there. Read the file "
            "again, and quote it exactly."
        )


def first_place(lines: list[str], wanted: list[str], start: int, spelled: Spelling) -> int | None:
    """Return the first index from `start` at which `wanted` matches, compared by `spelled`."""
    have, want = [*map(spelled, lines[start:])], [*map(spelled, wanted)]
    for place in range(len(have) - len(want) + 1):
        if have[place : place + len(want)] == want:
            return start + place
    return None


def old_lines(changes: Changes) -> list[str]:
    return [text for sign, text in changes if sign != "+"]


def new_lines(changes: Changes) -> list[str]:
    return [text for sign, text in changes if sign != "-"]


def _without_last(changes: Changes, side: str) -> Changes:
    """Remove the last line of the old side ("-") or the new side ("+").

    A context line stays on the other side.
    """
    last = max(place for place, (sign, _) in enumerate(changes) if sign in (side, " "))
    sign, text = changes[last]
    other_side = "+" if side == "-" else "-"
    kept = [(other_side, text)] if sign == " " else []
    return changes[:last] + kept + changes[last + 1 :]


def _no_anchor(anchor: str) -> Refusal:
    if re.match(r"-\d+(,\d+)? \+\d", anchor):
        return Refusal("This tool takes no line numbers. Start the hunk with `@@` alone.")
    return Refusal(f"The line {anchor[:200]!r}, which `@@` names, is not there.")
