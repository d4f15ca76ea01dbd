"""Apply search-and-replace edits, as `edit_file` asks, and leave all other text unchanged."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from proxy.change.text.diff import Diff
from proxy.change.text.encoding import split_lines
from proxy.change.text.indentation import indent_of, reindent
from proxy.change.text.replacement import Replacement
from proxy.util.errors import Refusal

Span = tuple[int, int]
_MOST_MATCHES_LISTED = 10
_QUOTED_LINES, _QUOTED_WIDTH = 30, 300


def apply_edits(text: str, replacements: Sequence[Replacement]) -> str:
    """Return the text with each replacement made in order. Refuse all if one cannot be made."""
    for number, replacement in enumerate(replacements, 1):
        try:
            text = _apply(text, replacement)
        except Refusal as refusal:
            which = f"Edit {number} of {len(replacements)}: " if len(replacements) > 1 else ""
            raise Refusal(f"Nothing was changed. {which}{refusal}") from None
    return text


def _apply(text: str, replacement: Replacement) -> str:
    old, new = replacement.old, replacement.new
    if text and not text.startswith("\ufeff") and old.startswith("\ufeff"):
        # The file's byte order mark is not part of `text`.
        old, new = old[1:], new.removeprefix("\ufeff")
    if not old:
        raise Refusal("The old text is empty. Quote the lines to replace, or write the whole file.")
    if "\r" in old and old not in text:
        old, new = _with_lf(old), _with_lf(new)
    spans = _find(text, old, replacement.everywhere)
    if len(spans) > 1 and not replacement.everywhere:
        raise _ambiguity_error(text.count("\n", 0, start) for start, _ in spans)
    if not spans or (len(spans) == 1 and _splits_indentation(text, spans[0], old)):
        return _apply_loosely(text, _with_lf(old), _with_lf(new))
    only_endings_change = old != new and _with_lf(old) == _with_lf(new)
    parts, position = [], 0
    for span in spans:
        parts += [
            text[position : span[0]],
            new if only_endings_change else _with_file_endings(new, text, span),
        ]
        position = span[1]
    return "".join([*parts, text[position:]])


def _with_lf(text: str) -> str:
    return text.replace("\r\n", "\n")


def _find(text: str, old: str, everywhere: bool) -> list[Span]:
    """Return the spans where `old` occurs. A bare LF in `old` matches either line ending."""
    pattern = r"\r?\n".join(map(re.escape, re.split(r"(?<!\r)\n", old)))
    search = re.compile(pattern).search
    spans: list[Span] = []
    position = 0
    while (everywhere or len(spans) <= _MOST_MATCHES_LISTED) and (found := search(text, position)):
        spans.append(found.span())
        # Overlapping matches are ambiguous too: "aa" occurs twice in "aaa".
        step = 2 if found[0].startswith("\r\n") else 1
        position = found.end() if everywhere else found.start() + step
    return spans


def _splits_indentation(text: str, span: Span, old: str) -> bool:
    """Return True if a whole line was quoted with too little indentation, and matched by chance."""
    start, stop = span
    before = text[text.rfind("\n", 0, start) + 1 : start]
    ends_line = old.endswith("\n") or text[stop : stop + 1] in ("", "\r", "\n")
    one_indented_line = bool(indent_of(old) and old.strip()) and "\n" not in old[:-1]
    return one_indented_line and before.isspace() and ends_line


def _apply_loosely(text: str, old: str, new: str) -> str:
    """Replace whole lines that match when the white space around each line is ignored."""
    lines, quoted = split_lines(text), split_lines(old)
    bare, wanted = [line.strip() for line in lines], [line.strip() for line in quoted]
    haystack, needle = "\n".join(["", *bare, ""]), "\n".join(["", *wanted, ""])
    spans = _find(haystack, needle, everywhere=False) if any(wanted) else []
    starts = [haystack.count("\n", 0, start) for start, _ in spans]
    if not starts:
        raise Refusal(f"Could not find the old text. {closest_lines(lines, quoted)}")
    if len(starts) > 1:
        raise _ambiguity_error(starts)
    found = "".join(lines[starts[0] : starts[0] + len(quoted)])
    if not old.endswith("\n"):
        found = re.sub(r"\r?\n\Z", "", found)
    elif not found.endswith("\n"):
        new = new.removesuffix("\n")
    start = sum(map(len, lines[: starts[0]]))
    span = start, start + len(found)
    return (
        text[:start]
        + _with_file_endings(reindent(old, new, _with_lf(found)), text, span)
        + text[span[1] :]
    )


def _with_file_endings(new: str, text: str, span: Span) -> str:
    """Return `new` with the line endings that the file has at `span`.

    Each bare LF becomes the ending of the line that the new line keeps, replaces or follows.
    """
    if "\n" not in new:
        return new
    start, stop = span
    old = text[start:stop]
    last = text.find("\n", stop - 1 if old.endswith("\n") else stop)
    last = last if last >= 0 else text.rfind("\n")
    endings = [*re.findall(r"\r?\n", old), "\r\n" if text[last - 1 : last + 1] == "\r\n" else "\n"]
    if len(set(endings)) == 1:
        return re.sub(r"(?<!\r)\n", endings[0], new)
    old_lines, new_lines = (f"{_with_lf(side)}\n".encode(errors="replace") for side in (old, new))
    for block in reversed(Diff(old_lines, new_lines).blocks):
        old_endings = endings[block.old.start : block.old.stop] or [
            endings[max(block.old.start - 1, 0)]
        ]
        padded = old_endings + old_endings[-1:] * len(block.new)
        endings[block.old.start : block.old.stop] = padded[: len(block.new)]
    remaining = iter(endings)
    return re.sub(r"\r?\n", lambda found: max(next(remaining), found[0], key=len), new)


def _ambiguity_error(line_indexes: Iterable[int]) -> Refusal:
    numbers = [str(index + 1) for index in line_indexes]
    listed = ", ".join(numbers[:_MOST_MATCHES_LISTED]) + (
        " and more" if len(numbers) > _MOST_MATCHES_LISTED else ""
    )
    return Refusal(
        f"The old text matches in more than one place (lines {listed}). "
        "Quote more of the lines around the one you mean."
    )


def closest_lines(lines: list[str], quoted: list[str]) -> str:
    """Return a message that shows the file's lines that are most like the `quoted` lines."""
    from rapidfuzz import fuzz, process

    if not lines:
        return "The file is empty."
    wanted = [line.strip()[:_QUOTED_WIDTH] for line in quoted[:_QUOTED_LINES]] or [""]
    bare = [line.strip()[:_QUOTED_WIDTH] for line in lines]
    anchors = sorted(range(len(wanted)), key=lambda n: -len(wanted[n]))[:3]
    starts = {
        max(min(index - anchor, len(lines) - len(wanted)), 0)
        for anchor in anchors
        for _, _, index in process.extract(wanted[anchor], bare, scorer=fuzz.ratio, limit=5)
    }
    start = max(
        sorted(starts),
        key=lambda n: fuzz.ratio("\n".join(wanted), "\n".join(bare[n : n + len(wanted)])),
    )
    closest = [line.rstrip("\r\n")[:_QUOTED_WIDTH] for line in lines[start : start + len(wanted)]]
    if (visible := _visible_text("".join(wanted))) and visible in _visible_text("".join(closest)):
        intro = "These lines look the same, but differ in white space or in hidden characters"
        closest = list(map(ascii, closest))
    else:
        intro = "The closest lines are"
    quote = "\n".join(
        f"{number}: {line.rstrip()}" for number, line in enumerate(closest, start + 1)
    )
    if re.search("[\udc80-\udcff]", quote):
        quote += "\nSome of these bytes do not decode. Pass the file's `encoding`."
    return f"{intro}:\n{quote}"


def _visible_text(text: str) -> str:
    """Return the text in normal form, without white space and invisible characters."""
    composed = unicodedata.normalize("NFKC", text)
    return "".join(
        char for char in composed if not (char.isspace() or unicodedata.category(char) == "Cf")
    )
