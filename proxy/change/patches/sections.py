"""Split a unified diff into commits, and each commit into one section for each file."""

import re
from dataclasses import dataclass, field

from proxy.change.patches import names, notices
from proxy.change.patches.hunk_bounds import (
    CLOSING,
    COMMIT_START,
    HEADER,
    are_names,
    end_of_hunk,
    stray_line,
)
from proxy.util.errors import Refusal

MAIL_START = "From [0-9a-f]{40}(?:[0-9a-f]{24})? Mon Sep 17 "

_GIT_HEADER = re.compile(
    r"(old|new|new file|deleted file) mode |(rename|copy) (from|to) |(dis)?similarity |index "
)
_RECURSIVE_DIFF = re.compile(r"diff (.* )?(-[a-zA-Z]{0,20}r\w{0,20}|--recursive) ")
_DIFFSTAT_TOTAL = re.compile(r" (\d{1,9}) files? changed")
_FENCES = ("```", "~~~")


@dataclass
class PatchSection:
    """The lines of a patch that belong to one file."""

    # These are the `diff --git` line and the header lines under it.
    git_header: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # These are the `---` and `+++` lines.
    hunks: list[list[str]] = field(default_factory=list)  # Each hunk starts with its `@@` line.
    binary: list[str] = field(default_factory=list)  # These lines follow `GIT binary patch`.
    remark: str = ""  # This is Writegate's own line about an empty folder.
    is_recursive: bool = False  # This is True if `diff -r` wrote the section.
    end: int = 0  # This is the index past the section's last line.

    @property
    def is_in_git_header(self) -> bool:
        return bool(self.git_header) and not (self.names or self.hunks or self.binary)


@dataclass
class Commit:
    sections: list[PatchSection] = field(default_factory=list)
    listed_files: int = 0  # This is the diffstat's count, if the commit is a mail that has one.


def split(lines: list[str], first: int) -> list[Commit]:
    """Return the commits of the patch that starts at line `first`, skipping prose and messages."""
    return _Splitter(lines, first).split()


