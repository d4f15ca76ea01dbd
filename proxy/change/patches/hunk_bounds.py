"""Find where a hunk of a unified diff ends, even if the line counts in its header are wrong."""

import re

from proxy.change.patches.notices import REMARK
from proxy.util.errors import Refusal

HEADER = re.compile(r"@@ *-(\d{1,9})(?:,(\d{1,9}))? +\+\d+(?:,(\d{1,9}))?(?!\d)")
COMMIT_START = re.compile(r"From [0-9a-f]{40}(?:[0-9a-f]{24})?\b|commit [0-9a-f]{7,64}\b")
# These may follow a hunk whose counts do not confirm its end: a fence, or the end of a shell's
# here-document or of a tag.
CLOSING = re.compile(r"(```+|~~~+|EOF|PATCH|</\w+>|\*\*\* End.*|Index: .*)\s*")

_SIGNS = " +-\\\n"  # An empty line is a line of context that has lost its space.
_BULLET = re.compile(r"[-+] \S|-{2,}\s*$")


def are_names(lines: list[str], at: int) -> bool:
    """Return whether a file's `---` and `+++` lines start here."""
    following = "".join(lines[at + 1 : at + 2])
    return at < len(lines) and lines[at].startswith("--- ") and following.startswith("+++ ")


def end_of_hunk(lines: list[str], header: int) -> int:
    """Return the index past the hunk's last line.

    The hunk has the lines that its header counts, and any further ones that start with a sign."""
    counted = _counted_end(lines, header)
    end = shortest = counted or header + 1
    while not _starts_next_part(lines, end) and lines[end][0] in _SIGNS:
        end += 1
    _check_nothing_dropped(lines, end, is_counted=end == counted and end > header + 1)
    while end > shortest and lines[end - 1].isspace():
        if not counted and lines[end - 1] in (" \n", " \r\n") and end < len(lines):
            break  # This is how diff writes an empty line of context.
        end -= 1
    return end


def stray_line(lines: list[str], at: int) -> Refusal:
    """Return the error for a line that does not belong in a hunk."""
    return Refusal(
        f"Line {at + 1} of the patch is {lines[at].rstrip()[:200]!r}. A hunk starts with @@, and "
        "each of its lines with a space, + or -."
    )


def _starts_next_part(lines: list[str], at: int) -> bool:
    if at >= len(lines) or lines[at].startswith(("@@", "diff ", REMARK)):
        return True
    following = "".join(lines[at + 1 : at + 3])
    is_signature = lines[at] == "-- \n" and following[:1] not in (*" +-\\@", "")
    is_file = are_names(lines, at) and "\n@@" in following
    return is_signature or is_file or bool(COMMIT_START.match(lines[at]))


def _check_nothing_dropped(lines: list[str], end: int, *, is_counted: bool) -> None:
    """Refuse a hunk that ends at a line with no sign, if changed lines seem to follow.

    Those changed lines would otherwise be skipped as prose.
    """
    if _starts_next_part(lines, end):
        return
    is_closed = bool(CLOSING.fullmatch(lines[end]))
    if not (is_counted or is_closed) and lines[end - 1][0] == "+":
        raise stray_line(lines, end)
    at, is_set_off = end, is_closed
    while not _starts_next_part(lines, at):
        line = lines[at]
        is_set_off = is_set_off or lines[at - 1] == "\n"
        if line[0] in "+-" and not (is_set_off and _BULLET.match(line)):
            raise stray_line(lines, end)
        if re.match(r"\s+(@@ -\d|diff --git )", line):  # This part is indented unlike the rest.
            raise stray_line(lines, at)
        at += 1


def _counted_end(lines: list[str], at: int) -> int | None:
    """Return where the counts in the header at `at` put the end, or None if they are wrong."""
    if not (header := HEADER.match(lines[at])):
        return None
    old, new, end = int(header[2] or 1), int(header[3] or 1), at + 1
    while (old > 0 or new > 0) and end < len(lines) and lines[end][0] in _SIGNS:
        if lines[end][0] in " -\n":
            old -= 1
        if lines[end][0] in " +\n":
            new -= 1
        end += 1
    # A count that is one too high would take the next file's names for two changed lines.
    took_names = (
        end - 2 > at
        and are_names(lines, end - 2)
        and re.match(r"--- (a/|/dev/null)", lines[end - 2])
    )
    return None if old or new or took_names else end
