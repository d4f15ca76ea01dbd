"""Disks that take several spellings for one name: its case, its Unicode form, its short name.

Every path in a plan is spelled as its folder lists it. Then paths can be compared as strings, and
a rule or a mark meets a file by its one name.
"""

import os
import re
import string
import sys
import time
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from proxy import system
from proxy.util.errors import Refusal

if sys.platform == "win32":
    from proxy.system import windows
if sys.platform == "darwin":
    from proxy.system import macos

_OTHER_CASE = str.maketrans(string.ascii_letters, string.ascii_letters.swapcase())
_MOST_TRIED, _MOST_KNOWN = 16, 50_000
_MOMENT = 0.1  # seconds
_NOT_ON_WINDOWS = (
    (r":", "a colon stands for a drive, or for a hidden stream of another file"),
    (r'[<>"|?*\x00-\x1f]', 'no name there holds < > " | ? * or a control character'),
    (r"[. ]\Z", "it would drop the dot or space at the end, and so mean another file"),
    (r"(?i)^(con|prn|aux|nul|con(in|out)\$|(com|lpt)[1-9¹²³]) *(\.|\Z)", "it names a device"),
)
_ignoring: dict[str, bool] = {}  # by folder, since some disks choose for each


def check_name(name: str) -> None:
    for mistake, cause in _NOT_ON_WINDOWS if system.WINDOWS else ():
        if re.search(mistake, name):
            raise Refusal(f"Windows cannot have a file named {name!r}: {cause}.")


def ignores_case(folder: str, holding: str = "") -> bool:
    return bool(_tried(folder, holding))


def may_ignore_case(folder: str) -> bool:
    """Also on a disk that has no name yet by which to tell."""
    return _tried(folder) is not False


def _tried(folder: str, holding: str = "") -> bool | None:
    """One that cannot tell, being empty or not there yet, is like the one above on its disk."""
    if system.WINDOWS or (ignores := _ignoring.get(folder)) is not None:
        return system.WINDOWS or ignores
    asked = []
    while ignores is None:
        names = [holding] if _has_case(holding) else _some_names(folder)
        asked += [folder] * bool(names)
        if name := next(filter(_has_case, names), None):
            pair = {name, other := name.translate(_OTHER_CASE)}
            ignores = os.path.lexists(f"{folder}/{other}") and not pair <= _listing(folder)
        elif (above := os.path.dirname(folder)) == folder or os.path.ismount(folder):
            return None
        else:
            folder, holding, ignores = above, "", _ignoring.get(above)
    if len(_ignoring) > _MOST_KNOWN:
        _ignoring.clear()
    _ignoring.update(dict.fromkeys(asked, ignores))
    return ignores


def is_loose(folder: str, holding: str = "") -> bool:
    """Whether a name in this folder may have other spellings."""
    return sys.platform != "linux" or ignores_case(folder, holding)


def folded(folder: str, name: str) -> str:
    """Equal only for names that are surely one in this folder."""
    if sys.platform == "darwin":
        return likeness(name) if ignores_case(folder) else unicodedata.normalize("NFC", name)
    return name.lower() if ignores_case(folder) else name


def likeness(path: str) -> str:
    """Equal for all paths that some disk may take for one."""
    return unicodedata.normalize("NFC", path).casefold()


def on_disk(path: str) -> str:
    """An existing path, with its last name as its folder lists it."""
    if sys.platform == "linux" and _ignoring.get(path.rpartition("/")[0]) is False:
        return path  # a tree's walk asks this for every file
    folder, name = os.path.split(path)
    if name in ("", ".", "..") or not is_loose(folder, name):
        return path
    if sys.platform == "win32":
        listed = windows.name_on_disk(path) or name
    elif name in _recent(folder, time.monotonic() // _MOMENT):
        return path
    else:
        names = _listing(folder)
        listed = name if name in names else _listed_as(path, names) or name
    return path if listed == name else os.path.join(folder, listed)


def is_exact(path: str) -> bool:
    """Whether an existing path ends in the name that its folder lists."""
    if (listed := on_disk(path)) == path:
        return True
    if sys.platform == "darwin" and not macos.is_apfs(path):  # the others decompose names
        return unicodedata.normalize("NFC", listed) == unicodedata.normalize("NFC", path)
    return False


def forget() -> None:
    """After names have changed."""
    _recent.cache_clear()


def real(path: str) -> str:
    """With no link in it, and each name as its folder lists it."""
    folder, name = os.path.split(path := os.path.realpath(path))
    if not name or system.WINDOWS:
        return path
    path = os.path.join(real(folder), name)
    return on_disk(path) if os.path.lexists(path) else path


def _has_case(name: str) -> bool:
    return name.translate(_OTHER_CASE) != name


def _some_names(folder: str) -> list[str]:
    with suppress(OSError, ValueError), os.scandir(folder) as listing:
        return [entry.name for entry in islice(listing, _MOST_TRIED)]
    return []


def _listed_as(path: str, names: Iterable[str]) -> str | None:
    """By its look or, as for a short name on a Windows disk, by being the same file."""
    folder, name = os.path.split(path)
    like = likeness(name)
    if len(alike := [other for other in names if likeness(other) == like]) == 1:
        return alike[0]
    status = os.lstat(path)
    for other in alike or names:
        with suppress(OSError):
            if os.path.samestat(status, os.lstat(os.path.join(folder, other))):
                return other
    return None


def _listing(folder: str) -> frozenset[str]:
    try:
        return frozenset(os.listdir(folder))
    except OSError:  # it may be passed through, but not listed
        return frozenset()


@lru_cache(256)
def _recent(folder: str, _moment: float) -> frozenset[str]:
    """So that a walk lists a folder once. FAT's times would not tell when it has changed."""
    return _listing(folder)


def fold_case(path: str) -> str:
    """A spelling that is equal for all names that the system may take for the same file."""
    return unicodedata.normalize("NFC", path).casefold() if system.IGNORES_CASE else path
