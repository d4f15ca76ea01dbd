"""Cutting a unified diff into its files, with the counts in its hunks' headers put right."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from proxy.change.patches.parts import MIXED
from proxy.errors import Refusal

REMARK = "# Not in this patch: it "
UNNUMBERED = "unnumbered"  # stands in a mended header, where a function's name would

_HEADER = re.compile(r"@@ *-(\d{1,9})(?:,(\d{1,9}))? +\+\d+(?:,(\d{1,9}))?(?!\d)")
_EXTENDED = re.compile(
    r"(old|new|new file|deleted file) mode |(rename|copy) (from|to) |(dis)?similarity |index "
)
_COMMIT = re.compile(r"(From|commit) [0-9a-f]{40}\b")
_FENCES = ("```", "~~~")
_NEXT_PART = ("diff ", "Index: ", *_FENCES)  # a hunk after one of these may be another file's
# What may follow a hunk whose end its counts do not confirm: a shell's or a tag's end, say.
_CLOSING = re.compile(r"(```+|~~~+|EOF|PATCH|</\w+>|\*\*\* End.*|Index: .*)\s*")
_BULLET = re.compile(r"[-+] \S|-{2,}\s*$")
_DATED = re.compile(r" +(?=\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[.\d]*( [-+]\d{4})?$)")
_UNUSABLE = {
    r"\*\*\* (Add|Delete|Update) File:": MIXED,
    r"Binary files? .* (differ|has changed)$": "leaves out a binary file. Use `git diff --binary`",
    r"Only in .*: ": "leaves out a new or deleted file. Use `diff -N`",
    r"diff --(cc|combined) ": "is of a merge, which has no single old version",
    rf"{REMARK}\w+ a file too large": "leaves out a file",
}


@dataclass
class Section:
    """One file's lines."""

    commit: int
    extended: list[str] = field(default_factory=list)  # `diff --git` and what follows it
    text: list[str] = field(default_factory=list)  # `---`, `+++` and the hunks
    binary: list[str] = field(default_factory=list)
    remark: str = ""


def sections(lines: list[str], before: int) -> Iterator[Section]:
    """`before` is how many lines came ahead of these. Prose between files is passed over."""
    at, commit, section = 0, 0, None
    while at < len(lines):
        line, end = lines[at], at + 1
        for pattern, flaw in _UNUSABLE.items():
            if re.match(pattern, line):
                raise Refusal(f"The patch {flaw}. Line {before + at + 1}: {line.strip()[:200]}")
        names = _are_names(lines, at)
        opening = section and section.extended and not (section.text or section.binary)
        if line.startswith(("diff --git ", REMARK)) or (names and not opening):
            yield from filter(None, [section])
            section = Section(commit, [line] * line.startswith("diff "))
            section.remark = line * line.startswith(REMARK)
        if _COMMIT.match(line) or (section and section.text and line.startswith(_NEXT_PART)):
            yield from filter(None, [section])
            commit, section = commit + bool(_COMMIT.match(line)), None
        elif names and section:
            section.text, end = [_tabbed(name, section) for name in lines[at : at + 2]], at + 2
        elif line.startswith("@@"):
            if not (section and (section.text or section.extended)):
                raise Refusal(
                    f"Line {before + at + 1} of the patch is a hunk of no file. Put the file's "
                    "`---` and `+++` lines before it."
                )
            end = _end_of_hunk(lines, at, before)
            section.text += _mended(line, lines[at + 1 : end])
        elif section and opening and _EXTENDED.match(line):
            section.extended.append(line)
        elif section and opening and line == "GIT binary patch\n":
            end = next((n for n in range(at, len(lines)) if lines[n] == "\n"), len(lines))
            section.binary = lines[at:end]
        elif section and opening and line[0] in "+-" and line.rstrip() not in ("--", "---"):
            raise _stray(lines, at, before)
        at = end
    yield from filter(None, [section])


def _are_names(lines: list[str], at: int) -> bool:
    return lines[at].startswith("--- ") and "".join(lines[at + 1 : at + 2]).startswith("+++ ")


def _tabbed(name: str, section: Section) -> str:
    """A copy from a terminal has spaces for the tab before the date. Git writes no date."""
    return name if section.extended or "\t" in name else _DATED.sub("\t", name)


def _ends_hunk(lines: list[str], at: int) -> bool:
    if at >= len(lines) or lines[at].startswith(("@@", "diff ", REMARK)):
        return True
    following = "".join(lines[at + 1 : at + 3])
    is_signature = lines[at] == "-- \n" and following[:1] not in (*" +-\\@", "")
    is_file = _are_names(lines, at) and "\n@@" in following
    return is_signature or is_file or bool(_COMMIT.match(lines[at]))


def _end_of_hunk(lines: list[str], at: int, before: int) -> int:
    """By its header if that can be right, and else by what its lines start with."""
    end = counted = _counted_end(lines, at) or at + 1
    while not _ends_hunk(lines, end) and lines[end][0] in " +-\\\n":
        end += 1
    _check_nothing_dropped(lines, end, before, is_counted=end == counted > at + 1)
    while end > counted and lines[end - 1] == "\n":
        end -= 1
    return end


def _check_nothing_dropped(lines: list[str], end: int, before: int, *, is_counted: bool) -> None:
    """A line that lacks its sign ends a hunk, and what follows must not pass for prose."""
    if _ends_hunk(lines, end):
        return
    is_closed = bool(_CLOSING.fullmatch(lines[end]))
    if not (is_counted or is_closed) and lines[end - 1][0] == "+":
        raise _stray(lines, end, before)
    rest = end
    while not _ends_hunk(lines, rest):
        line = lines[rest]
        is_set_off = is_closed or "\n" in lines[end - 1 : rest]
        if line[0] in "+-" and not (is_set_off and _BULLET.match(line)):
            raise _stray(lines, end, before)
        if re.match(r"\s+(@@ -\d|diff --git )", line):  # a part that is indented unlike the rest
            raise _stray(lines, rest, before)
        rest += 1


def _counted_end(lines: list[str], at: int) -> int | None:
    if not (header := _HEADER.match(lines[at])):
        return None
    old, new, end = int(header[2] or 1), int(header[3] or 1), at + 1
    while (old > 0 or new > 0) and end < len(lines) and lines[end][0] in " +-\\\n":
        sign = lines[end][0]
        old, new, end = old - (sign not in "+\\"), new - (sign not in "-\\"), end + 1
    # A count that is one too high would take the next file's names for two changed lines.
    took_names = (
        end - 2 > at
        and _are_names(lines, end - 2)
        and re.match(r"--- (a/|/dev/null)", lines[end - 2])
    )
    return None if old or new or took_names else end


def _mended(header: str, body: list[str]) -> list[str]:
    body = [" \n" if line == "\n" else line for line in body]
    # Git and diff translate this remark.
    body = ["\\ No newline at end of file\n" if line[0] == "\\" else line for line in body]
    old, new = (sum(line[0] in signs for line in body) for signs in (" -", " +"))
    if not (old or new):
        raise Refusal(f"The patch's hunk {header.strip()[:200]} has no lines.")
    start = _HEADER.match(header)
    return [f"@@ -{start[1] if start else 0},{old} +1,{new} @@ {UNNUMBERED * (not start)}\n", *body]


def _stray(lines: list[str], at: int, before: int) -> Refusal:
    return Refusal(
        f"Line {before + at + 1} of the patch is {lines[at].rstrip()[:200]!r}. A hunk starts "
        "with @@, and each of its lines with a space, + or -."
    )
