"""Install pinned programs from conda-forge, in a cache that every checkout shares."""

import os
import subprocess
from pathlib import Path

CACHES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def create(prefix, *arguments):
    """Install packages at `prefix`. What micromamba itself keeps goes beside it."""
    where = ["--root-prefix", prefix.parent / "mamba", "--prefix", prefix]
    channel = ["--override-channels", "--channel", "conda-forge"]
    command = ["micromamba", "create", "--quiet", "--yes", *where, *channel, *arguments]
    subprocess.run(command, check=True, env=os.environ | {"HOME": str(prefix.parent)})
