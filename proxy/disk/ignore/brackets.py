"""Rewrite `[…]` in a gitignore pattern, so that a glob library reads the brackets as git does."""

import re

# Inside brackets, git reads a class such as `[:digit:]`, a range, or one character.
_CLASS = r"\[:(?P<name>[^\]]{0,99}):\]"  # The limit keeps a very long pattern quick to read.
_RANGE = r"(?P<first>\\.|[^\\])(?:-(?P<last>\\.|[^\\\]]))?"
_MEMBER = re.compile(f"(?s){_CLASS}|{_RANGE}")
_OUTSIDE_BRACKETS = re.compile(r"(?s)(?:\\.|[^\\\[]++)*")
# Each pair of characters is the first and the last of a range.
_CLASSES = {
    "alnum": ("09", "AZ", "az"),
    "alpha": ("AZ", "az"),
    "blank": ("  ", "\t\t"),
    "cntrl": ("\x01\x1f", "\x7f\x7f"),
    "digit": ("09",),
    "graph": ("!~",),
    "lower": ("az",),
    "print": (" ~",),
    "punct": ("!/", ":@", "[`", "{~"),
    "space": ("\t\n", "\r\r", "  "),
    "upper": ("AZ",),
    "xdigit": ("09", "AF", "af"),
}


def as_plain_ranges(pattern: str, ignore_case: bool) -> str | None:
    """Return the pattern with each pair of brackets rewritten as plain ranges.

    Return None if the pattern can match nothing, as when it leaves a `[` or a `\\` unfinished.
    """
    pieces, position = [], 0
    while plain := _OUTSIDE_BRACKETS.match(pattern, position):
        pieces.append(plain[0])
        if plain.end() == len(pattern):
            return "".join(pieces)
        if pattern[plain.end()] != "[":
            break
        brackets, position = _read_brackets(pattern, plain.end() + 1, ignore_case)
        if not brackets:
            break
        pieces.append(brackets)
    return None


def _read_brackets(pattern: str, position: int, ignore_case: bool) -> tuple[str, int]:
    """Parse the brackets whose content starts at `position`, just after the `[`.

    Return the rewritten brackets, which are empty if they can match no character, and the position
    after the `]`.
    """
    is_negated = pattern.startswith(("!", "^"), position)
    if is_negated:
        position += 1
    ranges: list[str] = []
    while not (ranges and pattern.startswith("]", position)):  # A `]` that comes first is a member.
        member = _MEMBER.match(pattern, position)
        if not member or member["name"] not in (None, *_CLASSES):
            return "", position
        if member["name"]:
            ranges += _CLASSES[
                "alpha" if ignore_case and member["name"] == "upper" else member["name"]
            ]
        else:
            first, last = member["first"][-1], (member["last"] or member["first"])[-1]
            ranges.append(first + max(first, last))  # A reversed range holds its first character.
        position = member.end()
    members = "".join(map(_without_slash, ranges))
    if not members:
        return "?" if is_negated else "", position + 1
    return f"[!{members}]" if is_negated else f"[{members}]", position + 1


def _without_slash(ends: str) -> str:
    """Return a range in glob syntax. Brackets never match `/`, so no range starts or ends there."""
    first = "0" if ends[0] == "/" else ends[0]
    last = "." if ends[1] == "/" else ends[1]
    return f"\\{first}-\\{last}" if first <= last else ""
