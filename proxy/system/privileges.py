"""Who this process is, and what the system lets it do about owners. Windows has none of this."""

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
# On these the mount's options say whose each file is, and a new one is no different.
_FIXED_OWNERS = (
    *("vfat", "msdos", "exfat", "ntfs", "fuse", "cifs", "smb"),
    *("9p", "drvfs", "vboxsf", "virtiofs", "fakeowner"),
)


def identity() -> tuple[int, int] | None:
    if sys.platform == "win32":
        return None
    return os.geteuid(), os.getegid()


def is_member(group: int) -> bool:
    return sys.platform == "win32" or group == os.getegid() or group in os.getgroups()


def has(capability: Capability) -> bool:
    """In a container, root may lack any of them."""
    for line in _about_us("status"):
        if line[0] == "CapEff:":
            return bool(int(line[1], 16) >> _BITS[capability] & 1)
    return (identity() or (0, 0))[0] == 0


def can_give_to(owner: tuple[int, int]) -> bool:
    """The root of a user namespace can give a file only to the ids that it knows."""
    return has("chown") and all(map(_is_mapped, owner, ("uid_map", "gid_map")))


def group_of_new_files(folder: str) -> int:
    status, ourselves = os.lstat(folder), identity()
    inherited = sys.platform != "linux" or status.st_mode & stat.S_ISGID
    return status.st_gid if inherited or not ourselves else ourselves[1]


def has_fixed_owners(folder: str) -> bool:
    mount_id = file_status.mount_id(folder)
    with suppress(OSError):  # Only Linux has a table of mounts.
        for mount in mount_table():
            if mount.id == mount_id:
                return mount.file_system.startswith(_FIXED_OWNERS)
    return False


def _is_mapped(number: int, table: str) -> bool:
    ranges = [(int(first), int(count)) for first, _, count in _about_us(table)]
    return not ranges or any(first <= number < first + count for first, count in ranges)


def _about_us(name: str) -> list[list[str]]:
    """The words of each line. Only Linux tells."""
    with suppress(OSError):
        text = os.fsdecode(Path("/proc/self", name).read_bytes())
        return [words for line in text.split("\n") if (words := line.split())]
    return []
