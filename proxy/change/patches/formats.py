"""Finding the patch in what a model or a person handed over."""

import re

from proxy.change.patches import envelope, unified
from proxy.change.patches.parts import Patch
from proxy.change.text import split_lines
from proxy.errors import Refusal

_STARTS = rf"\*\*\* Begin Patch|diff |--- .*\n[ \t]*\+\+\+ |{re.escape(unified.REMARK)}"


def parse(text: str) -> Patch:
    """It may be fenced, indented, amid prose, or saved with CRLF."""
    if re.search("[\ud800-\udc7f\udd00-\udfff]", text):
        raise Refusal("The patch holds half of a surrogate pair, which is not text.")
    text = text.removeprefix("\ufeff")
    first = re.search(rf"(?m)^()(?:{_STARTS})", text) or re.search(
        rf"(?m)^([ \t]+)(?:{_STARTS})", text
    )
    if not first:
        raise Refusal(
            "This is no patch: nothing in it starts with `diff --git`, `---` and `+++`, or "
            "`*** Begin Patch`." + " It has colour codes: use --no-color." * ("\x1b[" in text)
        )
    lines = split_lines(text[first.start() :])
    if lines[0].endswith("\r\n"):  # no header ends so, unless every line was made to
        lines = [re.sub(r"\r\n\Z", "\n", line) for line in lines]
    lines = [line.removeprefix(first[1]).removesuffix("\n") + "\n" for line in lines]
    before = text.count("\n", 0, first.start())
    patch = (envelope.parse if lines[0].startswith("*** ") else unified.parse)(lines, before)
    if not any(patch.commits):
        raise Refusal("The patch names no file.")
    return patch
