"""Handle disks that treat several spellings as one name: by case, Unicode form or short name.

Every path in a plan is spelled as its folder lists it. Paths can then be compared as strings, and a
rule or a mark sees each file under only one name. Names that Windows would read as another file or
as a device, or cannot store at all, are refused here too.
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
_MAX_PROBED_NAMES, _MAX_CACHED_FOLDERS = 16, 50_000
_LISTING_CACHE_SECONDS = 0.1  # A folder's listing is cached for this long.
_INVALID_WINDOWS_NAMES = (
    (r":", "a colon stands for a drive, or for a hidden stream of another file"),
    (r'[<>"|?*\x00-\x1f]', 'no name there holds < > " | ? * or a control character'),
    (r"[. ]\Z", "it would drop the dot or space at the end, and so mean another file"),
    (r"(?i)^(con|prn|aux|nul|con(in|out)\$|(com|lpt)[1-9¹²³]) *(\.|\Z)", "it names a device"),
)
# This caches whether each folder ignores case, since a file system may do so in only some folders.
_ignoring: dict[str, bool] = {}


def check_name(name: str) -> None:
    """On Windows, refuse a file name that the system cannot store as it is."""
    for pattern, cause in _INVALID_WINDOWS_NAMES if system.WINDOWS else ():
        if re.search(pattern, name):
            raise Refusal(f"Windows cannot have a file named {name!r}: {cause}.")


def ignores_case(folder: str, holding: str = "") -> bool:
    """Return True if the folder ignores case. `holding` is a name in it to test with, if known."""
    return bool(_probe_case(folder, holding))


def may_ignore_case(folder: str) -> bool:
    """Return True if the folder ignores case, or if its disk has no name yet to test with."""
    return _probe_case(folder) is not False


def _probe_case(folder: str, holding: str = "") -> bool | None:
    """Test whether a folder ignores case, and return None if no name on its disk can show that.

    An empty or missing folder is assumed to behave like the folder above it on the same disk.
    """
    if system.WINDOWS or (ignores := _ignoring.get(folder)) is not None:
        return system.WINDOWS or ignores
    probed = []
    while ignores is None:
        names = [holding] if _has_case(holding) else _some_names(folder)
        if names:
            probed.append(folder)
        if name := next(filter(_has_case, names), None):
            pair = {name, other := name.translate(_OTHER_CASE)}
            ignores = os.path.lexists(f"{folder}/{other}") and not pair <= _listing(folder)
        elif (above := os.path.dirname(folder)) == folder or os.path.ismount(folder):
            return None
        else:
            folder, holding, ignores = above, "", _ignoring.get(above)
    if len(_ignoring) > _MAX_CACHED_FOLDERS:
        _ignoring.clear()
    _ignoring.update(dict.fromkeys(probed, ignores))
    return ignores


def may_have_other_spellings(folder: str, holding: str = "") -> bool:
    """Return True if a name in this folder may have other spellings."""
    return sys.platform != "linux" or ignores_case(folder, holding)


def name_key(folder: str, name: str) -> str:
    """Return a key that is equal only for names that are certainly the same in this folder."""
    if sys.platform == "darwin":
        return collision_key(name) if ignores_case(folder) else unicodedata.normalize("NFC", name)
    return name.lower() if ignores_case(folder) else name


def collision_key(path: str) -> str:
    """Return a key that is equal for all paths that some disk may treat as the same."""
    return unicodedata.normalize("NFC", path).casefold()


def on_disk(path: str) -> str:
    """Return an existing path with its last name spelled as its folder lists it."""
    if sys.platform == "linux" and _ignoring.get(path.rpartition("/")[0]) is False:
        return path  # This shortcut matters, since a walk of a tree asks about every file.
    folder, name = os.path.split(path)
    if name in ("", ".", "..") or not may_have_other_spellings(folder, name):
        return path
    if sys.platform == "win32":
        listed = windows.name_on_disk(path) or name
    elif name in _cached_listing(folder, time.monotonic() // _LISTING_CACHE_SECONDS):
        return path
    else:
        names = _listing(folder)
        listed = name if name in names else _listed_as(path, names) or name
    return path if listed == name else os.path.join(folder, listed)


def is_exact(path: str) -> bool:
    """Return True if an existing path ends in the name that its folder lists."""
    if (listed := on_disk(path)) == path:
        return True
    # The other file systems of macOS decompose names.
    if sys.platform == "darwin" and not macos.is_apfs(path):
        return unicodedata.normalize("NFC", listed) == unicodedata.normalize("NFC", path)
    return False


def clear_listing_cache() -> None:
    """Drop the cached folder listings. Call this after names have changed."""
    _cached_listing.cache_clear()


def real(path: str) -> str:
    """Return the path with its links resolved, and each name spelled as its folder lists it."""
    folder, name = os.path.split(path := os.path.realpath(path))
    if not name or system.WINDOWS:
        return path
    path = os.path.join(real(folder), name)
    return on_disk(path) if os.path.lexists(path) else path


def _has_case(name: str) -> bool:
    return name.translate(_OTHER_CASE) != name


def _some_names(folder: str) -> list[str]:
    with suppress(OSError, ValueError), os.scandir(folder) as listing:
        return [entry.name for entry in islice(listing, _MAX_PROBED_NAMES)]
    return []


def _listed_as(path: str, names: Iterable[str]) -> str | None:
    """Return the listed name of `path`, found by its spelling or, for a short name, its inode."""
    folder, name = os.path.split(path)
    like = collision_key(name)
    if len(alike := [other for other in names if collision_key(other) == like]) == 1:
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
    except OSError:  # The folder may allow access to its entries, but not a listing.
        return frozenset()


@lru_cache(256)
def _cached_listing(folder: str, _time_slot: float) -> frozenset[str]:
    """Cache a listing briefly, so that a walk lists a folder once.

    The cache expires by the clock, because a folder's times on FAT do not show every change.
    """
    return _listing(folder)


def fold_case(path: str) -> str:
    """Return a spelling that is equal for all paths that this system may treat as the same."""
    return unicodedata.normalize("NFC", path).casefold() if system.IGNORES_CASE else path
