"""Read Linux's table of mounts, as this process sees it."""

import os
from pathlib import Path
from typing import NamedTuple


class MountInfo(NamedTuple):
    """One line of `/proc/self/mountinfo`."""

    id: int
    root: str  # This is the folder of the file system that the mount shows.
    point: str
    file_system: str


def mount_table() -> list[MountInfo]:
    """Return the mounts in the kernel's order. Raise OSError on any system but Linux."""
    lines = Path("/proc/self/mountinfo").read_bytes().split(b"\n")
    return [_parse(line.split(b" ")) for line in lines if line]


def _parse(fields: list[bytes]) -> MountInfo:
    file_system = fields[fields.index(b"-", 6) + 1]  # A dash ends the optional fields.
    return MountInfo(int(fields[0]), *map(_unescape, (fields[3], fields[4], file_system)))


def _unescape(field: bytes) -> str:
    return os.fsdecode(field.decode("unicode_escape").encode("latin-1"))
