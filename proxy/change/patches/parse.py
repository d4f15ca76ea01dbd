"""Find the patch in a text, detect its format, and parse it with the parser for that format."""

import re

from proxy.change.patches import envelope, notices, unified
from proxy.change.patches.model import ParsedPatch
from proxy.change.patches.sections import MAIL_START
from proxy.change.text.encoding import split_lines
from proxy.util.errors import Refusal

_FIRST_LINE = "|".join(
    [
        r"\*\*\* Begin Patch",
        "diff ",
        r"--- .*\n[ \t]*\+\+\+ ",
        re.escape(notices.REMARK),
        MAIL_START,
    ]
)


def parse(text: str) -> ParsedPatch:
    """Parse a patch, which may be fenced, indented, surrounded by prose, or saved with CRLF."""
    if re.search("[\ud800-\udc7f\udd00-\udfff]", text):
        raise Refusal("The patch holds half of a surrogate pair, which is not text.")
    text = text.removeprefix("\ufeff")
    start, indentation = _find_start(text)
    lines = split_lines(text)
    first = text.count("\n", 0, start)
    if lines[first].endswith("\r\n"):  # No header ends in CRLF, unless every line was converted.
        lines = [re.sub(r"\r\n?\Z", "\n", line) for line in lines]
    lines = [line.removeprefix(indentation).removesuffix("\n") + "\n" for line in lines]
    if lines[first].startswith("*** "):
        patch = envelope.parse(lines[first:], first)
    else:
        patch = unified.parse(lines, first, ends_within_line=not text.endswith("\n"))
    if not any(patch.commits):
        raise Refusal("The patch names no file.")
    return patch


def _find_start(text: str) -> tuple[int, str]:
    """Return the offset of the patch's first line, and the indentation of that line."""
    for indentation in ("", r"[ \t]+"):
        if found := re.search(rf"(?m)^({indentation})(?:{_FIRST_LINE})", text):
            return found.start(), found[1]
    notices.check(text.partition("\n")[0], 1)
    message = (
        "This is not a patch: no line starts with `diff --git`, `---` and `+++`, or "
        "`*** Begin Patch`."
    )
    raise Refusal(f"{message} It has colour codes: use --no-color." if "\x1b[" in text else message)
