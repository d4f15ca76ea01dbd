"""Glob patterns over paths with forward slashes."""

import os
import re
import string
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache

from proxy.util.errors import Refusal

Matcher = Callable[[str], object]
MATCH_SECONDS = 2.0
_MOST_PATTERNS, _MOST_CHARACTERS = 1000, 100_000  # with their braces expanded


def matcher(
    patterns: Iterable[str],
    *,
    ignore_case: bool = False,
    extended: bool = True,
    full_case: bool = False,
) -> Matcher:
    """Names that look the same match alike. Git's patterns are not `extended`: in them, braces
    and parentheses stand for themselves. With `full_case`, to ignore case also takes `ß` for `ss`
    and a ligature for its letters, as a Mac's disk does."""
    import regex  # unlike `re`, it can give up on a pattern that never ends
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX
    flags |= glob.BRACE | glob.EXTGLOB if extended else 0
    flags |= glob.IGNORECASE if ignore_case else 0
    patterns = [appearance(pattern).removeprefix("./") for pattern in patterns]
    try:
        _check_length(patterns, extended)
        expressions, _ = glob.translate(patterns, flags=flags, limit=_MOST_PATTERNS)
        match = regex.compile("|".join(expressions) or "(?!)", regex.FULLCASE * full_case).match
    except Exception as error:  # wcmatch's and bracex's limits share no base class
        raise Refusal(f"The glob {', '.join(patterns)[:200]} cannot be used: {error}") from None
    # Timing a match costs more than the match, and most names fail on their ending alone.
    endings = ("",) if ignore_case else tuple(map(_literal_ending, patterns))

    def matches(path: str) -> object:
        path = appearance(path)
        try:
            return path.endswith(endings) and match(path, timeout=MATCH_SECONDS)
        except TimeoutError:
            raise Refusal(f"The glob took over {MATCH_SECONDS:g} s on one name.") from None

    return matches


def sieve(patterns: Iterable[str]) -> Matcher:
    """`matcher` for git's patterns, which are many and seldom match. Each is compiled and tried
    only for a path that holds the longest of its plain parts."""
    by_part: dict[str, list[str]] = {}
    for pattern in patterns:
        parts = re.split(r"\[.*\]|\[.*|[*?/\\]", appearance(pattern))
        by_part.setdefault(max(parts, key=len), []).append(pattern)
    compiled = cache(lambda part: matcher(by_part[part], extended=False))

    def matches(path: str) -> bool:
        for part in filter(appearance(path).__contains__, by_part):  # noqa: SIM110 (it is hot)
            if compiled(part)(path):
                return True
        return False

    return matches


def _literal_ending(pattern: str) -> str:
    return pattern[len(pattern.rstrip(string.ascii_letters + string.digits + "._")) :]


def _check_length(patterns: list[str], extended: bool) -> None:
    """Compiling has no time-out."""
    import bracex

    room = _MOST_CHARACTERS
    for pattern in patterns:
        braces = extended and len(pattern) <= room
        for expanded in bracex.iexpand(pattern, limit=_MOST_PATTERNS) if braces else [pattern]:
            if (room := room - len(expanded)) < 0:
                raise ValueError(f"it comes to over {_MOST_CHARACTERS:,} characters.")


def appearance(name: str) -> str:
    """Equal for names that differ only in their Unicode form, their kind of space, or bytes that
    do not decode, which an agent is shown as U+FFFD."""
    if name.isascii():
        return name
    name = re.sub("[\udc80-\udcff]", "\ufffd", name)
    return re.sub("[\xa0\u2000-\u200a\u202f\u205f\u3000]", " ", unicodedata.normalize("NFC", name))


def at_any_depth(patterns: Iterable[str]) -> list[str]:
    """A pattern with no folder in it, such as `node_modules` or `*.log`, applies in all. So does
    a plain path such as `src/generated`, unless it starts with `./`."""
    stripped = filter(None, (pattern.rstrip("/") for pattern in patterns))
    return [p if p.startswith("./") or ("/" in p and "*" in p) else f"**/{p}" for p in stripped]


def with_real_folders(pattern: str) -> str:
    """An absolute pattern with the links in its fixed start resolved, as they are in paths."""
    from wcmatch import glob

    fixed = re.split(r"/[^/]*[*?\[{(\\]", pattern)[0]
    # With its slash, or `C:` would mean the current folder of that drive.
    real = os.path.realpath(f"{fixed}/").replace(os.sep, "/").rstrip("/") if fixed else ""
    return glob.escape(real, unix=True) + pattern[len(fixed) :]
