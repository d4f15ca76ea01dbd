"""Re-indent an edit's new text to match the file, when the agent quoted other indentation."""

import math

from proxy.util.errors import Refusal


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def reindent(quoted: str, new: str, found: str) -> str:
    """Return `new`, re-indented in the way that turns the `quoted` text into the `found` text."""
    old_lines, new_lines = quoted.split("\n"), new.split("\n")
    pairs = list(zip(old_lines, found.split("\n"), strict=False))
    levels: dict[str, set[str]] = {}
    for old, actual in pairs:
        if old.strip():
            levels.setdefault(indent_of(old), set()).add(indent_of(actual))
    units = _indent_units(levels, new_lines)

    def fit(number: int, line: str) -> str:
        old, actual = pairs[number] if number < len(pairs) else (None, "")
        if line == old:
            return actual
        if not line.strip():
            return line
        is_aligned = old and old.strip() and len(old_lines) == len(new_lines)
        if old and is_aligned and indent_of(old) == indent_of(line):
            return indent_of(actual) + line.lstrip(" \t")
        kept = {actual for old, actual in pairs if old == line}
        if len(kept) == 1:
            return kept.pop()
        return _translate(indent_of(line), levels, units) + line.lstrip(" \t")

    return "\n".join(fit(number, line) for number, line in enumerate(new_lines))


def _indent_units(levels: dict[str, set[str]], new_lines: list[str]) -> tuple[int, str]:
    """Return the width of one level in the quoted text, and the string of one level in the file."""
    quoted = sorted(levels, key=len)
    first, last = (min(levels[indent]) for indent in (quoted[0], quoted[-1]))
    spans = len(quoted[-1]) - len(quoted[0]), len(last) - len(first)
    if min(spans) > 0:
        shared = math.gcd(*spans)
        return spans[0] // shared, last[-1] * (spans[1] // shared)
    indents = "".join([*quoted, *map(indent_of, new_lines)])
    if first.endswith("\t") and " " in indents:
        widths = (len(indent_of(line)) - len(quoted[0]) for line in new_lines if line.strip())
        return math.gcd(*widths) or 1, "\t"
    if first.endswith(" ") and "\t" in indents:
        return 1, " " * (len(first) // len(quoted[0]) if quoted[0] else 4)
    return 1, (first or indents or " ")[-1]


def _translate(indent: str, levels: dict[str, set[str]], units: tuple[int, str]) -> str:
    """Convert an indentation in the style of the quoted text to the style of the file."""
    nearest = min(levels, key=lambda level: abs(len(level) - len(indent)))
    if len(levels[nearest]) > 1:
        raise Refusal(
            "The old text matches only with its nesting ignored, so the indentation of the new "
            "lines is unclear. Quote the lines with the indentation that the file has."
        )
    (actual,) = levels[nearest]
    width, step = units
    deeper, spare = divmod(len(indent) - len(nearest), width)
    if deeper < 0:
        return actual[: max(len(actual) + deeper * len(step), 0)] + " " * spare
    return actual + step * deeper + " " * spare
