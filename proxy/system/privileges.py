"""Report this process's user, groups and capabilities, which decide what owners it can set.

Windows has none of these.
"""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal

from proxy.system import file_status
from proxy.system.mount_table import mount_table

Capability = Literal["chown", "fowner", "fsetid", "setfcap"]

_BITS: dict[Capability, int] = {"chown": 0, "fowner": 3, "fsetid": 4, "setfcap": 31}
# On these file systems, the mount options decide the owner of every file, including a new one.
_FIXED_OWNERS = (
    *("vfat", "msdos", "exfat", "ntfs", "fuse", "cifs", "smb"),
    *("9p", "drvfs", "vboxsf", "virtiofs", "fakeowner"),
)


def identity() -> tuple[int, int] | None:
    """Return the effective user id and group id, or None on Windows."""
    if sys.platform == "win32":
        return None
    return os.geteuid(), os.getegid()


def is_member(group: int) -> bool:
    return sys.platform == "win32" or group == os.getegid() or group in os.getgroups()


def has(capability: Capability) -> bool:
    """Return True if this process has the capability. In a container, root may lack any of them."""
    for line in _read_proc_self("status"):
        if line[0] == "CapEff:":
            return bool(int(line[1], 16) >> _BITS[capability] & 1)
    return (identity() or (0, 0))[0] == 0


def can_give_to(owner: tuple[int, int]) -> bool:
    """Return True if this process can give a file to this user and group.

    The root of a user namespace can use only the ids that are mapped in that namespace.
    """
    return has("chown") and all(map(_is_mapped, owner, ("uid_map", "gid_map")))


def group_of_new_files(folder: str) -> int:
    status, ourselves = os.lstat(folder), identity()
    inherited = sys.platform != "linux" or status.st_mode & stat.S_ISGID
    return status.st_gid if inherited or not ourselves else ourselves[1]


def has_fixed_owners(folder: str) -> bool:
    """Return True if the folder's file system takes every file's owner from its mount options."""
    mount_id = file_status.mount_id(folder)
    with suppress(OSError):  # Only Linux has a table of mounts.
        for mount in mount_table():
            if mount.id == mount_id:
                return mount.file_system.startswith(_FIXED_OWNERS)
    return False


def _is_mapped(number: int, table: str) -> bool:
    ranges = [(int(first), int(count)) for first, _, count in _read_proc_self(table)]
    return not ranges or any(first <= number < first + count for first, count in ranges)


def _read_proc_self(name: str) -> list[list[str]]:
    """Return the words of each line of a file in `/proc/self`, which only Linux has."""
    with suppress(OSError):
        text = os.fsdecode(Path("/proc/self", name).read_bytes())
        return [words for line in text.split("\n") if (words := line.split())]
    return []
