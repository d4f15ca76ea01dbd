"""The one folder that holds every row's files, and the large trees that rows share.

Nothing is removed between rows. Where the disk is told of each freed block, removing a file takes
many times as long as writing it, and ext4 is then slow to make new ones.
"""

import itertools
import subprocess
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

_numbers = itertools.count()
_trees = {}
# Removal mostly waits for the disk, so many processes share it.
_REMOVE = """
chmod -R u+rwX "$0"
find "$0" ! -type d -print0 | xargs -0r -P16 -n500 rm -f
find "$0" -type d -empty -print0 | xargs -0r -P16 -n100 rmdir
rm -rf "$0"
"""


@cache
def folder():
    return Path(mkdtemp(prefix="writegate-bench-"))


def new_path():
    return folder() / str(next(_numbers))


def set_aside(path):
    if path.exists():
        path.rename(new_path())


def share_tree(name, path, build):
    """Move the tree that an earlier row used under this name to `path`, or else call `build`."""
    earlier = _trees.pop(name, None)
    if earlier and earlier.exists():
        earlier.rename(path)
    else:
        build()
    _trees[name] = path


def remove():
    subprocess.run(["sh", "-c", _REMOVE, folder()], check=True)
