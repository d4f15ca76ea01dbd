"""Detect line numbers and truncation notices that a model copied from a read into a file."""

import re

# This matches the line numbers of Claude Code, OpenCode, Cline, Codex, Copilot, `cat -n` and `grep
# -n`.
_NUMBERED = re.compile(r" *L?(\d{1,7})(?:→|\t| ?[|│] ?|: ?|\. | {1,2})(.*)")
# Real data does not look like these forms of line number.
_GUTTER = re.compile(r" *\d+→|(?=[ \d]{6}\t) +\d+\t|\d{5}\| |L\d+: ")
_NOTICE = re.compile(
    r"^\W*(\[Writegate: |\[Not searched|\[The rest of this reply was cut"
    r"|\[Cut (after (line )?\d|within line \d|below (level )?\d|before this: )"
    r"|<system-reminder>$|IMPORTANT: The file content has been truncated"
    r"|FILE CONTENT \(truncated\)|Warning: truncated output"
    r"|[(\[](File has more lines|End of file - total \d|Showing lines \d|Output capped at \d"
    r"|Reading \d+ lines from|(File|File content|Output|Content|Response) (was |is )?truncated))"
    r"|(\.\.\.|…) ?[(\[](line )?truncated( to \d+ chars)?[)\]]$|^\W*[\[<]truncated[\]>]\W*$"
    r"|(\.\.\.|…|\[) ?\[?[\d,]+ (more )?(line|char|character|token|byte)s"
    r" truncated ?(\]|…|\.\.)",
    re.IGNORECASE,
)
_NOTICE_WORDS = re.compile("truncated|writegate|cut|searched|reminder|lines|capped")


def has_line_numbers(added: list[str], removed: list[tuple[int, str]]) -> bool:
    """Return True if the added lines seem to start with the line numbers from a read.

    `removed` has each removed line with its number.
    """
    if not (numbered := [found for found in map(_NUMBERED.match, added) if found]):
        return False
    # Find removed lines that were added again, each prefixed with its own old line number.
    old_lines = {(number, line.strip()) for number, line in removed if line.strip()}
    added_again = [found for found in numbered if (int(found[1]), found[2].strip()) in old_lines]
    if len(added_again) > 1 or (added_again and re.match(r"[ \d]*[→\t|│:]", added_again[0][0])):
        return True
    gutters = sum(bool(_GUTTER.match(line)) for line in added)
    if gutters > 1 and not any(_GUTTER.match(line) for _, line in removed):
        return True
    # A table may count its rows too, but it has no empty ones.
    counts_from_one = [int(found[1]) for found in numbered] == list(range(1, len(added) + 1))
    return counts_from_one and not removed and any(not found[2].strip() for found in numbered[:-1])


def has_notice(added: list[str], removed: list[str]) -> bool:
    """Return True if the added lines have more notices from a read than the removed lines."""
    return (count := _count_notices(added)) > 0 and count > _count_notices(removed)


def _count_notices(lines: list[str]) -> int:
    likely = (line.strip() for line in lines if _NOTICE_WORDS.search(line.lower()))
    # A truncated line has its notice at the end.
    return sum(bool(_NOTICE.search(line[:200]) or _NOTICE.search(line[-200:])) for line in likely)
