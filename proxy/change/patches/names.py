"""Parse the file names in the headers of a unified diff."""

import codecs
import os
import re
from itertools import takewhile
from typing import NamedTuple

from proxy.change.patches.model import encoded
from proxy.util.errors import Refusal

_QUOTED = r'"(?:[^"\\]|\\.)*"'
# Text copied from a terminal has spaces in place of the tab before the date.
_SPACES_BEFORE_DATE = re.compile(r"(?<! ) +(?=\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[.\d]*( [-+]\d{4})?$)")
_BACKUP_SUFFIX = re.compile(
    r"(?i)~|\.~\d+~|[-._](orig|original|bak|backup|old|new|save|tmp|before|after|modified|patched)"
)
_MOST_SPACES = 200


class HeaderName(NamedTuple):
    """The file name and the date that follow `---` or `+++`."""

    name: str | None  # The name is None for /dev/null.
    date: str


def read_label(line: str, *, is_git: bool) -> HeaderName:
    """Parse a `---` or `+++` line."""
    text = line[len("--- ") :].rstrip("\r\n")
    if not is_git and "\t" not in text:
        text = _SPACES_BEFORE_DATE.sub("\t", text)
    name, tab, date = text.partition("\t")
    if re.fullmatch(r" */dev/null( .*)?", name):
        return HeaderName(None, date)
    # Git puts a tab after a name that has a space, and diff puts such a name in quotes.
    name = unquoted(name if tab else name.rstrip(" "))
    if not name:
        raise Refusal("A file of the patch has no name after `---` or `+++`.")
    return HeaderName(name, date)


def read_git_line(line: str) -> tuple[str, str]:
    """Return the two names of a `diff --git` line, with their prefixes.

    Git does not quote a name for its spaces. Both names end in the same path, though, so the
    space that parts them is the one that gives them the longest common ending."""
    both = line.removeprefix("diff --git ").rstrip("\r\n")
    if found := re.fullmatch(rf"({_QUOTED}|\S+) +({_QUOTED}|\S+) *", both):
        return unquoted(found[1]), unquoted(found[2])
    if not 0 < both.count(" ") <= _MOST_SPACES:
        raise Refusal(f"The patch does not have two names in {line.strip()[:200]!r}.")
    splits = [
        (text[:at], text[at + 1 :])
        for text in (both, both.rstrip(" "))
        for at in (space.start() for space in re.finditer(" ", text))
    ]
    old, new = max(splits, key=lambda names: len(common_ending(*names)))
    return unquoted(old), unquoted(new)


def unquoted(name: str) -> str:
    """Remove the C-style quoting, with octal bytes, that git and diff give an unusual name."""
    if not re.fullmatch(_QUOTED, name):
        return name
    if not re.fullmatch(r'"([^\\]|\\([abfnrtv"\\]|[0-3][0-7][0-7]))*"', name):
        raise Refusal(f"The patch has an unknown escape in the name {name[:200]}.")
    return os.fsdecode(codecs.escape_decode(encoded(name[1:-1]))[0])


def literal(name: str) -> str:
    """Keep a leading `~` from being expanded. To git, and after a prefix, `~` names a folder."""
    return f"./{name}" if name.startswith("~/") else name


def common_ending(first: str, second: str) -> str:
    pairs = zip(reversed(first), reversed(second), strict=False)
    length = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    return first[len(first) - length :]


def is_backup_of(backup: str, name: str) -> bool:
    """Return whether `backup` is `name` with a suffix such as `.orig`."""
    return backup.startswith(name) and bool(_BACKUP_SUFFIX.fullmatch(backup[len(name) :]))


def without_backup_suffix(old: str, new: str) -> tuple[str, str]:
    """Take the suffix off a name whose last part is a backup of the other name's last part."""
    old_base, new_base = old.rpartition("/")[2], new.rpartition("/")[2]
    if is_backup_of(old_base, new_base):
        return old.removesuffix(old_base) + new_base, new
    if is_backup_of(new_base, old_base):
        return old, new.removesuffix(new_base) + old_base
    return old, new
