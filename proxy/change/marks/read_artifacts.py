"""What a read adds to a file's text, and a model may write back as if it were part of the file."""

import re

# Claude Code's, OpenCode's, Cline's, Codex's, Copilot's and those of `cat -n` and `grep -n`.
_NUMBERED = re.compile(r" *L?(\d{1,7})(?:→|\t| ?[|│] ?|: ?|\. | {1,2})(.*)")
_GUTTER = re.compile(r" *\d+→|(?=[ \d]{6}\t) +\d+\t|\d{5}\| |L\d+: ")  # no data looks like these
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
    """`removed` has each line with its number."""
    if not (numbered := [found for found in map(_NUMBERED.match, added) if found]):
        return False
    # Lines that are back, each behind the very number that it had.
    were = {(number, line.strip()) for number, line in removed if line.strip()}
    back = [found for found in numbered if (int(found[1]), found[2].strip()) in were]
    if len(back) > 1 or (back and re.match(r"[ \d]*[→\t|│:]", back[0][0])):
        return True
    gutters = sum(bool(_GUTTER.match(line)) for line in added)
    if gutters > 1 and not any(_GUTTER.match(line) for _, line in removed):
        return True
    # A table may count its rows too, but it has no empty ones.
    counted = [int(found[1]) for found in numbered] == list(range(1, len(added) + 1))
    return counted and not removed and any(not found[2].strip() for found in numbered[:-1])


def has_notice(added: list[str], removed: list[str]) -> bool:
    return (count := _notices(added)) > 0 and count > _notices(removed)


def _notices(lines: list[str]) -> int:
    likely = (line.strip() for line in lines if _NOTICE_WORDS.search(line.lower()))
    # The notice of a line that was cut stands at its end.
    return sum(bool(_NOTICE.search(line[:200]) or _NOTICE.search(line[-200:])) for line in likely)
