"""Refuse a patch with a notice that something is left out, such as "Binary files differ"."""

import re
from collections.abc import Collection

from proxy.change.patches.model import MIXED
from proxy.util.errors import Refusal

REMARK = "# Not in this patch: it "

_SUBMODULE = re.compile(
    r"Submodule .+ ([0-9a-f]{4,64}\.{2,3}[0-9a-f]{4,64}( \(.*\))?:?"
    r"|contains (modified|untracked) content)\s*$"
)
_OMISSIONS = {
    r"\*\*\* (Add|Delete|Update) File:": MIXED,
    r"Binary files? .* (differ|has changed)\s*$|Cannot display: file marked as a binary": (
        "leaves out a binary file. Use `git diff --binary`"
    ),
    r"Only in .*: ": "leaves out a new or deleted file. Use `diff -N`",
    r"Symbolic links .* differ\s*$": "leaves out a link. Use `git diff --no-index`",
    r"File .* while file ": ("leaves out a path whose type has changed. Use `git diff --no-index`"),
    r"Files .* differ\s*$": "leaves out a changed file. Use `diff -u` without `-q`",
    r"Common subdirectories: ": "leaves out a folder. Use `diff -r`",
    r"diff: .*: ": "leaves out a file that diff could not read",
    r"diff --(cc|combined) |\* Unmerged path ": (
        "is the diff of a merge, which has no single old version"
    ),
    rf"{REMARK}\w+ a file too large": "leaves out a file",
}
_COMPILED_OMISSIONS = [(re.compile(pattern), text) for pattern, text in _OMISSIONS.items()]
# Tools word the notice of a cut in many ways. Nearly all put it in brackets or beside an ellipsis.
_CUT_WORD = re.compile(
    r"(?i)\b(truncated|omitted|elided|snip(ped)?|clipped|cut (off|short|here)"
    r"|(more|remaining|hidden) (line|char|byte|file|hunk))"
)
_COUNT_OF_LINES = re.compile(r"(?i)\b\d[\d,]* lines")
_WORD_OF_CHANGE = re.compile(r"(?i)\b(chang|add|remov|delet|modif|touch|replac)")
_CUT_FRAME = re.compile(
    r"(?i)\W*([(\[<].*[)\]>]|(\.\.\.|…).*|(warning: )?(the )?"
    r"((output|diff|patch|content|response) (was |is |has been )?)?truncated\b.*)\W*"
)
_LONGEST_NOTICE = 300


def check(line: str, number: int, *, in_message: bool = False) -> None:
    """Refuse the patch if this line, which is in no hunk, is a notice.

    A commit message may say anything. Only git's notice of a submodule can follow one directly."""
    if omission := _omission(line, in_message):
        raise Refusal(f"The patch {omission}. Line {number}: {line.strip()[:200]}")


def check_prose(line: str, number: int) -> None:
    """Refuse the patch if a line outside its code block reports a truncation or names a file.

    Such a line is not the output of diff, so diff's other notices are not looked for.
    """
    if line.startswith("*** ") or _is_notice_of_cut(line.strip()):
        check(line, number)


def check_translated(line: str, number: int, folders: Collection[str]) -> None:
    """Refuse a line that names a folder that diff compared, as translated notices do.

    The folder counts at the start of a path, or before a colon and a file's name.
    """
    if "diff -" in line:  # The line is the command that made the patch.
        return
    for folder in folders:
        pattern = rf"(?a)(?<![\w/.-]){re.escape(folder)}(/|(?![\w.-])[^:]{{0,40}}[:\uff1a] *\S)"
        if re.search(pattern, line):
            raise possible_omission(line, number)


def possible_omission(line: str, number: int) -> Refusal:
    return Refusal(f"The patch may leave something out. Line {number}: {line.strip()[:200]}")


def _omission(line: str, in_message: bool) -> str:
    if _SUBMODULE.match(line):
        return "changes a submodule, whose commit a patch cannot change"
    if in_message:
        return ""
    for pattern, omission in _COMPILED_OMISSIONS:
        if pattern.match(line):
            return omission
    return "was cut short" if _is_notice_of_cut(line.strip()) else ""


def _is_notice_of_cut(line: str) -> bool:
    if len(line) > _LONGEST_NOTICE:
        return False
    counts_missing_lines = _COUNT_OF_LINES.search(line) and not _WORD_OF_CHANGE.search(line)
    return bool((_CUT_WORD.search(line) or counts_missing_lines) and _CUT_FRAME.fullmatch(line))
