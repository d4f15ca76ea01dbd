"""How Copilot CLI reads and applies a patch, as generated patches have shown."""

import re
from collections.abc import Iterator, Sequence

from proxy.agents.tools import text_edits
from proxy.agents.tools.patch_parser import WHITE_SPACE, Changes, Hunk, Parser, Section
from proxy.agents.tools.patch_style import (
    PLAIN_PUNCTUATION,
    Splice,
    Style,
    first_place,
    new_lines,
    old_lines,
)
from proxy.change.text.encoding import split_lines
from proxy.util.errors import Refusal

_LOOSE_PUNCTUATION = str.maketrans(
    PLAIN_PUNCTUATION | {"\u2212": "-", "\u2026": "...", text_edits.BOM: ""}
)


class _Parser(Parser):
    def split(self, text: str) -> list[str]:
        if re.search("\r(?!\n)", text):
            raise Refusal("Copilot CLI would take the patch's lone CR for a line's end.")
        return super().split(text)

    def anchor(self, line: str) -> str:
        """The anchor keeps the white space at its end too."""
        super().anchor(line)
        return line[3:]

    def add_line(self, section: Section, sign: str, text: str) -> None:
        """Blank lines before a file's first hunk are passed over."""
        if section.hunks or (sign + text).strip(self.white_space):
            super().add_line(section, sign, text)


class CopilotStyle(Style):
    """Copilot CLI takes the first lines that fit loosely, and indents the hunk to suit them. That
    is not imitated: a hunk is refused unless those first lines also fit exactly."""

    parser = _Parser()
    sees_mark, reuses_anchor, adds_over_files = True, True, False

    def find(self, lines: list[str], wanted: list[str], start: int) -> int | None:
        """An anchor may lack its indentation, unless a later line fits it better."""
        place = first_place(lines, wanted, start, _loosely)
        if place is not None and place != super().find(lines, wanted, start):
            raise Refusal(
                f"Copilot CLI may take line {place + 1} for {wanted[0][:200]!r}. Give `@@` a line "
                "that is unlike the others."
            )
        return place

    def find_hunk(self, lines: list[str], wanted: list[str], start: int) -> int | None:
        place = first_place(lines, wanted, start, _loosely)
        if place is None:
            return None
        first, *others = lines[place : place + len(wanted)]
        if [first.removeprefix(text_edits.BOM), *others] != wanted:
            raise Refusal(
                f"Copilot CLI would put a hunk at line {place + 1}, where the file's spacing or "
                "punctuation differs. Quote the file exactly, with more lines of context."
            )
        return place

    def forms(self, hunk: Hunk) -> Iterator[Changes]:
        yield hunk.lines

    def splices(self, lines: list[str], start: int, changes: Changes) -> Iterator[Splice]:
        """The whole hunk is one splice, with the file's own context."""
        if lines[start].startswith(text_edits.BOM) and not _starts_with_text_in_context(changes):
            raise Refusal("Copilot CLI would lose the byte order mark. Use Writegate's edit_file.")
        before, after = old_lines(changes), new_lines(changes)
        if not _loosely(before[0]) and len(after) < len(before):
            raise Refusal(
                "Copilot CLI can garble a hunk that starts with a blank line and removes lines. "
                "Start the hunk one line earlier."
            )
        there, new = iter(lines[start:]), []
        for sign, text in changes:
            line = text if sign == "+" else next(there)
            if sign != "-":
                new.append(line)
        yield Splice(start, len(before), new)

    def insertion_place(self, lines: list[str], hunk: Hunk, cursor: int) -> int:
        return cursor if hunk.anchor else len(lines)

    def ending(self, text: str) -> str:
        return line_ending(text)

    def created(self, lines: Sequence[str]) -> str:
        return "" if [*lines] == [""] else super().created(lines)

    def finished(self, old: str, new: str) -> str:
        new = text_edits.flat(new)
        if f"\n{new}".endswith("\n\n") or not old.endswith("\n"):
            new = new.removesuffix("\n")
        return text_edits.ended(new, self.ending(old))


def _starts_with_text_in_context(changes: Changes) -> bool:
    sign, text = changes[0]
    return sign == " " and bool(_loosely(text))


def line_ending(text: str) -> str:
    """The line ending that Copilot CLI takes a file to have. The first five lines decide."""
    return text_edits.mostly("".join(split_lines(text)[:5]))


def _loosely(line: str) -> str:
    return line.translate(_LOOSE_PUNCTUATION).strip(WHITE_SPACE)
