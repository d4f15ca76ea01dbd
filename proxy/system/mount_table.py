"""What is mounted where, as Linux shows it to this process."""

import os
from pathlib import Path


def mount_table() -> dict[str, str]:
    """Each mount point, and the folder of its file system that it shows."""
    rows = (line.split(b" ") for line in Path("/proc/self/mountinfo").read_bytes().split(b"\n"))
    return {_unescaped(row[4]): _unescaped(row[3]) for row in rows if len(row) > 4}


def _unescaped(field: bytes) -> str:
    return os.fsdecode(field.decode("unicode_escape").encode("latin-1"))
