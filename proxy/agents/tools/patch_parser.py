"""Parse the text of an `apply_patch` call exactly as the agent that will apply it does.

Writegate's own patch reader forgives a model's mistakes. This parser must not, or the user would be
shown a patch that the agent then refuses, or reads differently.
"""

import re
from dataclasses import dataclass, field

from proxy.util.errors import Refusal

Changes = list[tuple[str, str]]  # Each line of a hunk is a pair of its sign and its text.

# This is Unicode's white space. Python's `strip` also removes four control characters, which no
# client does.
WHITE_SPACE = (
    " \t\n\v\f\r\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)
_BEGIN, _END, _END_OF_FILE = "*** Begin Patch", "*** End Patch", "*** End of File"
_FILE = re.compile(r"(?s)\*\*\* (Add|Delete|Update) File: (.+)")
_MOVE = "*** Move to: "
_HERE_DOCUMENT = re.compile(r"""(?s)<<(['"]?)EOF\1\n(.*)\nEOF""")


@dataclass
class ParsedHunk:
    anchor: str = ""  # This text follows `@@`, and is a line of the file before the hunk.
    lines: Changes = field(default_factory=list)
    at_end: bool = False  # If True, `*** End of File` follows the hunk.


@dataclass
class ParsedFile:
    """One file's part of a patch."""

    action: str  # The action is "Add", "Delete" or "Update".
    path: str
    moved_to: str = ""
    hunks: list[ParsedHunk] = field(default_factory=list)
    added: list[str] = field(default_factory=list)  # These are the lines of a new file.


class PatchParser:
    """The grammar that the clients share. A client's subclass says where that client differs."""

    white_space = WHITE_SPACE
    needs_first_anchor = False  # If True, even a file's first hunk must start with `@@`.
    allows_empty_hunks = False  # If True, two `@@` lines may follow each other.
    allows_bare_move = False  # If True, `*** Move to:` needs no hunk.
    allows_early_end_of_file = False  # If True, `*** End of File` may precede the first hunk.
    reads_past_end_of_file = True  # If True, another hunk may follow `*** End of File`.

    def split(self, text: str) -> list[str]:
        return re.split("\r?\n", text)

    def without_preamble(self, lines: list[str]) -> list[str]:
        """Return the lines after `*** Begin Patch`, starting at the first that names a file."""
        return lines

    def anchor(self, line: str) -> str:
        """Return the text to look for, with its indentation, from a line that starts with `@@`."""
        line = line.rstrip(self.white_space)
        if line != "@@" and not line.startswith("@@ "):
            raise _unexpected_line(line, "a space after `@@`")
        return line[3:]

    def read_blank_line(self, section: ParsedFile) -> None:
        """Read a line that has not even a sign as an empty line of context."""
        if section.action != "Update":
            raise _unexpected_line("", "a line that starts with +, or the next file")
        self.add_line(section, " ", "")

    def parse(self, text: str) -> list[ParsedFile]:
        sections: list[ParsedFile] = []
        for line in self.without_preamble(self._between_markers(text)):
            if header := _FILE.fullmatch(line.rstrip(self.white_space)):
                sections.append(ParsedFile(header[1], header[2]))
            elif not sections:
                raise _unexpected_line(
                    line, "`*** Add File:`, `*** Update File:` or `*** Delete File:`"
                )
            elif not line:
                self.read_blank_line(sections[-1])
            elif sections[-1].action == "Update":
                self._read_update_line(sections[-1], line)
            elif sections[-1].action == "Delete":
                raise _unexpected_line(line, "the next file, since a deleted file has no lines")
            elif line.startswith("+"):
                sections[-1].added.append(line[1:])
            else:
                raise _unexpected_line(line, "a line that starts with +")
        if not sections:
            raise Refusal("The patch names no file.")
        for section in sections:
            self._check_hunks(section)
        return sections

    def add_line(self, section: ParsedFile, sign: str, text: str) -> None:
        if not section.hunks and not self.needs_first_anchor:
            section.hunks.append(ParsedHunk())
        if section.hunks and not section.hunks[-1].at_end:
            section.hunks[-1].lines.append((sign, text))
        elif (sign + text).strip(self.white_space):
            raise _unexpected_line(sign + text, "`@@`, which starts a hunk")

    def _between_markers(self, text: str) -> list[str]:
        text = text.strip(self.white_space)
        if wrapped := _HERE_DOCUMENT.fullmatch(text):
            text = wrapped[2]
        lines = self.split(text)
        trimmed = [line.strip(self.white_space) for line in lines]
        if trimmed[0] != _BEGIN:
            raise Refusal(f"The patch has to start with `{_BEGIN}`.")
        if trimmed[-1] != _END:
            raise Refusal(f"The patch has to end with `{_END}`. It may have been cut short.")
        if _END in trimmed[:-1]:
            raise Refusal(f"The patch has `{_END}` twice. Put all its files in one patch.")
        return lines[1:-1]

    def _read_update_line(self, section: ParsedFile, line: str) -> None:
        trimmed, hunks = line.rstrip(self.white_space), section.hunks
        if trimmed.startswith(_MOVE) and not (hunks or section.moved_to):
            section.moved_to = trimmed.removeprefix(_MOVE)
        elif line.startswith("@@"):
            if hunks and hunks[-1].at_end and not self.reads_past_end_of_file:
                raise _unexpected_line(line, f"the next file after `{_END_OF_FILE}`")
            hunks.append(ParsedHunk(self.anchor(line)))
        elif trimmed == _END_OF_FILE and hunks and not hunks[-1].at_end:
            hunks[-1].at_end = True
        elif trimmed == _END_OF_FILE and not hunks and self.allows_early_end_of_file:
            pass  # The line is about no hunk, and the client passes over it.
        elif line[0] in " +-":
            self.add_line(section, line[0], line[1:])
        else:
            raise _unexpected_line(line, "a line that starts with a space, + or -")

    def _check_hunks(self, section: ParsedFile) -> None:
        may_be_bare = section.action != "Update" or (section.moved_to and self.allows_bare_move)
        if not (section.hunks or may_be_bare):
            raise Refusal(f"The patch has no hunk for {section.path}. Even a move needs one.")
        if not self.allows_empty_hunks and not all(hunk.lines for hunk in section.hunks):
            raise Refusal(f"A hunk for {section.path} has no lines. Give each hunk one `@@` line.")


def _unexpected_line(line: str, expected: str) -> Refusal:
    return Refusal(f"The patch has the line {line[:200]!r}. Expected {expected}.")
