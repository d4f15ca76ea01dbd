"""Make paths absent from a folder that is mounted from the real disk."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress

from proxy.sandbox.home.task_home import make_whiteout
from proxy.sandbox.home.view import folders_above
from proxy.sandbox.linux.mounts import Mounts
from proxy.util.paths import tree_order

MOST_MOUNTED = 300  # Each mount slows the start, so no more than this are made for one folder.


class MaskLayers:
    """Layers of overlays that hide or replace some real paths. All are under the folder `top`."""

    def __init__(self, top: str) -> None:
        self._top = top
        self._folders: set[str] = set()
        self._whiteout = ""

    def layer_of(self, folder: str) -> str:
        return self._top + folder

    def make_place(self, path: str) -> str:
        """Return where to put what stands in for `path`, and make the folders above that."""
        for folder in reversed(folders_above(path)):
            if folder not in self._folders:
                self._folders.add(folder)
                os.mkdir(self._top + folder)
                os.chmod(self._top + folder, stat.S_IMODE(os.stat(folder).st_mode) | stat.S_IRWXU)
        return self._top + path

    def hide(self, path: str) -> None:
        place = self.make_place(path)
        if self._whiteout:
            with suppress(OSError):  # A file can have only so many links.
                os.link(self._whiteout, place)  # This is several times as quick as a new entry.
                return
        make_whiteout(place)
        self._whiteout = place


def mount_folders_without(mounts: Mounts, hidden: Iterable[str]) -> None:
    """Mount the other entries of each read-only folder that holds a hidden path, one by one.

    A mount on the hidden file itself would fall off when an editor saves that file.
    """
    hidden, mounts_left = set(hidden), MOST_MOUNTED
    for folder in sorted({os.path.dirname(path) for path in hidden}, key=tree_order):
        with suppress(OSError):
            paths = {os.path.join(folder, name) for name in os.listdir(folder)} - hidden
            if mounts.is_read_only(folder) and len(paths) < mounts_left:
                mounts_left -= len(paths) + 1
                mounts.empty(folder, sealed=True)
                for path in paths:
                    (mounts.link if os.path.islink(path) else mounts.read_only)(path)
