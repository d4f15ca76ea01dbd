"""Match glob patterns against paths with forward slashes, within limits of size and time."""

import os
import re
import string
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache

from proxy.util.errors import Refusal

Matcher = Callable[[str], object]
MATCH_SECONDS = 2.0
_MOST_PATTERNS, _MOST_CHARACTERS = 1000, 100_000  # These limits apply after braces are expanded.


def matcher(
    patterns: Iterable[str],
    *,
    ignore_case: bool = False,
    extended: bool = True,
    full_case: bool = False,
) -> Matcher:
    """Return a function that tells whether a path matches any of the patterns.

    Names with the same `lookalike_key` match the same patterns. Without `extended`, braces and
    parentheses stand for themselves, as in git's patterns. With `full_case`, ignoring case also
    treats `ß` as `ss` and a ligature as its letters, as a Mac's disk does.
    """
    import regex  # Unlike `re`, this module can put a timeout on a match.
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX
    flags |= glob.BRACE | glob.EXTGLOB if extended else 0
    flags |= glob.IGNORECASE if ignore_case else 0
    patterns = [lookalike_key(pattern).removeprefix("./") for pattern in patterns]
    try:
        _check_length(patterns, extended)
        expressions, _ = glob.translate(patterns, flags=flags, limit=_MOST_PATTERNS)
        regex_flags = regex.FULLCASE if full_case else 0
        match = regex.compile("|".join(expressions) or "(?!)", regex_flags).match
    except Exception as error:  # The limit errors of wcmatch and bracex share no base class.
        raise Refusal(f"The glob {', '.join(patterns)[:200]} cannot be used: {error}") from None
    # Setting a timeout costs more than the match, so the ending is checked first. That rules out
    # most names.
    endings = ("",) if ignore_case else tuple(map(_literal_ending, patterns))

    def matches(path: str) -> object:
        path = lookalike_key(path)
        try:
            return path.endswith(endings) and match(path, timeout=MATCH_SECONDS)
        except TimeoutError:
            raise Refusal(f"The glob took over {MATCH_SECONDS:g} s on one name.") from None

    return matches


def lazy_matcher(patterns: Iterable[str]) -> Matcher:
    """Return a matcher for git's patterns, which are many and seldom match.

    A pattern is compiled and tried only for a path that contains its longest literal part.
    """
    by_part: dict[str, list[str]] = {}
    for pattern in patterns:
        parts = re.split(r"\[.*\]|\[.*|[*?/\\]", lookalike_key(pattern))
        by_part.setdefault(max(parts, key=len), []).append(pattern)
    compiled = cache(lambda part: matcher(by_part[part], extended=False))

    def matches(path: str) -> bool:
        for part in filter(lookalike_key(path).__contains__, by_part):
            if compiled(part)(path):
                return True
        return False

    return matches


def _literal_ending(pattern: str) -> str:
    return pattern[len(pattern.rstrip(string.ascii_letters + string.digits + "._")) :]


def _check_length(patterns: list[str], extended: bool) -> None:
    """Raise ValueError if the expanded patterns are too long, since compiling has no timeout."""
    import bracex

    remaining = _MOST_CHARACTERS
    for pattern in patterns:
        braces = extended and len(pattern) <= remaining
        for expanded in bracex.iexpand(pattern, limit=_MOST_PATTERNS) if braces else [pattern]:
            if (remaining := remaining - len(expanded)) < 0:
                raise ValueError(f"it comes to over {_MOST_CHARACTERS:,} characters.")


def lookalike_key(name: str) -> str:
    """Return a key that is equal for names that look the same.

    Such names differ only in their Unicode form, their kind of space, or bytes that do not decode,
    which an agent sees as U+FFFD.
    """
    if name.isascii():
        return name
    name = re.sub("[\udc80-\udcff]", "\ufffd", name)
    return re.sub("[\xa0\u2000-\u200a\u202f\u205f\u3000]", " ", unicodedata.normalize("NFC", name))


def at_any_depth(patterns: Iterable[str]) -> list[str]:
    """Make patterns with no folder, such as `node_modules` or `*.log`, apply in every folder.

    The same goes for a plain path such as `src/generated`, unless it starts with `./`.
    """
    stripped = filter(None, (pattern.rstrip("/") for pattern in patterns))
    return [p if p.startswith("./") or ("/" in p and "*" in p) else f"**/{p}" for p in stripped]


def with_real_folders(pattern: str) -> str:
    """Resolve the links in the literal start of an absolute pattern, as is done for paths."""
    from wcmatch import glob

    fixed = re.split(r"/[^/]*[*?\[{(\\]", pattern)[0]
    # The slash is needed, since `C:` alone would mean the current folder of that drive.
    real = os.path.realpath(f"{fixed}/").replace(os.sep, "/").rstrip("/") if fixed else ""
    return glob.escape(real, unix=True) + pattern[len(fixed) :]
