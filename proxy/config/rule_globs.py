"""Interpret the globs in rules, and detect common mistakes that stop a glob from matching."""

import os
import posixpath
import re

from proxy import system

# In a double-quoted TOML string, the \n in "keys\notes" becomes a line break. This table turns such
# characters back into a slash and a letter.
_UNESCAPED = str.maketrans({"\b": "/b", "\t": "/t", "\n": "/n", "\f": "/f", "\r": "/r"})
_SEPARATING_BACKSLASH = re.compile(r"(?<=[^/])\\|\\(?![*?])")
_MISTAKES = (
    (r"^\s|(?<!\\)\s$", "the space at its start or end counts as part of the name"),
    (r"\\(?![][{}()! ])|[\b\t\n\f\r]", "a backslash does not separate folders. Write /"),
    (r"(^|/)\.$|^\./$|/\./|[^/]//+[^/]", "no path has . or nothing for a name. Leave that out"),
)


def expand_home(pattern: str) -> str:
    """Expand a leading `~`, using forward slashes because a backslash is an escape in a glob."""
    start, slash, rest = pattern.partition("/")
    if not start.startswith("~"):
        return pattern
    return os.path.expanduser(start).replace(os.sep, "/").rstrip(slash) + slash + rest


def interpretations(pattern: str) -> list[str]:
    """Return every glob that a `deny` or `ask` rule may mean by `pattern`, the original first."""
    with_slashes = _SEPARATING_BACKSLASH.sub("/", pattern.strip().translate(_UNESCAPED))
    normalized = posixpath.normpath(os.path.expanduser(with_slashes).replace(os.sep, "/"))
    normalized = "**" if normalized == "." else re.sub("^//", "/", normalized)
    # The last form treats a bracket as part of a name, as in `app/[id]`.
    found = [pattern, normalized, pattern.strip(), normalized.replace("[", "[[]")]
    if system.WINDOWS and with_slashes.startswith("//"):  # The path is on a network share.
        found.append(f"/{normalized}")
    # In .gitignore, a leading slash means the top of the project, so accept that meaning too.
    return [*dict.fromkeys(filter(None, found + [p.lstrip("/") for p in found]))]


def likely_mistake(pattern: str, action: str) -> str:
    """Return why a glob probably does not match what its writer meant, or "".

    An `allow` rule is checked for more mistakes, because its globs are matched only as written.
    """
    if not system.WINDOWS and re.match(r"[A-Za-z]:[\\/]", pattern.strip()):
        return "it starts with a drive, and this is not Windows. Write the path as it is here"
    if action != "allow":
        return why_never_matches(pattern.strip().replace("\\", "/"))
    for mistake, cause in _MISTAKES:
        if re.search(mistake, pattern):
            return cause
    start = re.match(r"/(?!\*\*?/|\*\*$|\{[^/]*\}/)[^/]+", pattern)
    if start and not os.path.lexists(start[0]):
        return "a leading / means the top of the disk, and not of a root. Leave it out"
    return ""


def why_never_matches(pattern: str) -> str:
    """Return why no interpretation of the glob can match, or "" if one can."""
    for mistake, cause in (
        (r"^!(?!\()", "a leading ! does not negate. Add an ask or deny rule for the exception"),
        (r"^\$[A-Z{]|^%[A-Z]+%", "variables are not expanded. Use ~ or an absolute path"),
        (r"^(?![/~]|[A-Za-z]:)(.*/)?\.\.(/|$)", ".. never matches. Use an absolute path"),
        (r"\x00", "no path holds a NUL"),
    ):
        if re.search(mistake, pattern):
            return cause
    return ""
