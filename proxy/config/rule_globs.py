"""A rule's globs as people write them, which is not always as they match."""

import os
import posixpath
import re

from proxy import system

# In TOML's double quotes, the backslash of "keys\notes" makes a line break of the n.
_UNESCAPED = str.maketrans({"\b": "/b", "\t": "/t", "\n": "/n", "\f": "/f", "\r": "/r"})
_SEPARATING_BACKSLASH = re.compile(r"(?<=[^/])\\|\\(?![*?])")
_SLIPS = (
    (r"^\s|(?<!\\)\s$", "the space at its start or end is taken for a part of the name"),
    (r"\\(?![][{}()! ])|[\b\t\n\f\r]", "a backslash does not separate folders. Write /"),
    (r"(^|/)\.$|^\./$|/\./|[^/]//+[^/]", "no path has . or nothing for a name. Leave that out"),
)


def at_home(pattern: str) -> str:
    """With its `~` written out, in forward slashes: to a glob, a backslash is an escape."""
    start, slash, rest = pattern.partition("/")
    if not start.startswith("~"):
        return pattern
    return os.path.expanduser(start).replace(os.sep, "/").rstrip(slash) + slash + rest


def readings(pattern: str) -> list[str]:
    """All that a `deny` or an `ask` may mean by it. The first is the glob as it was written."""
    mended = _SEPARATING_BACKSLASH.sub("/", pattern.strip().translate(_UNESCAPED))
    tidy = posixpath.normpath(os.path.expanduser(mended).replace(os.sep, "/"))
    tidy = "**" if tidy == "." else re.sub("^//", "/", tidy)
    found = [pattern, tidy, pattern.strip(), tidy.replace("[", "[[]")]  # as in `app/[id]`
    found += [f"/{tidy}"] * (system.WINDOWS and mended.startswith("//"))  # on a share
    # In .gitignore, a leading slash stands for the top of the project.
    return [*dict.fromkeys(filter(None, found + [p.lstrip("/") for p in found]))]


def slip(pattern: str, action: str) -> str:
    """Why a glob does not do what its writer meant. An `allow` is never read generously."""
    if not system.WINDOWS and re.match(r"[A-Za-z]:[\\/]", pattern.strip()):
        return "it starts with a drive, and this is not Windows. Write the path as it is here"
    if action != "allow":
        return never_matching(pattern.strip().replace("\\", "/"))
    for mistake, cause in _SLIPS:
        if re.search(mistake, pattern):
            return cause
    start = re.match(r"/(?!\*\*?/|\*\*$|\{[^/]*\}/)[^/]+", pattern)
    if start and not os.path.lexists(start[0]):
        return "a leading / means the top of the disk, and not of a root. Leave it out"
    return ""


def never_matching(pattern: str) -> str:
    """Why no reading of a glob can match."""
    for mistake, cause in (
        (r"^!(?!\()", "a leading ! does not negate. Add an ask or deny rule for the exception"),
        (r"^\$[A-Z{]|^%[A-Z]+%", "variables are not expanded. Use ~ or an absolute path"),
        (r"^(?![/~]|[A-Za-z]:)(.*/)?\.\.(/|$)", ".. never matches. Use an absolute path"),
        (r"\x00", "no path holds a NUL"),
    ):
        if re.search(mistake, pattern):
            return cause
    return ""