class _Splitter:
    def __init__(self, lines: list[str], first: int) -> None:
        self._lines, self._first = lines, first
        self._commits = [Commit()]
        self._section: PatchSection | None = None  # A further hunk would belong to this section.
        self._in_message = False
        self._is_fenced = sum(line.startswith(_FENCES) for line in lines[:first]) % 2 == 1
        self._in_prose = False  # This is True once the code block of a fenced patch has closed.
        # These are the indexes of the lines that may be notices from diff.
        self._possible_notices: list[int] = []
        self._compared_folders: list[str] = []

    def split(self) -> list[Commit]:
        self._check_introduction()
        at = self._first
        while at < len(self._lines):
            if end := self._read_file_part(at):
                assert self._section
                at = self._section.end = end
            elif COMMIT_START.match(self._lines[at]):
                at = self._start_commit(at)
            else:
                self._pass_over(at)
                at += 1
        for at in self._possible_notices:
            notices.check_translated(self._lines[at], at + 1, self._compared_folders)
        return self._commits

    def _check_introduction(self) -> None:
        """Refuse a notice, or a hunk whose header was cut off, just before the first file."""
        for at in reversed(range(self._first)):
            line = self._lines[at]
            if line == "\n" or line.startswith(_FENCES):
                return
            notices.check(line, at + 1)
            self._possible_notices.append(at)
            if HEADER.match(line):
                raise _missing_header_error(at)

    def _read_file_part(self, at: int) -> int | None:
        """If a part of a file's section starts here, add it, and return the index past it."""
        lines, line = self._lines, self._lines[at]
        if line.startswith("diff --git "):
            self._start_section().git_header.append(line)
            return at + 1
        if line.startswith(notices.REMARK):
            notices.check(line, at + 1)
            self._start_section().remark = line
            return at + 1
        section = self._section
        if are_names(lines, at):
            if not (section and section.is_in_git_header):
                section = self._start_section()
                section.is_recursive = at > 0 and bool(_RECURSIVE_DIFF.match(lines[at - 1]))
                if at > 0 and lines[at - 1].startswith("diff -") and not self._compared_folders:
                    self._compared_folders = _compared_folders(lines[at : at + 2])
            section.names = lines[at : at + 2]
            return at + 2
        if line.startswith("@@"):
            if not section or section.remark or section.binary:
                raise _missing_header_error(at)
            end = end_of_hunk(lines, at)
            section.hunks.append(lines[at:end])
            return end
        if section and section.is_in_git_header:
            return self._read_git_header_line(section, at)
        return None

    def _read_git_header_line(self, section: PatchSection, at: int) -> int | None:
        lines, line = self._lines, self._lines[at]
        if _GIT_HEADER.match(line):
            section.git_header.append(line)
            return at + 1
        if line == "GIT binary patch\n":
            end = next((n for n in range(at, len(lines)) if lines[n].isspace()), len(lines))
            if end == at + 1:
                raise Refusal("The patch's binary part is empty, so the patch was cut short.")
            section.binary = lines[at + 1 : end]
            return end
        if line[0] in "+-" and line.rstrip() not in ("--", "---"):
            raise stray_line(lines, at)
        return None

    def _start_section(self) -> PatchSection:
        self._section, self._in_message, self._in_prose = PatchSection(), False, False
        self._commits[-1].sections.append(self._section)
        return self._section

    def _start_commit(self, at: int) -> int:
        """Return the index of the next line to read, which is past the message if it has an end."""
        commit = Commit()
        self._commits.append(commit)
        self._section = None
        # `git log` indents a message, so that no line of it can be taken for anything else.
        self._in_message = self._lines[at].startswith("From ")
        if self._in_message and (diffstat := _find_diffstat(self._lines, at + 1)):
            self._in_message = False
            at, commit.listed_files = diffstat
        return at + 1

    def _pass_over(self, at: int) -> None:
        """Skip a line that belongs to no file, unless a change would be lost with it."""
        lines, line, section = self._lines, self._lines[at], self._section
        if line.startswith("Subject: "):
            self._section, self._in_message = None, True
        elif line.startswith(_FENCES):
            self._in_prose = self._is_fenced and not self._in_prose
        elif self._in_prose:
            notices.check_prose(line, at + 1)
        elif not line.startswith("    "):
            notices.check(line, at + 1, in_message=self._in_message)
            if not self._in_message:
                self._possible_notices.append(at)
        if not (section and section.hunks):
            return
        if line.startswith("diff -"):
            if not (are_names(lines, at + 1) or "".join(lines[at + 1 : at + 2]).startswith("@@")):
                raise Refusal(
                    f"Line {at + 1} of the patch starts a file, but no unified diff follows. The "
                    "patch may have been cut short."
                )
        elif section.is_recursive and section.end == at and _is_text(line):
            # Diff translates its notices, so any line of text here may be one.
            raise notices.possible_omission(line, at + 1)
        if line.startswith(("diff ", "Index: ", *_FENCES)):  # A later hunk may be another file's.
            self._section = None


def _compared_folders(labels: list[str]) -> list[str]:
    """Return the folders in which a file's `---` and `+++` lines differ."""
    old, new = (names.read_label(line, is_git=False).name or "" for line in labels)
    shared = names.common_ending(old, new).partition("/")[2]
    if not shared or old == new:
        return []
    return [name.removesuffix(f"/{shared}") for name in (old, new)]


def _is_text(line: str) -> bool:
    return not (line.isspace() or CLOSING.fullmatch(line) or line == "-- \n")


def _find_diffstat(lines: list[str], start: int) -> tuple[int, int] | None:
    """Return the last line of the diffstat that ends a mail's message, and its count of files."""
    follows_separator = False
    for at in range(start, len(lines)):
        line = lines[at]
        if line.startswith("From ") and COMMIT_START.match(line):
            break
        if follows_separator and (total := _DIFFSTAT_TOTAL.match(line)):
            return at, int(total[1])
        is_entry = line.startswith(" ") and " | " in line
        follows_separator = line == "---\n" or (follows_separator and is_entry)
    return None


def _missing_header_error(at: int) -> Refusal:
    return Refusal(
        f"Line {at + 1} of the patch starts a hunk with no file header. Put the file's `---` and "
        "`+++` lines before it."
    )
