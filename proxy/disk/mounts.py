"""Where one file system ends, and whether one that was being written to is still there."""

import os
from collections.abc import Iterable

from proxy.change.nodes import Folder, Node, walk
from proxy.disk.files import DISK, Files
from proxy.system import file_status
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors


def file_system(files: Files, folder: str) -> tuple[int, int | None]:
    """Equal for two folders where a rename can get from one to the other."""
    origins = filter(None, map(files.origin, (folder, *ancestors(folder))))
    real = next(path for path in origins if DISK.stat(path))
    return os.lstat(real).st_dev, file_status.mount_id(real)


def check_none_in(files: Files, top: str, node: Node | None) -> None:
    """A mount point cannot be renamed, and removing it would empty the disk behind it."""
    for path, found in walk(node, top):
        is_folder = isinstance(found, Folder)
        # A container may mount a single file. Its device says nothing: on overlayfs any may differ.
        if (is_folder or path == top) and (real := files.origin(path)):
            bound = file_status.mount_id(real) != file_status.mount_id(os.path.dirname(real))
            if bound or (is_folder and os.path.ismount(real)):
                raise Refusal(f"{path} is a mount point, which cannot be moved or replaced.")


def mount_points(paths: Iterable[str]) -> list[str]:
    """Those above these paths, apart from the top of the tree."""
    devices: dict[str, int] = {}
    for folder in {folder for path in paths for folder in ancestors(path)}:
        try:
            devices[folder] = os.lstat(folder).st_dev
        except OSError:  # the change is about to make it
            continue
    return sorted(f for f, device in devices.items() if devices.get(os.path.dirname(f)) != device)


def first_missing(root: str, mounts: Iterable[str]) -> str | None:
    """An unmounted disk leaves nothing, or an empty folder."""
    for folder in mounts:
        if not os.path.isdir(folder) or not (os.path.ismount(folder) or os.listdir(folder)):
            return folder
    return None if os.path.isdir(root) else root
